#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include <gantry/kernels/detail/grid/tuning.hpp>

namespace gantry::detail::tuning {

struct segmented_t {
  /// A reduce's windows, for each thread. An input that fits in one for each SM gets the longest runs. Any
  /// other gets two blocks to an SM, and a function gets short runs, which leave L1 to what it reads.
  int most_run_bytes = 256;
  int pointer_run = 25;
  int function_run = 6;
  int small_block_work = 4096;  ///< With no more for each SM, blocks are half the size.
  int least_share_bytes = 4096;
  int slack_bytes = 64 * 1024;          ///< A block folds this much in the time that a merge path costs.
  int pieces_slack_bytes = 256 * 1024;  ///< The same where it folds in pieces, and reads this much.
  /// Up to this many items for each SM, each has a thread that searches for its segment.
  int searched_items = 1024;
  /// Items and ends differ in cost, so short stretches in several waves are the most even.
  int load_balance_packs = 7;
  int fetching_packs = 5;  ///< Where a whole window is prefetched.
  int load_balance_tiles_for_another_wave = 4;
  int load_balance_waves = 6;
  /// A warp's tile of rows of a fixed length, and the longest row that is still given to one warp.
  int rows_tile_bytes = 2048;
  int longest_row_bytes = 48 * 1024;
  /// Rows that are longer than this, and fewer than that for each SM, are quicker with a block each.
  int short_row_bytes = 20 * 1024;
  int few_rows = 8;
  int rows_threads = 128;
  int rows_block_bytes = 32 * 1024;  ///< Long rows get smaller blocks, so that an SM still has several.
  int rows_bank_conflicts = 4;       ///< Up to this many ways, they are hidden behind the loads.
};

/// The most threads in a block that folds windows.
__host__ __device__ constexpr int window_threads(int item_bytes) {
  return block_threads(item_bytes) * (item_bytes <= 64 ? 2 : 1);
}

/// Loads in flight for each thread, while a window is staged through registers.
__host__ __device__ constexpr int window_depth(int item_bytes, int load_items) {
  const int depth = 96 / (item_bytes * load_items);
  return depth > 6 ? 6 : depth + static_cast<int>(depth == 0);
}

/// Its head flags, and one more, fill a word.
inline constexpr int most_window_run = 31;

/// For wider folds, a warp's piece may not fit in the 4 KiB of shared memory that a context must allow.
inline constexpr int widest_in_pieces = 56;

/// When a stretch goes to warps in pieces, and how. These are constants, so that a kernel reads no further
/// parameters before it starts on a stretch.
template <int item_bytes, int fold_bytes>
struct pieces_t {
  /// Of the segments, on average. A warp waits for memory once for each.
  static constexpr int least_length = std::min(512, 4096 / fold_bytes);
  /// A segment's end takes a warp as long as this many items.
  static constexpr int end_cost = 2048 / item_bytes;
  /// A short stretch is quicker in one window, which takes one trip to memory.
  static constexpr int least_items = 40 * 1024 / std::max(fold_bytes, 4);
  /// So is a very long one in many, unless its items are too narrow for windows to keep up with memory. Then
  /// the limit only keeps places on the merge path to 32 bits.
  static constexpr int most_items =
      item_bytes >= 4 ? 512 * 1024 / item_bytes : (1 << 30) / (2 + end_cost / least_length);
  /// Where the order is free: a lane's loads in flight, which for narrow items take many registers to unpack,
  /// and its items in a tile.
  static constexpr int depth = item_bytes >= 4 ? 4 : 2;
  static constexpr int unordered_run = 1024;

