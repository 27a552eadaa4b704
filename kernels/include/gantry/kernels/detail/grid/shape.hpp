#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>

#include <gantry/context/detail/kernel.hpp>
#include <gantry/context/detail/refuse.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/values.cuh>

namespace gantry::detail {

/// How a launch covers its items.
struct shape_t {
  int threads = 0;
  int run = 0;  ///< Items for each thread in each tile.
  std::int64_t tiles = 0;
  int blocks = 0;
  std::size_t shared_bytes = 0;

  int tile_items() const { return threads * run; }
  int resident_blocks(const kernel_t& kernel) const { return kernel.resident_blocks(threads, shared_bytes); }

  /// Sets `tiles` and `blocks` once the rest is known. An empty input has one block.
  void cover(const kernel_t& kernel, std::int64_t count, std::int64_t most_blocks = INT32_MAX) {
    tiles = ceil_div(count, tile_items());
    blocks = static_cast<int>(
        std::clamp<std::int64_t>(std::min(tiles, most_blocks), 1, kernel.max_blocks(threads, shared_bytes)));
  }

  /// A count on the device may be far below its bound, and idle blocks take time to start. So it gets one
  /// wave, whose blocks take as many tiles as there are.
  void fit_to(const kernel_t& kernel, const count_t& count) {
    if (count.place() != nullptr) blocks = std::min(blocks, resident_blocks(kernel));
  }

  /// Covers `count` with one wave of blocks, or with up to `most_waves` of at least `tiles_each` tiles to a
  /// block, which evens out their ends.
  void cover_in_waves(const kernel_t& kernel, std::int64_t count, int tiles_each, int most_waves) {
    const std::int64_t wave = resident_blocks(kernel);
    cover(kernel, count,
          wave * std::clamp<std::int64_t>(count / (wave * tile_items() * tiles_each), 1, most_waves));
  }
};

/// Whole warps, no more than `wanted`, whose `thread_bytes` of shared memory fit.
inline int fit_threads(const kernel_t& kernel, int wanted, std::size_t thread_bytes = 0) {
  std::size_t threads = std::min(wanted, kernel.max_threads());
  if (thread_bytes > 0) threads = std::min(threads, kernel.max_shared_bytes() / thread_bytes);
  if (threads < 32) {
    refuse("this primitive needs blocks of 32 threads with " + std::to_string(32 * thread_bytes),
           " bytes of shared memory, which is more than the context allows");
  }
  return static_cast<int>(threads / 32 * 32);
}

}  // namespace gantry::detail
