#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <gantry/kernels/detail/grid/tuning.hpp>

namespace gantry::detail::tuning {

/// Values up to this size are staged with their keys, and wider ones gathered from memory.
inline constexpr int staged_value_bytes = 16;

/// The spare bytes of each staged array, in whole sectors. They hold one item more, and let each input lie in
/// a sector as it does in memory.
__host__ __device__ constexpr int merge_spare(int item_bytes) { return 128 + (item_bytes + 31) / 32 * 32; }

/// The items that a lane gathers at a time.
__host__ __device__ constexpr int merge_depth(int item_bytes) {
  if (item_bytes <= 8) return 4;
  return item_bytes <= 32 ? 2 : 1;
}

struct merge_t {
  int tiles_per_sm = 5;
  int long_tiles_per_sm = 3;  ///< In a long input, where fewer tiles mean fewer searches for their ends.
  int longest_run = 63;
  /// Up to this many waves, a block finds its own tile sooner than another launch would.
  int waves_in_one_launch = 8;
};

/// A tile holds its keys, any values that are staged, and a 16-bit place for each. Runs are odd, which keeps
/// lanes on different banks, and no longer than it takes to give each SM its tiles.
inline shape_t merge_tiles(const kernel_t& kernel, std::int64_t count, int key_bytes, int value_bytes) {
  constexpr int block_overhead = 1280;  // The shared memory that the driver and the kernel take besides.
  const merge_t& tuning = tuned<merge_t>;
  const limits_t& limits = kernel.limits();
  const int item_bytes = key_bytes + value_bytes + 2;
  const int spare = merge_spare(key_bytes) + (value_bytes > 0 ? merge_spare(value_bytes) : 0);
  const int per_sm = is_long(limits, count, item_bytes) ? tuning.long_tiles_per_sm : tuning.tiles_per_sm;
  shape_t shape{.threads = fit_threads(kernel, block_threads(key_bytes), item_bytes + ceil_div(spare, 32))};
  const auto room =
      static_cast<std::int64_t>(std::min(limits.shared_per_sm / per_sm, kernel.max_shared_bytes()));
  const std::int64_t fitting = (room - spare - block_overhead) / (shape.threads * item_bytes);
  const std::int64_t needed = count / (std::int64_t{limits.sms} * per_sm * shape.threads) + 3;
  shape.run =
      static_cast<int>(std::clamp<std::int64_t>(std::min(fitting, needed), 1, tuning.longest_run) - 1) | 1;
  shape.shared_bytes = static_cast<std::size_t>(shape.tile_items()) * item_bytes + spare;
  shape.cover(kernel, count);
  return shape;
}

}  // namespace gantry::detail::tuning
