#include <gantry/context/detail/tagged_words.hpp>

#include <algorithm>
#include <array>
#include <cstring>

#include <gantry/context/capture.hpp>
#include <gantry/context/workspace.hpp>

namespace gantry::detail {
namespace {

constexpr std::size_t payload_bytes = sizeof(std::uint32_t);

constexpr std::size_t words_for(std::size_t bytes) { return (bytes + payload_bytes - 1) / payload_bytes; }

}  // namespace

tagged_words_t::tagged_words_t(context_t& context, cudaStream_t stream, std::size_t words,
                               std::size_t result_bytes)
    : context_(context), result_bytes_(result_bytes) {
  if (words == 0 && result_bytes == 0) return;

  workspace_t* const workspace = context.workspace();
  if (workspace != nullptr && words <= workspace_t::device_words && workspace->serves(stream)) {
    workspace_ = workspace;
    epoch_ = workspace->next_epoch();
    words_ = workspace->words();
    if (result_bytes > 0) mailbox_ = workspace->mailbox();
    return;
  }

  if (result_bytes > 0) refuse_in_capture(stream, "a primitive that returns its result");
  scratch_ = mem_t<std::uint64_t>(static_cast<std::int64_t>(words + words_for(result_bytes)), context);
  words_ = scratch_.data();
  if (result_bytes > 0) mailbox_ = words_ + words;
  dirty_words_ = words;
}

void tagged_words_t::receive(void* result, bool whole_kernel) {
  const std::size_t count = words_for(result_bytes_);
  std::array<std::uint64_t, workspace_t::mailbox_words> copied;  // NOLINT(*-member-init)
  const std::uint64_t* mail = mailbox_;
  if (workspace_ == nullptr) {
    download_bytes(copied.data(), mailbox_, count * sizeof(std::uint64_t), context_);
    mail = copied.data();
  } else {
    // On some devices the host may not touch managed memory until the kernel has ended.
    if (whole_kernel || context_.props().concurrentManagedAccess == 0) context_.synchronize();
    workspace_->await_mail(count, epoch_);
  }
  for (std::size_t at = 0; at < result_bytes_; at += payload_bytes) {
    const auto payload = static_cast<std::uint32_t>(mail[at / payload_bytes]);
    std::memcpy(static_cast<char*>(result) + at, &payload, std::min(payload_bytes, result_bytes_ - at));
  }
}

}  // namespace gantry::detail
