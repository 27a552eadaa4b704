#pragma once

#include <cstddef>
#include <cstdint>

#include <gantry/kernels/detail/grid/tuning.hpp>

namespace gantry::detail::tuning {

/// The threads of a transform's block where items move in packs, and where they move one by one.
inline constexpr int transform_threads = 256;
inline constexpr int for_each_threads = 128;

/// A transform has stores in flight too, so half the usual loads serve vectors and wide items that go
/// straight out. Beside a wider input, a narrow one fills only a part of each vector and needs more.
constexpr int transform_depth(bool packs, bool staged, int item_bytes, bool mixes_widths) {
  if (packs) return mixes_widths ? 4 : 2;
  return loads_in_flight(item_bytes * (item_bytes >= 8 && !staged ? 2 : 1));
}

struct transform_t {
  int for_each_depth = 4;
  /// Threads take several packs once the packs would fill one in this many of the card's threads.
  int deep_share = 4;
};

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
  const std::int64_t resident = std::int64_t{shape.resident_blocks(kernel)} * shape.threads;
  const bool deep =
      count / mapping.pack_items >= resident / (mapping.packs ? tuned<transform_t>.deep_share : 1);
  shape.run = mapping.pack_items * (deep ? mapping.depth : 1);
  return shape;
}

inline shape_t for_each(const kernel_t& kernel, const count_t& count) {
  shape_t shape = transform(
      kernel, count.bound(),
      {.pack_items = 1, .depth = tuned<transform_t>.for_each_depth, .packs = false, .staged_bytes = 0});
  // Calls that branch wait for memory one after the other, so a thread makes only as many as one wave needs.
  const std::int64_t wave = std::int64_t{shape.resident_blocks(kernel)} * shape.threads;
  shape.run = static_cast<int>(clamp(ceil_div(count.bound(), wave), 1, shape.run));
  // One wave of larger blocks starts sooner.
  if (count.place() != nullptr) shape.threads = fit_threads(kernel, transform_threads);
  shape.cover(kernel, count.bound());
  shape.fit_to(kernel, count);
  return shape;
}

}  // namespace gantry::detail::tuning
