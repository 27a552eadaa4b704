#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include <gantry/kernels/detail/grid/tuning.hpp>

namespace gantry::detail::tuning {

struct segmented_t {
  /// In each lane's run. Registers limit the warps of a reduce, which leaves room for longer runs, unless
  /// they are staged through registers too.
  int pointer_packs = 7;
  int function_packs = 5;
  /// Items and ends differ in cost, so short stretches in several waves are the most even.
  int load_balance_packs = 7;
  int load_balance_tiles_for_another_wave = 4;
  int load_balance_waves = 4;
  /// A warp's tile of rows of a fixed length, and the longest row that is still given to one warp.
  int rows_tile_bytes = 2048;
  int longest_row_bytes = 48 * 1024;
  int rows_threads = 128;
  int rows_block_bytes = 32 * 1024;  ///< Long rows get smaller blocks, so that an SM still has several.
  int rows_bank_conflicts = 4;       ///< Up to this many ways, they are hidden behind the loads.
};

/// One wave, since each block both searches for its stretch and looks back. A small input gets shorter runs,
/// and so more warps.
inline shape_t segmented_reduce(const kernel_t& kernel, std::int64_t work, const staging_t& staging,
                                bool from_pointer) {
  const segmented_t& tuning = tuned<segmented_t>;
  shape_t shape = streamed(kernel, 8 * work / kernel.limits().sms, staging,
                           from_pointer ? tuning.pointer_packs : tuning.function_packs);
  shape.cover(kernel, work, shape.resident_blocks(kernel));
  return shape;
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

inline shape_t load_balance(const kernel_t& kernel, std::int64_t work) {
  const segmented_t& tuning = tuned<segmented_t>;
  shape_t shape = streamed(kernel, work, staging<int>(), tuning.load_balance_packs);
  shape.cover_in_waves(kernel, work, tuning.load_balance_tiles_for_another_wave, tuning.load_balance_waves);
  return shape;
}

}  // namespace gantry::detail::tuning
