#pragma once

#include <cstddef>
#include <cstdint>

#include <gantry/context/abstract_context.hpp>
#include <gantry/context/mem.hpp>

namespace gantry::detail {

/// The words through which one launch's blocks talk to each other and to the host: the context's workspace
/// where it serves, and otherwise scratch from `alloc`. The context's device must be current.
class tagged_words_t {
 public:
  /// That of the first launch after the words were cleared, and of any launch on scratch.
  static constexpr std::uint32_t first_epoch = 1;

  /// `words` counts the ticket counters too. `result_bytes` is 0 unless the launch returns a value.
  tagged_words_t(context_t& context, cudaStream_t stream, std::size_t words, std::size_t result_bytes = 0);

  std::uint64_t* words() const noexcept { return words_; }
  /// How many of the words hold junk, which may look like a ticket or a tag. None of the workspace's do.
  std::size_t dirty_words() const noexcept { return dirty_words_; }
  /// Where the kernel posts its result; null if none was asked for.
  std::uint64_t* mailbox() const noexcept { return mailbox_; }
  std::uint32_t epoch() const noexcept { return epoch_; }

  /// Waits for the kernel's result, and with `whole_kernel` for its end too, and copies the result out.
  void receive(void* result, bool whole_kernel = false);

 private:
  context_t& context_;
  std::size_t result_bytes_;
  std::size_t dirty_words_ = 0;
  workspace_t* workspace_ = nullptr;
  mem_t<std::uint64_t> scratch_;
  std::uint64_t* words_ = nullptr;
  std::uint64_t* mailbox_ = nullptr;
  std::uint32_t epoch_ = first_epoch;
};

}  // namespace gantry::detail
