#pragma once

#include <algorithm>
#include <cstdint>

#include <gantry/kernels/detail/grid/tuning.hpp>

namespace gantry::detail::tuning {

inline constexpr int unordered_reduce_threads = 512;

/// Many blocks of a find may post a hint at once, and posts to one cache line take turns. So there are
/// several.
inline constexpr int find_hints = 8;

/// Where no lane has more heads than this, each lane writes its own runs.
inline constexpr int most_sparse_heads = 8;

/// An accumulator of up to `narrow_fold_bytes` leaves a thread registers for many loads. One of up to
/// `wide_fold_bytes` still fits in them.
inline constexpr int narrow_fold_bytes = 32;
inline constexpr int wide_fold_bytes = 256;
inline constexpr int wide_reduce_threads = 256;
inline constexpr int wide_reduce_run = 4;

/// Items from an index are read in packs of neighbours. An item may come from a single byte, so a number
/// needs many in flight. A wider fold gets one pair: if the user's code branches only more threads hide its
/// loads, and this leaves registers for them.
constexpr int computed_pack_items(int fold_bytes) { return fold_bytes <= 8 ? 4 : 2; }
constexpr int computed_depth(int fold_bytes) { return fold_bytes <= 8 ? 4 : 1; }

struct reduce_t {
  /// One block is quickest for as much as it reads in the time that blocks take to meet.
  int one_block_bytes = 64 * 1024;
  /// Blocks take up to this much each to make a grid that may start early.
  int early_block_bytes = 128 * 1024;
  int tiles_for_another_wave = 24;
  int most_waves = 4;
  int computed_item_bytes = 16;     ///< What an item from an index is taken to read.
  int roomy_run_bytes = 96 * 1024;  ///< For each SM. Up to this, keys and their places fit one wave of tiles.
  int ordered_packs = 9;            ///< In each lane's run.
};

inline bool suits_one_block(std::int64_t count, int item_bytes) {
  return count <= tuned<reduce_t>.one_block_bytes / std::max(item_bytes, 4);
}

inline bool has_room_for_places(const limits_t& limits, std::int64_t count, int key_bytes) {
  return count <= std::int64_t{limits.sms} * tuned<reduce_t>.roomy_run_bytes / key_bytes;
}

inline bool suits_early_grid(const kernel_t& kernel, std::int64_t count, int item_bytes) {
  return count <= std::int64_t{early_blocks(kernel.limits())} *
                      (tuned<reduce_t>.early_block_bytes / std::max(item_bytes, 4));
}

inline shape_t reduce(shape_t shape, const kernel_t& kernel, std::int64_t count, int item_bytes) {
  const reduce_t& tuning = tuned<reduce_t>;
  if (suits_one_block(count, item_bytes)) {
    shape.cover(kernel, count, 1);
  } else if (suits_early_grid(kernel, count, item_bytes)) {
    shape.cover(kernel, count, early_blocks(kernel.limits()));
  } else {
    shape.cover_in_waves(kernel, count, tuning.tiles_for_another_wave, tuning.most_waves);
  }
  return shape;
}

/// An input that needs several blocks is spread over the 32 that one warp can gather before they grow.
inline shape_t unordered_reduce(const kernel_t& kernel, std::int64_t count, int item_bytes, int run) {
  const std::int64_t share = count / run / (suits_one_block(count, item_bytes) ? 1 : 32);
  const auto wanted = static_cast<int>(std::min<std::int64_t>(share + 32, unordered_reduce_threads));
  return reduce({.threads = fit_threads(kernel, wanted), .run = run}, kernel, count, item_bytes);
}

/// The rounds of a find wait for each other, so it leaves the early grid at the third. It has one wave.
inline shape_t find(const kernel_t& kernel, std::int64_t count, int item_bytes, int run) {
  shape_t shape = unordered_reduce(kernel, count, item_bytes, run);
  if (shape.tiles > 2 * shape.blocks || shape.blocks > shape.resident_blocks(kernel))
    shape.cover(kernel, count, shape.resident_blocks(kernel));
  return shape;
}

/// An item that is computed from its index may take several loads, one after the other. So such an input
/// leaves the early grid sooner, and its runs shrink to `shortest_run` until every thread of a wave has one.
inline shape_t computed_reduce(const kernel_t& kernel, std::int64_t count, int item_bytes, int run,
                               int shortest_run) {
  if (suits_one_block(count, item_bytes)) return unordered_reduce(kernel, count, item_bytes, run);
  const std::int64_t wave = std::int64_t{kernel.limits().sms} * 1024;
  while (run > shortest_run && count / run < wave) run /= 2;
  return unordered_reduce(kernel, count, std::max(item_bytes, tuned<reduce_t>.computed_item_bytes), run);
}

/// To fold accumulators across a block costs about as much as a tile for each 16 of their bytes. So an SM
/// gets more than one block only if each then has that many tiles, and there is one wave at most.
inline shape_t wide_reduce(const kernel_t& kernel, std::int64_t count, int fold_bytes) {
  shape_t shape{.threads = fit_threads(kernel, wide_reduce_threads), .run = wide_reduce_run};
  const std::int64_t worth =
      std::max<std::int64_t>(count / shape.tile_items() / (fold_bytes / 16), kernel.limits().sms);
  shape.cover(kernel, count, std::min<std::int64_t>(worth, shape.resident_blocks(kernel)));
  return shape;
}

/// A warp waits for each of its tiles in turn, so its share of one wave is cut into as few as fit, all equal.
inline shape_t ordered_reduce(const kernel_t& kernel, std::int64_t count, const staging_t& staging) {
  const reduce_t& tuning = tuned<reduce_t>;
  const shape_t largest = streamed(kernel, count, staging, tuning.ordered_packs);
  if (suits_one_block(count, staging.item_bytes)) return reduce(largest, kernel, count, staging.item_bytes);
  const int wave = suits_early_grid(kernel, count, staging.item_bytes) ? early_blocks(kernel.limits())
                                                                       : largest.resident_blocks(kernel);
  const std::int64_t share = ceil_div(count, std::int64_t{wave} * largest.threads);
  const std::int64_t run = ceil_div(share, ceil_div(share, largest.run));
  return reduce(streamed(kernel, run * largest.threads, staging, tuning.ordered_packs), kernel, count,
                staging.item_bytes);
}

}  // namespace gantry::detail::tuning
