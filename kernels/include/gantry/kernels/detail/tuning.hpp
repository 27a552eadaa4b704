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

#include <gantry/context/detail/kernel.hpp>
#include <gantry/kernels/detail/values.cuh>

namespace gantry::detail::tuning {

/// 64 bytes in flight for each thread cover the latency of memory.
constexpr int loads_in_flight(int load_bytes) {
  return static_cast<int>(std::bit_floor<unsigned>(std::clamp(64 / load_bytes, 1, 16)));
}

/// A transform has stores in flight too, so half of that serves vectors and wide items that go straight out.
constexpr int transform_depth(bool packs, bool staged, int item_bytes) {
  if (packs) return 2;
  return loads_in_flight(item_bytes * (item_bytes >= 8 && !staged ? 2 : 1));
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
    tiles = ceil_div(count, tile_items());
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

/// The spare bytes of each warp's tile, which let it lie in a cache line as its source does.
inline constexpr int tile_slack = 128;

/// The threads of a transform's block where items move in packs, and where they move one by one.
inline constexpr int transform_threads = 256;
inline constexpr int for_each_threads = 128;

struct mapping_t {
  int pack_items;
  int depth;
  bool packs;
  int staged_bytes;  ///< Of each item that leaves through shared memory, or 0.
};

/// Few packs for each thread keep the accesses of the whole card close together, which DRAM likes. An input
/// too small to fill the card gets one pack for each thread, in case its operator is costly. The caller
/// covers the count.
inline shape_t transform(const kernel_t& kernel, std::int64_t count, const mapping_t& mapping) {
  const int thread_bytes =
      mapping.staged_bytes > 0 ? mapping.depth * mapping.staged_bytes + tile_slack / 32 : 0;
  shape_t shape{.threads =
                    fit_threads(kernel, mapping.packs ? transform_threads : for_each_threads, thread_bytes)};
  shape.shared_bytes = static_cast<std::size_t>(shape.threads) * thread_bytes;
  const std::int64_t resident =
      std::int64_t{kernel.resident_blocks(shape.threads, shape.shared_bytes)} * shape.threads;
  shape.run = mapping.pack_items *
              (count / mapping.pack_items >= resident / (mapping.packs ? 4 : 1) ? mapping.depth : 1);
  return shape;
}

inline shape_t for_each(const kernel_t& kernel, std::int64_t count) {
  shape_t shape = transform(kernel, count, {.pack_items = 1, .depth = 4, .packs = false, .staged_bytes = 0});
  shape.cover(count, kernel.max_blocks());
  return shape;
}

/// What is asked of a tile of `warp_tile_t`s.
struct staging_t {
  int item_bytes;
  int most_run = std::numeric_limits<int>::max();
};

/// A tile of up to `tile_bytes` that is no larger than `count` needs.
inline shape_t staged(const kernel_t& kernel, std::int64_t count, const staging_t& staging,
                      std::size_t tile_bytes) {
  const int pack_items = run_pack_items(staging.item_bytes);
  const std::size_t pack_bytes = static_cast<std::size_t>(pack_items) * staging.item_bytes;
  shape_t shape{.threads =
                    fit_threads(kernel, block_threads(staging.item_bytes), pack_bytes + tile_slack / 32)};
  const std::size_t slack = shape.threads / 32 * tile_slack;
  const auto room = static_cast<int>(std::min(tile_bytes, kernel.max_shared_bytes() - slack) /
                                     (pack_bytes * shape.threads));
  const int most_packs = std::max(std::min(room, staging.most_run / pack_items) - 1, 0) | 1;
  const std::int64_t needed_packs = (count - 1) / (shape.threads * pack_items) + 1;
  shape.run = pack_items * static_cast<int>(std::min<std::int64_t>(needed_packs | 1, most_packs));
  shape.shared_bytes = static_cast<std::size_t>(shape.tile_items()) * staging.item_bytes + slack;
  return shape;
}

inline constexpr int unordered_reduce_threads = 512;

/// Covers `work` with one wave of blocks, or with up to four of at least `tiles_each` tiles to a block, which
/// evens out their ends.
inline void cover_in_waves(shape_t& shape, const kernel_t& kernel, std::int64_t work, int tiles_each) {
  const std::int64_t resident = kernel.resident_blocks(shape.threads, shape.shared_bytes);
  const std::int64_t waves =
      std::clamp<std::int64_t>(work / (resident * shape.tile_items() * tiles_each), 1, 4);
  shape.cover(work, std::min<std::int64_t>(resident * waves, kernel.max_blocks()));
}

/// One block is quickest for as much as it reads in the time that blocks take to meet.
constexpr bool suits_one_block(std::int64_t count, int item_bytes) {
  return count <= 64 * 1024 / std::max(item_bytes, 4);
}

inline shape_t reduce(shape_t shape, const kernel_t& kernel, std::int64_t count, int item_bytes) {
  if (suits_one_block(count, item_bytes)) {
    shape.cover(count, 1);
  } else {
    cover_in_waves(shape, kernel, count, 24);
  }
  return shape;
}

/// An input that needs several blocks is spread over the 32 that one warp can gather before they grow.
inline shape_t unordered_reduce(const kernel_t& kernel, std::int64_t count, int item_bytes, int run) {
  const std::int64_t share = count / run / (suits_one_block(count, item_bytes) ? 1 : 32);
  const auto wanted = static_cast<int>(std::min<std::int64_t>(share + 32, unordered_reduce_threads));
  return reduce({.threads = fit_threads(kernel, wanted), .run = run}, kernel, count, item_bytes);
}

/// For kernels whose warps each work through a long stretch, `packs` to a lane at a time.
inline shape_t streamed(const kernel_t& kernel, std::int64_t count, const staging_t& staging, int packs) {
  const std::size_t run_bytes = packs * run_pack_items(staging.item_bytes) * staging.item_bytes;
  return staged(kernel, count, staging,
                std::min<std::size_t>(run_bytes * block_threads(staging.item_bytes), 64 * 1024));
}

/// A warp waits for each of its tiles in turn, so its share of one wave is cut into as few as fit, all equal.
inline shape_t ordered_reduce(const kernel_t& kernel, std::int64_t count, int item_bytes) {
  constexpr int most_packs = 9;
  const shape_t largest = streamed(kernel, count, {item_bytes}, most_packs);
  if (suits_one_block(count, item_bytes)) return reduce(largest, kernel, count, item_bytes);
  const std::int64_t threads =
      std::int64_t{kernel.resident_blocks(largest.threads, largest.shared_bytes)} * largest.threads;
  const std::int64_t share = ceil_div(count, threads);
  const std::int64_t run = ceil_div(share, ceil_div(share, largest.run));
  return reduce(streamed(kernel, run * largest.threads, {item_bytes}, most_packs), kernel, count, item_bytes);
}

/// One wave, since each block both searches for its stretch and looks back. Registers limit the warps here,
/// which leaves room for longer runs, unless they are staged through registers too. A small input gets
/// shorter ones, and so more warps.
inline shape_t segmented_reduce(const kernel_t& kernel, const cudaDeviceProp& props, std::int64_t work,
                                const staging_t& staging, bool from_pointer) {
  shape_t shape =
      streamed(kernel, 8 * work / std::max(props.multiProcessorCount, 1), staging, from_pointer ? 7 : 5);
  shape.cover(work, kernel.resident_blocks(shape.threads, shape.shared_bytes));
  return shape;
}

/// Items and ends differ in cost, so short stretches in several waves are the most even.
inline shape_t load_balance(const kernel_t& kernel, std::int64_t work) {
  shape_t shape = streamed(kernel, work, {sizeof(int)}, 7);
  cover_in_waves(shape, kernel, work, 4);
  return shape;
}

/// Whether an input is so large that the start and the end of its kernel hardly count.
inline bool is_long(const cudaDeviceProp& props, std::int64_t count, int item_bytes) {
  return count > std::int64_t{4} * props.l2CacheSize / item_bytes;
}

/// Large tiles spread the cost of looking back, and four to an SM keep its memory busy meanwhile; wide packs
/// need three, and wide items two, for runs of a useful length. A smaller input gets the smallest tiles that
/// look back directly, or else that take one wave or two. Over a few more, slightly smaller ones bring loads
/// and stores to overlap sooner.
inline shape_t look_back(const kernel_t& kernel, const cudaDeviceProp& props, std::int64_t count,
                         const staging_t& staging) {
  constexpr std::int64_t lone_tile_bytes = 20 * 1024;
  const int item_bytes = staging.item_bytes;
  const int threads = block_threads(item_bytes);
  const int pack_bytes = run_pack_items(item_bytes) * item_bytes;
  const int per_sm = 4 - static_cast<int>(pack_bytes > 32) - static_cast<int>(item_bytes > 32);
  const std::int64_t largest =
      std::max(static_cast<std::int64_t>(props.sharedMemPerMultiprocessor) / per_sm - 4608, lone_tile_bytes);
  const std::int64_t tile_bytes = [&] {
    if (count <= lone_tile_bytes / item_bytes) return lone_tile_bytes;
    // `staged` rounds down to an odd number of packs.
    const int rounding = 2 * threads * pack_bytes;
    const int wave = std::max(props.multiProcessorCount, 1) * per_sm;
    for (const int tiles : {threads, wave, 2 * wave}) {
      if (count / tiles < largest / item_bytes)
        return std::min(count / tiles * item_bytes + rounding, largest);
    }
    return is_long(props, count, item_bytes) ? largest : largest * 7 / 8;
  }();
  shape_t shape = staged(kernel, count, staging, tile_bytes);
  shape.cover(count, kernel.max_blocks());
  return shape;
}

/// Whether tiles look back directly, and reading them again from L2 costs less than clearing and tickets do.
inline bool worth_rereading(const cudaDeviceProp& props, const shape_t& shape) {
  return shape.tiles <= shape.threads &&
         shape.tiles * static_cast<std::int64_t>(shape.shared_bytes) <= props.l2CacheSize / 6;
}

/// How far ahead tiles are prefetched: far enough to hide memory's latency, near enough to stay in L2.
inline int prefetch_items(const cudaDeviceProp& props, std::int64_t count, int item_bytes) {
  return props.l2CacheSize / (is_long(props, count, item_bytes) ? 16 : 32) / item_bytes;
}

}  // namespace gantry::detail::tuning
