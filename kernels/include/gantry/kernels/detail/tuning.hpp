#pragma once

// Every tuning rule. Each follows from an item's size and the properties that the context reports.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <string>

#include <gantry/context/kernel.hpp>

#ifndef GANTRY_KNOB
#define GANTRY_KNOB(name, value) (value)
#endif

namespace gantry::detail::tuning {

/// 64 bytes in flight for each thread cover the latency of memory.
constexpr int loads_in_flight(int load_bytes) {
  return static_cast<int>(std::bit_floor<unsigned>(std::clamp(64 / load_bytes, 1, 16)));
}

/// The fewest items that fill whole 16-byte vectors, if they fit in a few registers.
constexpr int run_pack_items(int item_bytes) {
  const int bytes = std::lcm(item_bytes, 16);
  return bytes <= 48 ? bytes / item_bytes : 1;
}

/// The most threads in a block whose threads each hold an item.
__host__ __device__ constexpr int block_threads(int item_bytes) {
  if (item_bytes <= 16) return 256;
  return item_bytes <= 128 ? 128 : 64;
}

/// Loads in flight while a run is staged through registers: a run of five packs takes one trip to memory.
__host__ __device__ constexpr int staging_depth(int item_bytes, int load_items) {
  const int depth = 80 / (item_bytes * load_items);
  return depth > 20 ? 20 : depth + static_cast<int>(depth == 0);
}

/// How a launch covers its items.
struct shape_t {
  int threads = 0;
  int run = 0;  ///< Items for each thread in each tile.
  std::int64_t tiles = 0;
  int blocks = 0;
  std::size_t shared_bytes = 0;

  int tile_items() const { return threads * run; }
  launch_plan_t plan() const {
    return {.grid = dim3(blocks), .block = dim3(threads), .shared_bytes = shared_bytes};
  }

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

inline constexpr int transform_threads = 128;

/// An input too small to fill the card gets one pack for each thread, in case its operator is costly.
inline shape_t transform(const kernel_t& kernel, std::int64_t count, int pack_items, int depth) {
  shape_t shape{.threads = fit_threads(kernel, transform_threads)};
  const std::int64_t resident = std::int64_t{kernel.resident_blocks(shape.threads, 0)} * shape.threads;
  shape.run = pack_items * GANTRY_KNOB(t_depth, count / pack_items >= resident ? depth : 1);
  shape.cover(count, kernel.max_blocks());
  return shape;
}

/// What is asked of a tile of `warp_tile_t`s.
struct staging_t {
  int item_bytes;
  int most_run = std::numeric_limits<int>::max();
  /// The kernel's bound, or fewer where more warps would not hide more latency.
  int threads = block_threads(item_bytes);
};

/// A tile of up to `tile_bytes` that is no larger than `count` needs.
inline shape_t staged(const kernel_t& kernel, std::int64_t count, const staging_t& staging,
                      std::size_t tile_bytes) {
  const int pack_items = run_pack_items(staging.item_bytes);
  const std::size_t pack_bytes = static_cast<std::size_t>(pack_items) * staging.item_bytes;
  shape_t shape{.threads = fit_threads(kernel, staging.threads, pack_bytes)};
  const auto room =
      static_cast<int>(std::min(tile_bytes, kernel.max_shared_bytes()) / (pack_bytes * shape.threads));
  const int most_packs = std::max(std::min(room, staging.most_run / pack_items) - 1, 0) | 1;
  const std::int64_t needed_packs = (count - 1) / (shape.threads * pack_items) + 1;
  shape.run = pack_items * static_cast<int>(std::min<std::int64_t>(needed_packs | 1, most_packs));
  shape.shared_bytes = static_cast<std::size_t>(shape.tile_items()) * staging.item_bytes;
  return shape;
}

inline constexpr int unordered_reduce_threads = 512;

/// One block is quickest for as much as it reads in the time that blocks take to meet. Beyond that, blocks
/// fill the card, in up to four waves that even out their ends.
inline void cover_for_reduce(shape_t& shape, const kernel_t& kernel, std::int64_t count, int item_bytes) {
  if (count <= 64 * 1024 / std::max(item_bytes, 4)) return shape.cover(count, 1);
  const std::int64_t resident = kernel.resident_blocks(shape.threads, shape.shared_bytes);
  const std::int64_t waves =
      GANTRY_KNOB(r_waves, std::clamp<std::int64_t>(count / shape.tile_items() / resident / 24, 1, 4));
  shape.cover(count, std::min<std::int64_t>(resident * waves, kernel.max_blocks()));
}

inline shape_t unordered_reduce(const kernel_t& kernel, std::int64_t count, int item_bytes, int run) {
  shape_t shape{.threads = fit_threads(kernel, unordered_reduce_threads), .run = run};
  cover_for_reduce(shape, kernel, count, item_bytes);
  return shape;
}

/// For kernels whose warps each work through a long stretch: five packs to a run leave room for all the
/// warps that an SM can hold.
inline shape_t streamed(const kernel_t& kernel, std::int64_t count, const staging_t& staging) {
  const std::size_t run_bytes =
      GANTRY_KNOB(o_tile, 5) * run_pack_items(staging.item_bytes) * staging.item_bytes;
  return staged(kernel, count, staging, std::min<std::size_t>(run_bytes * staging.threads, 64 * 1024));
}

inline shape_t ordered_reduce(const kernel_t& kernel, std::int64_t count, int item_bytes) {
  shape_t shape = streamed(kernel, count, {item_bytes});
  cover_for_reduce(shape, kernel, count, item_bytes);
  return shape;
}

/// For kernels whose warps each search for their stretch of `work`: one wave, so each searches once.
inline void cover_for_search(shape_t& shape, const kernel_t& kernel, std::int64_t work) {
  const int resident = kernel.resident_blocks(shape.threads, shape.shared_bytes);
  shape.cover(work, std::min<std::int64_t>(resident * GANTRY_KNOB(r_waves, 1), kernel.max_blocks()));
}

/// Large tiles spread the cost of looking back, and four to an SM keep its memory busy meanwhile; wide items
/// need two, for runs of a useful length. A smaller input is shared out so that it takes one wave.
inline shape_t look_back(const kernel_t& kernel, const cudaDeviceProp& props, std::int64_t count,
                         staging_t staging) {
  const int per_sm = staging.item_bytes <= 32 ? 4 : 2;
  const std::int64_t largest = static_cast<std::int64_t>(props.sharedMemPerMultiprocessor) / per_sm - 3072;
  const std::int64_t share =
      std::min(count / (std::max(props.multiProcessorCount, 1) * per_sm), largest) * staging.item_bytes;
  const std::int64_t tile_bytes = std::max<std::int64_t>(std::min(share + 8192, largest), 20 * 1024);
  staging.threads = GANTRY_KNOB(s_threads, staging.threads);
  shape_t shape = staged(kernel, count, staging, GANTRY_KNOB(s_tile, tile_bytes));
  shape.cover(count, kernel.max_blocks());
  return shape;
}

/// How far ahead tiles are prefetched: far enough to hide memory's latency, near enough to stay in L2.
inline int prefetch_bytes(const cudaDeviceProp& props) {
  return GANTRY_KNOB(s_ahead, props.l2CacheSize / 16);
}

}  // namespace gantry::detail::tuning
