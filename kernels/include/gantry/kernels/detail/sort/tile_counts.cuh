#pragma once

// The counts of a radix pass over few tiles. Each block sums them for itself, which saves the launch of a
// scan.

#include <cstdint>

#include <gantry/kernels/detail/sort/staging.cuh>

namespace gantry::detail {

/// How many rows of each digit each tile has. A tile's counts lie together, in vectors, and neighbouring
/// vectors have neighbouring digits.
struct tile_counts_t {
  static constexpr int vector_counts = vector_bytes / sizeof(std::uint16_t);

  std::uint16_t* counts;
  int digits;  ///< A power of two, from one vector to twice a block's threads.

  GANTRY_DEVICE int vectors() const { return digits / vector_counts; }

  GANTRY_DEVICE std::uint16_t& at(int tile, int digit) const {
    return counts[tile * digits + (digit & (vectors() - 1)) * vector_counts +
                  (digit >> (__ffs(vectors()) - 1))];
  }
};

/// Leaves in shared memory, at `starts_at`, a 64-bit word for each digit: where the tile's rows of it go. It
/// returns the most rows of a digit that this thread saw. The whole block calls it. Inlined, it would hold
/// registers for the whole of a kernel that has none to spare.
inline __device__ __noinline__ int sum_counts(tile_counts_t table, int tile, int tiles, int starts_at) {
  // Until the end, a word's halves are the digit's rows in earlier tiles, and in all.
  auto* const sums = shared_at<uint2>(starts_at);
  const int first = 2 * threadIdx.x;
  const bool has_digits = first < table.digits;
  const int fullest = has_digits ? max(table.at(tile, first), table.at(tile, first + 1)) : 0;
  if (has_digits) sums[first] = sums[first + 1] = {};

  const int vectors = table.vectors();
  uint2 own[tile_counts_t::vector_counts]{};
#pragma unroll 9
  for (int at = threadIdx.x; at < tiles * vectors; at += blockDim.x) {
    const uint4 loaded = reinterpret_cast<const uint4*>(table.counts)[at];
    const std::uint32_t words[]{loaded.x, loaded.y, loaded.z, loaded.w};
    const std::uint32_t is_earlier = at < tile * vectors ? 1 : 0;
#pragma unroll
    for (int i = 0; i < tile_counts_t::vector_counts; ++i) {
      own[i].x = __dp2a_lo(words[i / 2], is_earlier << i % 2 * 8, own[i].x);
      own[i].y = __dp2a_lo(words[i / 2], 1U << i % 2 * 8, own[i].y);
    }
  }
  __syncthreads();
  if (static_cast<int>(threadIdx.x) < tiles * vectors) {
#pragma unroll
    for (int i = 0; i < tile_counts_t::vector_counts; ++i) {
      uint2& sum = sums[(threadIdx.x & (vectors - 1)) + i * vectors];
      atomicAdd(&sum.x, own[i].x);
      atomicAdd(&sum.y, own[i].y);
    }
  }
  __syncthreads();
  const uint2 low = has_digits ? sums[first] : uint2{};
  const uint2 high = has_digits ? sums[first + 1] : uint2{};
  const std::uint32_t start = block_sum(low.y + high.y).before;
  if (has_digits) {
    sums[first] = {start + low.x, 0};
    sums[first + 1] = {start + low.y + high.x, 0};
  }
  return fullest;
}

}  // namespace gantry::detail
