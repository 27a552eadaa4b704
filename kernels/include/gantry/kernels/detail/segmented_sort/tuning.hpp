#pragma once

#include <cstddef>
#include <cstdint>

#include <gantry/kernels/detail/core/tuned.hpp>

namespace gantry::detail::tuning {

/// Wider keys or values do not fit registers, and are sorted by their numbers.
inline constexpr std::size_t widest_networked_item = 16;

/// The entries in each thread, and the threads in a block, for short and for middling segments. A long run
/// needs fewer exchanges between threads, but pads a short segment more.
constexpr int short_sort_run(std::size_t entry_bytes) { return entry_bytes == 4 ? 16 : 8; }
inline constexpr int short_sort_threads = 256;
constexpr int middle_sort_run(std::size_t entry_bytes, std::size_t value_bytes, bool is_number) {
  if (!is_number || entry_bytes > 8 || value_bytes > 8) return 8;
  return entry_bytes == 4 ? 32 : 16;
}
inline constexpr int most_middle_sort_threads = 512;

struct segmented_sort_t {
  int middle_threads = 512;
  int segments_per_thread = 2;  ///< In a batch, at most.
  int short_blocks_per_sm = 8;  ///< Batches of segments are made smaller until there are this many.
  /// One launch does all, up to these. Each of its blocks checks every offset, and has no help with a long
  /// segment.
  int lone_launch_items = 1 << 17;
  int lone_launch_segments = 1 << 14;
  int lone_launch_mean_length = 4096;
};

}  // namespace gantry::detail::tuning
