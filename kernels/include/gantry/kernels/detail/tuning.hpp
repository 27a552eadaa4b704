#pragma once

// Every tuning rule. Each follows from an item's size and the properties that the context reports.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <stdexcept>
#include <string>

#include <gantry/context/kernel.hpp>

#ifndef GANTRY_KNOB
#define GANTRY_KNOB(name, value) (value)
#endif

namespace gantry::detail::tuning {

/// 64 bytes in flight for each thread cover the latency of memory.
constexpr int loads_in_flight(int load_bytes) { return std::clamp(64 / load_bytes, 1, 16); }

/// The fewest items that fill whole 16-byte vectors, if they fit in a few registers.
constexpr int run_pack_items(int item_bytes) {
  const int bytes = std::lcm(item_bytes, 16);
  return bytes <= 48 ? bytes / item_bytes : 1;
}

/// The most threads in a block whose threads each hold an item.
constexpr int block_threads(int item_bytes) { return item_bytes <= 128 ? 256 : 64; }

/// How a launch covers its items.
struct shape_t {
  int threads = 0;
  int run = 0;  ///< Items for each thread in each tile.
  std::int64_t tiles = 0;
  int blocks = 0;
  std::size_t shared_bytes = 0;

  int tile_items() const { return threads * run; }
  launch_plan_t plan() const { return {.grid = dim3(blocks), .block = dim3(threads), .shared_bytes = shared_bytes}; }

  /// Sets `tiles` and `blocks` once the rest is known. An empty input has one block.
  void cover(std::int64_t count, std::int64_t most_blocks) {
    tiles = count / tile_items() + static_cast<int>(count % tile_items() != 0);
    blocks = static_cast<int>(std::max<std::int64_t>(std::min(tiles, most_blocks), 1));
  }
};

/// Whole warps, no more than `wanted`, whose `thread_bytes` of shared memory fit.
inline int fit_threads(const kernel_t& kernel, int wanted, std::size_t thread_bytes = 0) {
  std::size_t threads = std::min(wanted, kernel.max_threads());
  if (thread_bytes > 0) threads = std::min(threads, kernel.max_shared_bytes() / thread_bytes);
  if (threads < 32) {
    throw std::invalid_argument("gantry: this primitive needs blocks of 32 threads with " +
                                std::to_string(32 * thread_bytes) +
                                " bytes of shared memory, which is more than the context allows");
  }
  return static_cast<int>(threads / 32 * 32);
}

/// Packs for each thread: as few as fill the card once, up to `most`.
inline int spread(std::int64_t packs, std::int64_t resident_threads, int most) {
  return static_cast<int>(std::clamp<std::int64_t>((packs + resident_threads - 1) / resident_threads, 1, most));
}

inline shape_t transform(const kernel_t& kernel, std::int64_t count, int pack_items, int depth) {
  shape_t shape{.threads = fit_threads(kernel, GANTRY_KNOB(t_threads, 256))};
  const std::int64_t resident = std::int64_t{kernel.resident_blocks(shape.threads, 0)} * shape.threads;
  shape.run = pack_items * GANTRY_KNOB(t_depth, count / pack_items >= resident * depth ? depth : 1);
  shape.cover(count, kernel.max_blocks());
  return shape;
}

/// A tile of `warp_tile_t`s of about `tile_bytes`, no larger than `count` needs.
inline shape_t staged(const kernel_t& kernel, std::int64_t count, int item_bytes, int threads,
                      std::size_t tile_bytes) {
  const int pack_items = run_pack_items(item_bytes);
  const std::size_t pack_bytes = static_cast<std::size_t>(pack_items) * item_bytes;
  shape_t shape{.threads = fit_threads(kernel, threads, pack_bytes)};
  const auto room = static_cast<int>(std::min(tile_bytes, kernel.max_shared_bytes()) / (pack_bytes * shape.threads));
  const int most = std::max(room - 1, 0) | 1;
  shape.run = pack_items * (spread(count, std::int64_t{shape.threads} * pack_items, most) | 1);
  shape.shared_bytes = static_cast<std::size_t>(shape.tile_items()) * item_bytes;
  return shape;
}

inline constexpr int unordered_reduce_threads = 512;

/// One block is quickest for as much as it can read in about the time that two blocks take to meet.
inline bool one_block_is_enough(std::int64_t count, int item_bytes) {
  return count <= GANTRY_KNOB(one_block, 64) * 1024 / std::max(item_bytes, 4);
}

/// The last block reads every block's total, so the blocks are few enough for that to be short.
inline int reduce_blocks(const kernel_t& kernel, const shape_t& shape, std::int64_t count, int item_bytes) {
  if (one_block_is_enough(count, item_bytes)) return 1;
  const int resident = kernel.resident_blocks(shape.threads, shape.shared_bytes);
  return std::min(resident * GANTRY_KNOB(r_waves, 1), kernel.max_blocks());
}

inline shape_t unordered_reduce(const kernel_t& kernel, std::int64_t count, int item_bytes, int run) {
  shape_t shape{.threads = fit_threads(kernel, GANTRY_KNOB(r_threads, unordered_reduce_threads)),
                .run = run * GANTRY_KNOB(r_run, 1)};
  shape.cover(count, reduce_blocks(kernel, shape, count, item_bytes));
  return shape;
}

inline shape_t ordered_reduce(const kernel_t& kernel, std::int64_t count, int item_bytes) {
  shape_t shape = staged(kernel, count, item_bytes, block_threads(item_bytes), GANTRY_KNOB(o_tile, 28) * 1024);
  shape.cover(count, reduce_blocks(kernel, shape, count, item_bytes));
  return shape;
}

/// Large tiles spread the cost of looking back, and four to an SM keep its memory busy meanwhile. Smaller
/// inputs get smaller tiles, so that every SM has some.
inline shape_t scan(const kernel_t& kernel, const cudaDeviceProp& props, std::int64_t count, int item_bytes) {
  const std::size_t largest = props.sharedMemPerMultiprocessor / 4 - 2048;
  const std::size_t share = static_cast<std::size_t>(count / std::max(props.multiProcessorCount * 4, 1)) * item_bytes;
  const std::size_t tile_bytes = std::max<std::size_t>(std::min(share, largest), 20 * 1024);
  shape_t shape = staged(kernel, count, item_bytes, GANTRY_KNOB(s_threads, block_threads(item_bytes)),
                         GANTRY_KNOB(s_tile, tile_bytes));
  shape.cover(count, kernel.max_blocks());
  return shape;
}

/// How far ahead a scan prefetches: far enough to hide memory's latency, near enough to stay in L2.
inline int scan_prefetch_bytes(const cudaDeviceProp& props) { return GANTRY_KNOB(s_ahead, props.l2CacheSize / 16); }

}  // namespace gantry::detail::tuning
