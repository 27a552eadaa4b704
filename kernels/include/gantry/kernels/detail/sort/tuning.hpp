#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include <gantry/kernels/detail/core/tuned.hpp>
#include <gantry/kernels/detail/core/values.cuh>

namespace gantry::detail::tuning {

/// Two tiles share an SM. Where its shared memory would not hold more rows, threads get more registers.
constexpr int partition_threads(int row_bytes, int run) { return row_bytes * run <= 200 ? 512 : 384; }

/// The most for a leaf. Where shared memory holds fewer leaves, threads get more registers.
constexpr int leaf_threads(int key_bytes, int row_bytes) {
  if (key_bytes > 16) return 256;
  return row_bytes <= 8 ? 1024 : 768;
}

/// The keys of a leaf for each thread.
constexpr int leaf_run(int key_bytes) { return key_bytes <= 8 ? 18 : 2 * (64 / key_bytes | 1); }

/// The items of a column that a thread holds while it permutes a tile, in up to 40 registers.
template <class T>
inline constexpr int partition_run = [] {
  const int fitting = 40 / static_cast<int>(sizeof(T) / std::min<std::size_t>(alignof(T), 4));
  return fitting < 4 ? std::max(fitting, 1) : std::min(fitting, 32) / 4 * 4;
}();

/// The rows of a run whose accesses are under way together.
constexpr int partition_group(int run, int key_bytes) {
  if (key_bytes <= 8 && run % 8 == 0) return 8;
  return key_bytes <= 8 && run % 5 == 0 ? 5 : std::min(run, 4);
}

/// A block sorts up to this many keys by comparing every pair.
inline constexpr int most_counted_keys = 256;

inline constexpr int scatter_threads = 512;
inline constexpr int scatter_blocks = 2;
/// From this width, partial writes cost a radix pass more than aligning its stores does.
inline constexpr int least_lined_row_bytes = 6;
/// One warp then stores all rows of a digit, so none may have more than this share of a tile.
inline constexpr int lined_digit_share = 8;

struct sort_t {
  int size_copies = 8;
  int copied_tiles = 1024;           ///< Fewer tiles add their bins' sizes to one copy.
  int least_tile_bytes = 48 * 1024;  ///< If tiles that share an SM would be smaller, they do not share.
  int leaf_threads = 256;
  int small_leaf_rows = 200'000;
  int leaves_per_sm = 3;          ///< Leaves shrink until this many fit.
  int small_tile_threads = 256;   ///< More of these share an SM.
  int most_small_tiles = 20'000;  ///< With more, two levels cut them into pieces that are too short.
  int plan_threads = 512;

  /// A leaf holds this many bins of the last level, so that uneven bins still fit and leaves come out nearly
  /// full.
  int bins_per_leaf = 4;
  float fewest_bins_per_leaf = 2.9F;  ///< Below this, leaves grow or a level is added.
  int least_piece_bytes = 96;         ///< What a level must leave of each bin in each tile, on average.
  int inner_samples = 20;             ///< For each bin.
  int last_samples = 8;
  int first_sample_share = 4;  ///< Of those, for the sample that may show even keys.
  int least_capacity = 512;    ///< With smaller leaves there are no levels, and the leaves are merged.
  int prefetched_l2_share = 32;
  int waves = 64;  ///< The most of a grid, which may be far larger than a count on the device needs.

  // A tiny input is placed by counting, and a small one is sorted in runs. The most rows are for
  // `reference_sms`, and go by the root of the SMs.
  int most_counted_bytes = 20'000;  ///< Of the numbers' ranks.
  int one_leaf_rows = 9216;         ///< Numbers up to this many are one run, if that fits.
  int most_merged_numbers = 26'000;
  int most_merged_keys = 20'000;  ///< Of a comparator.
  int reference_sms = 132;
  int most_runs = 16;           ///< Of numbers.
  float counted_factor = 1.5F;  ///< A comparator's run, over the root of the rows.

  // Where there is a lone level, all leaves run at once and the largest sets the time.
  float lone_bins_per_leaf = 4.5F;  ///< Room for a bin that the sample misjudged,
  int lone_samples = 5;             ///< which allows a smaller sample.
  int lone_samples_at_once = 1024;  ///< Up to this many, a first sample would save nothing.
  int lone_leaves_per_sm = 2;
  int spare_leaf_share = 32;      ///< For what chance adds to even bins.
  float fewest_wide_bins = 3.4F;  ///< A wide level has few samples for each bin, so it needs more room.

  // Up to this many rows the slowest leaf sets the time, so one with a large crowd goes by digits at once.
  int hurried_rows = 6'000'000;
  int most_crowd = 150;

  // The radix sort.
  int summed_tiles_per_sm = 2;  ///< With more, a scan is quicker than for every block to sum all counts.
  int lined_l2_share = 4;       ///< Rows that fit this share of L2 need not align their stores.
  int one_tile_rows = 7900;
  int least_scattered_bytes = 8192;  ///< Of a tile, which keeps the table of counts to a quarter of the rows.
};

}  // namespace gantry::detail::tuning