  __host__ __device__ static constexpr bool suits(std::int64_t items, std::int64_t segments) {
    return items >= least_items && items <= most_items && segments * least_length <= items;
  }
  /// Bytes take longer than their size says.
  static int slack() { return tuned<segmented_t>.pieces_slack_bytes / std::max(item_bytes, 2); }
};

/// One wave of blocks whose threads are a power of two. Where a stretch may go in pieces, each warp has a
/// window and `piece_bytes` of its own.
inline shape_t segmented_reduce(const kernel_t& kernel, std::int64_t work, int item_bytes, bool from_pointer,
                                int piece_bytes) {
  const segmented_t& tuning = tuned<segmented_t>;
  const int sms = kernel.limits().sms;
  const int most = 2 * block_threads(1);
  const int fitting =
      fit_threads(kernel, work > std::int64_t{sms} * tuning.small_block_work ? most : most / 2,
                  item_bytes + ceil_div(tile_slack + piece_bytes, 32));
  shape_t shape{.threads = static_cast<int>(std::bit_floor<unsigned>(fitting))};
  const int slack = (tile_slack + piece_bytes) * (piece_bytes > 0 ? shape.threads / 32 : 1);
  const auto room = static_cast<int>(kernel.max_shared_bytes() - slack) / shape.threads;
  shape.run = std::clamp(std::min(tuning.most_run_bytes, room) / item_bytes, 1, most_window_run);
  const bool fills_card = work > std::int64_t{sms} * shape.tile_items();
  if (fills_card) {
    // Two windows must fit beside what else their blocks have in shared memory.
    const auto half = static_cast<int>(kernel.limits().shared_per_sm * 7 / 16) / shape.threads / item_bytes;
    shape.run =
        std::clamp(std::min(half, from_pointer ? tuning.pointer_run : tuning.function_run), 1, shape.run);
  }
  shape.shared_bytes = std::size_t{1} * shape.tile_items() * item_bytes + slack;
  const int wave = shape.resident_blocks(kernel);
  const std::int64_t shares = ceil_div(work, std::max(tuning.least_share_bytes / item_bytes, 1));
  shape.blocks = fills_card ? wave : static_cast<int>(clamp(shares, 1, std::min(sms, wave)));
  return shape;
}

/// Whether rows of one length go to warps whole.
inline bool suits_warps(const limits_t& limits, std::int64_t length, std::int64_t rows, int item_bytes) {
  const segmented_t& tuning = tuned<segmented_t>;
  return length <= tuning.short_row_bytes / item_bytes || rows >= tuning.few_rows * limits.sms;
}

/// How a warp's tile of rows is shared among its lanes.
struct rows_layout_t {
  int rows;       ///< In a tile.
  int log_lanes;  ///< Of the lanes that fold one row.
  int part;       ///< The items of a row that one lane folds.
  int run;        ///< The tile's room, for each lane.
};

/// As few lanes to a row as fill the warp and keep to different banks. A small input gets smaller tiles, and
/// so more warps.
inline rows_layout_t rows_layout(const limits_t& limits, int length, std::int64_t rows, int item_bytes) {
  const segmented_t& tuning = tuned<segmented_t>;
  const int row_bytes = std::max(length, 1) * item_bytes;
  const auto fitting = static_cast<unsigned>(
      clamp(tuning.rows_tile_bytes / row_bytes, 1, ceil_div(rows, std::int64_t{16} * limits.sms)));
  const int conflicts = std::min(row_bytes & -row_bytes, 128) / std::max(item_bytes, 4);
  const int lanes = std::max(32 / static_cast<int>(std::bit_floor(std::min(fitting, 32U))),
                             static_cast<int>(std::bit_floor(1U * conflicts / tuning.rows_bank_conflicts)));
  rows_layout_t layout{.rows = static_cast<int>(fitting) / (32 / lanes) * (32 / lanes),
                       .log_lanes = std::countr_zero(1U * lanes),
                       .part = lanes > 1 ? ceil_div(length, lanes) | 1 : length,
                       .run = 0};
  // Each warp's room starts on a cache line.
  const int grain = 4 / std::min(item_bytes & -item_bytes, 4);
  layout.run = ceil_div(layout.rows * length, 32 * grain) * grain;
  return layout;
}

/// For a small input: few, large blocks may start early.
inline constexpr int load_balance_threads = 512;

inline shape_t load_balance(const kernel_t& kernel, std::int64_t items, std::int64_t work, bool fetches) {
  const segmented_t& tuning = tuned<segmented_t>;
  if (items <= std::int64_t{tuning.searched_items} * kernel.limits().sms && work <= INT32_MAX) {
    shape_t each{.threads = fit_threads(kernel, load_balance_threads), .run = 1};
    each.cover(kernel, items);
    if (each.blocks == each.tiles) return each;
  }
  shape_t shape =
      streamed(kernel, work, staging<int>(), fetches ? tuning.fetching_packs : tuning.load_balance_packs);
  shape.cover_in_waves(kernel, work, tuning.load_balance_tiles_for_another_wave, tuning.load_balance_waves);
  // Below a wave, the fullest SM sets the time, and each further warp's search adds to it.
  const int sms = kernel.limits().sms;
  const int wave = shape.resident_blocks(kernel);
  if (fetches && shape.blocks < wave && shape.blocks > early_blocks(kernel.limits()))
    shape.blocks = std::min(wave, shape.blocks > sms ? 2 * sms : sms);
  return shape;
}

}  // namespace gantry::detail::tuning
