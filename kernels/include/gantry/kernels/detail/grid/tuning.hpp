#pragma once

// How large the tile engine's tiles are, and which launches may start early.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

#include <gantry/context/device_info.hpp>
#include <gantry/kernels/detail/core/tuned.hpp>
#include <gantry/kernels/detail/grid/shape.hpp>
#include <gantry/kernels/detail/warp/tuning.hpp>

namespace gantry::detail::tuning {

struct launch_t {
  /// A grid that starts early holds its SMs until its predecessor ends, however long that takes. So it has at
  /// most this many blocks, and is on at most this percentage of the SMs.
  int early_blocks = 32;
  int early_percent = 25;
  /// After one of Gantry's kernels, which never trigger it, a grid holds nothing. But a long one would then
  /// leave other streams no gap to start in, and gains nothing itself.
  int waves_after_own = 2;
};

inline int early_blocks(const limits_t& limits) {
  return std::min(ceil_div(limits.sms * tuned<launch_t>.early_percent, 100), tuned<launch_t>.early_blocks);
}

/// Whether to ask for a programmatic dependent launch.
inline bool starts_early(const kernel_t& kernel, const shape_t& shape, cudaStream_t stream,
                         bool follows_own) {
  return shape.blocks <= early_blocks(kernel.limits()) ||
         ((follows_own || follows_listed_kernel(stream)) &&
          shape.blocks <= tuned<launch_t>.waves_after_own * shape.resident_blocks(kernel));
}

/// What is asked of a tile: one `warp_tile_t` of each staged array for each warp.
struct staging_t {
  int item_bytes;  ///< Of one item from each array.
  int pack_items;
  int arrays;
  int most_run = std::numeric_limits<int>::max();
  int blank_bytes = 0;       ///< Those of `item_bytes` that are only room.
  bool from_memory = false;  ///< Whether items are only loaded, so that a longer run takes little longer.

  int threads() const { return block_threads(item_bytes); }
  int read_bytes() const { return item_bytes - blank_bytes; }
  int pack_bytes() const { return pack_items * item_bytes; }
};

template <class... Items>
constexpr staging_t staging(int most_run = std::numeric_limits<int>::max()) {
  constexpr int item_bytes = (sizeof(Items) + ...);
  constexpr int pack_items = std::max({run_pack_items(sizeof(Items))...});  // Each is a power of two.
  // Beside a wide item, a pack of narrow ones may not fit. Runs of one item need none.
  constexpr bool fits = pack_items * item_bytes <= 1024;
  return {.item_bytes = item_bytes,
          .pack_items = fits ? pack_items : 1,
          .arrays = sizeof...(Items),
          .most_run = fits ? most_run : 1};
}

/// A tile of up to `tile_bytes` that is no larger than `count` needs.
inline shape_t staged(const kernel_t& kernel, std::int64_t count, const staging_t& staging,
                      std::size_t tile_bytes) {
  const std::size_t pack_bytes = staging.pack_bytes();
  const int thread_slack = staging.arrays * tile_slack / 32;
  shape_t shape{.threads = fit_threads(kernel, staging.threads(), pack_bytes + thread_slack)};
  const std::size_t slack = shape.threads * thread_slack;
  const auto room = static_cast<int>(std::min(tile_bytes, kernel.max_shared_bytes() - slack) /
                                     (pack_bytes * shape.threads));
  const int most_packs = std::max(std::min(room, staging.most_run / staging.pack_items) - 1, 0) | 1;
  const std::int64_t needed_packs = (count - 1) / (shape.threads * staging.pack_items) + 1;
  shape.run = staging.pack_items * static_cast<int>(std::min<std::int64_t>(needed_packs | 1, most_packs));
  shape.shared_bytes = static_cast<std::size_t>(shape.tile_items()) * staging.item_bytes + slack;
  return shape;
}

/// For kernels whose warps each work through a long stretch, `packs` to a lane at a time.
inline shape_t streamed(const kernel_t& kernel, std::int64_t count, const staging_t& staging, int packs) {
  return staged(kernel, count, staging,
                std::min(packs * staging.pack_bytes() * block_threads(staging.item_bytes), 64 * 1024));
}

struct look_back_t {
  int lone_tile_bytes = 28 * 1024;   ///< Up to this, one block is quicker than several that must meet.
  int early_tile_bytes = 32 * 1024;  ///< Tiles grow up to this to make a grid that may start early.
  int tiles_per_sm = 4;
  int fewest_per_sm = 2;
  int long_run_packs = 11;  ///< What a warp does once for each of several arrays is spread over this many.
  int l2_sizes_in_long_input = 4;  ///< From here on, the start and the end of the kernel hardly count.
  int prefetched_l2_share = 32;    ///< And twice as far ahead in a long input.
  int pace_percent = 110;          ///< Of the time that memory needs for the tiles before.

