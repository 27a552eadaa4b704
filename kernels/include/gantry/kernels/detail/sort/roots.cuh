#pragma once

// The start of a sort, which clears its counts and lists its first segments or leaves.

#include <cstdint>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/sort/children.cuh>

namespace gantry::detail {

/// All the counts of a sort.
struct sort_counts_t {
  static constexpr int most_levels = 16;
  level_size_t levels[most_levels];
  leaf_counts_t leaves;

  /// Ends with a barrier.
  GANTRY_DEVICE void clear() {
    if (threadIdx.x < most_levels) levels[threadIdx.x] = {};
    if (threadIdx.x == 0) leaves = {};
    __syncthreads();
  }
};

GANTRY_DEVICE segment_t root_segment(row_range_t rows, int first_tile, const level_t& level) {
  return {{rows.start}, rows, first_tile, tiles_in(rows.size, level), 0};
}

/// Run by one thread block. With no levels, it lists leaves. A template only so that it is compiled where it
/// is used.
template <class Count = count_t>
struct list_roots_job_t {
  static constexpr int most_threads = 256;
  static constexpr int fewest_blocks = 1;

  const row_range_t* ranges;  ///< With none, `count` is that of the rows.
  Count count;
  sort_counts_t* counts;
  level_t level;
  leaves_t leaves;

  GANTRY_DEVICE void run() {
    counts->clear();
    const std::int64_t given = count.read();
    const std::int64_t roots = ranges == nullptr ? 1 : given;
    const auto root = [&](std::int64_t i) { return ranges == nullptr ? row_range_t{0, given} : ranges[i]; };
    if (level.segments != nullptr) {
      for (std::int64_t i = threadIdx.x; i < roots; i += blockDim.x) {
        const row_range_t rows = root(i);
        if (rows.size == 0) continue;
        const level_size_t at = add_segments(level, {1, tiles_in(rows.size, level)});
        level.segments[at.segments] = root_segment(rows, at.tiles, level);
      }
      return;
    }
    int listed = 0;
    for (std::int64_t i = 0; i < roots; ++i) {
      const row_range_t rows = root(i);
      const auto own = static_cast<int>(ceil_div<std::int64_t>(rows.size, leaves.capacity));
      for (int nth = threadIdx.x; nth < own; nth += blockDim.x)
        put_leaf(leaves, listed + nth, leaf_of(leaves, {rows.start}, rows, nth, false), rows);
      listed += own;
    }
    if (threadIdx.x == 0) leaves.counts->leaves = listed;
  }
};

}  // namespace gantry::detail
