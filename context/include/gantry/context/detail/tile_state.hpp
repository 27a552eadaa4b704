#pragma once

// The tile state: the 64-bit words in which the thread blocks of one launch meet. Every launch leaves it
// ready for the next, so an eager call and a graph's replay run the same kernel on it.

#include <cstddef>
#include <cstdint>

#include <gantry/context/abstract_context.hpp>
#include <gantry/context/mem.hpp>

namespace gantry::detail {

/// A kernel's view of its tile state.
struct tile_words_t {
  static constexpr int ticket_word = 0;
  static constexpr int ended_word = 8;  ///< Counts the thread blocks that have ended.
  static constexpr int header_words = 16;
  static constexpr std::size_t standing_words = 64 * 1024;
  /// Each carries 32 bits of a result for the host, under a bit that says so.
  static constexpr std::size_t mailbox_words = max_item_bytes / sizeof(std::uint32_t);

  std::uint64_t* words = nullptr;    ///< Null for a launch that needs none.
  std::uint64_t* mailbox = nullptr;  ///< Null unless the launch returns a value.
  std::uint32_t capacity = 1;        ///< A power of two: the words that later launches use again.
};

/// The host's side, for one launch. The context's device must be current.
class tile_state_t {
 public:
  /// An eager launch gets the workspace's words, and a captured one words that live as long as its graph.
  /// More than `standing_words` come from `alloc`, and are cleared first. `words` counts the header too, and
  /// `result_bytes` is 0 unless the launch returns a value.
  tile_state_t(context_t& context, cudaStream_t stream, std::size_t words, std::size_t result_bytes = 0);

  const tile_words_t& view() const noexcept { return view_; }

  /// Call it once the kernel is queued.
  void launched(int blocks) const noexcept;
  /// Waits for the kernel's result, and with `whole_kernel` for its end too, and copies the result out.
  void receive(void* result, bool whole_kernel) const;

 private:
  void clear(std::size_t words) const;
  void await_mail() const;

  context_t& context_;
  cudaStream_t stream_;
  std::size_t result_bytes_;
  tile_words_t view_;
  standing_state_t* standing_ = nullptr;  // Set if the words are its own.
  mem_t<std::uint64_t> scratch_;
};

/// Frees the tile states that dead contexts and graphs have left on a device. It may wait for the device.
void trim_tile_states(int device);

}  // namespace gantry::detail