  /// Narrow items take more time than their bytes say.
  __host__ __device__ constexpr int lone_items(int item_bytes) const {
    return lone_tile_bytes / (item_bytes > 2 ? item_bytes : 2);
  }
  int early_items(int item_bytes) const { return early_tile_bytes / std::max(item_bytes, 4); }
};

inline bool fits_l2(const limits_t& limits, std::int64_t count, int item_bytes) {
  return count <= static_cast<std::int64_t>(limits.l2_bytes / item_bytes);
}

inline bool is_long(const limits_t& limits, std::int64_t count, int item_bytes) {
  return count >
         static_cast<std::int64_t>(tuned<look_back_t>.l2_sizes_in_long_input * limits.l2_bytes / item_bytes);
}

/// Large tiles spread the cost of looking back, and four to an SM keep its memory busy meanwhile; wide packs
/// need three, and wide items two, for runs of a useful length. A smaller input gets the smallest tiles that
/// do the first of these that they can: cover it in one block, start early, look back directly, take one
/// wave, or take two. Over a few more, slightly smaller ones bring loads and stores to overlap sooner.
inline shape_t look_back(const kernel_t& kernel, std::int64_t count, const staging_t& staging) {
  const look_back_t& tuning = tuned<look_back_t>;
  const limits_t& limits = kernel.limits();
  const auto room_for = [&](int per_sm) {
    return std::max<std::int64_t>(static_cast<std::int64_t>(limits.shared_per_sm) / per_sm - 4608,
                                  tuning.lone_tile_bytes);
  };
  const auto plan = [&](int tiles, std::int64_t room) {
    shape_t shape = staged(kernel, ceil_div(count, tiles), staging, room);
    shape.cover(kernel, count);
    return shape;
  };
  const int item_bytes = staging.item_bytes;
  int per_sm = std::max(
      tuning.tiles_per_sm - static_cast<int>(staging.pack_bytes() > 32) - static_cast<int>(item_bytes > 32),
      1);
  if (count <= tuning.lone_items(item_bytes)) return plan(1, room_for(per_sm));
  if (staging.from_memory && count < std::int64_t{early_blocks(limits)} * tuning.early_items(item_bytes))
    return plan(early_blocks(limits), room_for(per_sm));

  // Items that are computed need all the threads that an SM can hold.
  const int fewest = staging.from_memory ? std::min(tuning.fewest_per_sm, per_sm) : per_sm;
  const int direct = staging.threads();
  const int fewer = std::max(per_sm - 1, fewest);
  for (const auto& [tiles, sharing] :
       {std::pair{direct, std::clamp(ceil_div(direct, limits.sms), fewest, per_sm)},
        {limits.sms * per_sm, per_sm},
        {limits.sms * fewer, fewer},
        {2 * limits.sms * per_sm, per_sm}}) {
    if (const shape_t shape = plan(tiles, room_for(sharing)); shape.tiles <= tiles) return shape;
  }
  if (!is_long(limits, count, item_bytes)) return plan(1, room_for(per_sm) * 7 / 8);
  const int long_run_bytes = tuning.long_run_packs * staging.pack_bytes() * staging.threads();
  while (staging.arrays > 1 && per_sm > fewest && room_for(per_sm) < long_run_bytes) --per_sm;
  return plan(1, room_for(per_sm));
}

/// How far ahead tiles are prefetched: far enough to hide memory's latency, near enough to stay in L2.
inline int prefetch_items(const limits_t& limits, std::int64_t count, int item_bytes) {
  const int share = tuned<look_back_t>.prefetched_l2_share / (is_long(limits, count, item_bytes) ? 2 : 1);
  return static_cast<int>(limits.l2_bytes / share / item_bytes);
}

/// The SM's cycles for each item before it that a tile of the first wave holds back. Tiles that all load at
/// once all arrive late, and then leave memory idle while they fold. Paced, they overlap as later waves do.
inline float pace(const device_t& device, const limits_t& limits, std::int64_t count, int item_bytes) {
  if (fits_l2(limits, count, 2 * item_bytes) || device.peak_bandwidth <= 0) return 0;
  return static_cast<float>(device.core_clock / device.peak_bandwidth * item_bytes *
                            tuned<look_back_t>.pace_percent / 100);
}

}  // namespace gantry::detail::tuning
