#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <gantry/kernels/detail/grid/tuning.hpp>

namespace gantry::detail::tuning {

/// A lane searches this many needles in step, so that their loads overlap.
constexpr int needles_in_step(int needle_bytes) { return needle_bytes <= 16 ? 4 : 1; }

/// All the warps of an SM share one copy of a tree's top.
inline constexpr int tree_search_threads = 1024;
inline constexpr int search_threads = 256;
/// DRAM delivers no less at a time.
inline constexpr int node_bytes = 64;

struct search_t {
  /// With fewer needles, the launch that builds a tree costs more than it saves.
  std::int64_t tree_needles = 160'000;
  std::int64_t tree_needles_in_l1 = 640'000;  ///< The same, among keys of up to `l1_bytes`.
  std::int64_t l1_bytes = 128 * 1024;
  int most_keys_per_needle = 32;  ///< With more, so does reading them.
  std::int64_t fewest_tree_keys = 256;
  std::size_t top_bytes = 64 * 1024;
  int top_bytes_per_needle = 16;              ///< Each SM copies the top, for its own share of the needles.
  std::size_t whole_tree_bytes = 128 * 1024;  ///< A larger top pays only if it holds all the keys.
  int copied_levels = 9;
  std::int64_t copying_needles = 32'768;  ///< An SM with fewer does not earn back the time to copy them.
};

/// The most levels of the binary tree in shared memory, or 0 where no tree should be built.
inline int tree_top_levels(const kernel_t& kernel, const count_t& needles, const count_t& keys,
                           int key_bytes) {
  const search_t& tuning = tuned<search_t>;
  const bool in_l1 = keys.bound() <= tuning.l1_bytes / key_bytes;
  if (needles.bound() < (in_l1 ? tuning.tree_needles_in_l1 : tuning.tree_needles) ||
      keys.bound() < tuning.fewest_tree_keys)
    return 0;
  if (keys.place() == nullptr && keys.bound() / tuning.most_keys_per_needle > needles.bound()) return 0;
  const auto whole_levels = static_cast<int>(std::bit_width<std::uint64_t>(keys.bound()));
  if (std::min(tuning.whole_tree_bytes, kernel.max_shared_bytes()) / key_bytes >> whole_levels > 0)
    return whole_levels;
  const std::size_t worth = needles.bound() / kernel.limits().sms * tuning.top_bytes_per_needle;
  const std::size_t fitting =
      std::min({std::max<std::size_t>(worth, 1024), tuning.top_bytes, kernel.max_shared_bytes()}) / key_bytes;
  const std::uint64_t leaves = keys.bound() / (node_bytes / key_bytes);
  return static_cast<int>(std::min<std::uint64_t>(std::bit_width(fitting / 2), std::bit_width(leaves)));
}

/// Reads of the top are bound by bank conflicts, which copies of its first levels avoid.
inline int tree_copied_levels(const kernel_t& kernel, std::int64_t needles, std::size_t top_bytes,
                              std::size_t entry_bytes) {
  const search_t& tuning = tuned<search_t>;
  const bool pays =
      needles / std::min(kernel.limits().sms, kernel.limits().max_blocks) >= tuning.copying_needles;
  const bool fits = top_bytes + (entry_bytes << tuning.copied_levels) <= kernel.max_shared_bytes();
  return pays && fits ? tuning.copied_levels : 0;
}

/// One wave, since each warp works through one stretch of the needles. Few needles get small blocks, which
/// reach more SMs.
inline shape_t search(const kernel_t& kernel, std::int64_t needles, int run, std::size_t top_bytes) {
  const bool few = needles < std::int64_t{kernel.limits().sms} * search_threads * run;
  const int plain_threads = few ? search_threads / 4 : search_threads;
  const int tree_threads =
      clamp_to(ceil_div(needles, kernel.limits().sms * run * 32) * 32, tree_search_threads);
  shape_t shape{.threads = fit_threads(kernel, top_bytes > 0 ? tree_threads : plain_threads),
                .run = run,
                .shared_bytes = top_bytes};
  shape.cover(kernel, needles, shape.resident_blocks(kernel));
  return shape;
}

/// For a kernel whose warps share out `work`, and each want at least `grain` of it and `warp_bytes` of shared
/// memory.
inline shape_t one_wave(const kernel_t& kernel, std::int64_t work, int grain, std::size_t warp_bytes = 0) {
  shape_t shape{.threads = fit_threads(kernel, search_threads, ceil_div(warp_bytes, 32)), .run = grain / 32};
  shape.shared_bytes = shape.threads / 32 * warp_bytes;
  shape.cover(kernel, work, shape.resident_blocks(kernel));
  return shape;
}

/// A small tree is built sooner by a grid that may start early, though its threads take several entries.
inline shape_t build_tree(const kernel_t& kernel, std::int64_t entries) {
  shape_t shape = one_wave(kernel, entries, 32);
  const int early = early_blocks(kernel.limits());
  if (shape.blocks <= 4 * early) shape.blocks = std::min(shape.blocks, early);
  return shape;
}

}  // namespace gantry::detail::tuning
