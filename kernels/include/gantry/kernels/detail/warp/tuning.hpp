#pragma once

// What is fixed when a warp's loads and tiles are compiled. Each rule follows from an item's size.

#include <algorithm>
#include <bit>
#include <numeric>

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

/// Rows of 32 items that a warp gathers from its tile before it writes them, so that their reads overlap.
__host__ __device__ constexpr int rows_in_flight(int item_bytes) { return item_bytes <= 16 ? 4 : 1; }

/// The spare bytes of each warp's tile, which let it lie in a cache line as its input does.
inline constexpr int tile_slack = 128;

}  // namespace gantry::detail::tuning
