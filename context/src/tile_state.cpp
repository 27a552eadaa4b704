#include <gantry/context/detail/tile_state.hpp>

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstring>

#include <gantry/context/capture.hpp>
#include <gantry/context/detail/refuse.hpp>

#include "state_store.hpp"

namespace gantry::detail {
namespace {

constexpr std::size_t payload_bytes = sizeof(std::uint32_t);

constexpr std::size_t words_for(std::size_t bytes) { return (bytes + payload_bytes - 1) / payload_bytes; }

}  // namespace

tile_state_t::tile_state_t(context_t& context, cudaStream_t stream, std::size_t words,
                           std::size_t result_bytes)
    : context_(context), stream_(stream), result_bytes_(result_bytes) {
  if (words == 0 && result_bytes == 0) return;
  standing_state_t* standing = nullptr;
  if (!is_capturing(stream)) {
    workspace_t* const given = context.workspace();
    standing = &(given != nullptr ? given : context.context_t::workspace())->state_for(stream);
  }

  if (result_bytes > 0) {
    if (standing == nullptr) refuse_wait(call_name_t::current());
    view_.mailbox = standing->pinned.get();
    std::fill_n(view_.mailbox, words_for(result_bytes), 0);  // No mail is under way: its sender waits for it.
  }
  if (words > tile_words_t::standing_words) {
    scratch_ = mem_t<std::uint64_t>(static_cast<std::int64_t>(words), context);
    view_.words = scratch_.data();
    clear(words);
  } else if (standing == nullptr) {
    view_.capacity = std::bit_ceil(words);
    view_.words = state_store_t::current().lend_to_graph(view_.capacity, stream);
  } else if (words > 0) {
    view_.capacity = tile_words_t::standing_words;
    view_.words = standing->words.get();
    if (!standing->cleared) clear(view_.capacity);
    standing_ = standing;
  }
}

void tile_state_t::clear(std::size_t words) const {
  check(cudaMemsetAsync(view_.words, 0, words * sizeof(std::uint64_t), stream_), "cudaMemsetAsync");
}

void tile_state_t::launched(int blocks) const noexcept {
  if (standing_ == nullptr) return;
  standing_->cleared = true;
  standing_->launched_blocks += blocks;
}

void tile_state_t::await_mail() const {
  const auto has_arrived = [](std::uint64_t& word) {
    return std::atomic_ref(word).load(std::memory_order_acquire) != 0;
  };
  // Polling beats a synchronize by microseconds. A longer wait is left to the driver, which ensures
  // progress, reports faults and follows the process's choice to spin or sleep.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (std::chrono::steady_clock::now() < deadline) {
    if (std::all_of(view_.mailbox, view_.mailbox + words_for(result_bytes_), has_arrived)) return;
  }
  const relaxed_capture_t relaxed;
  check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize");
}

void tile_state_t::receive(void* result, bool whole_kernel) const {
  // On some devices the host may not touch managed memory until the kernel has ended.
  if (whole_kernel || context_.props().concurrentManagedAccess == 0) context_.synchronize();
  await_mail();
  for (std::size_t at = 0; at < result_bytes_; at += payload_bytes) {
    const auto payload = static_cast<std::uint32_t>(view_.mailbox[at / payload_bytes]);
    std::memcpy(static_cast<char*>(result) + at, &payload, std::min(payload_bytes, result_bytes_ - at));
  }
}

}  // namespace gantry::detail
