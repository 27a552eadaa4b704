#pragma once

// Turns the bins of a segment whose tiles are all partitioned into the next level's segments, or into leaves.

#include <cstdint>

#include <gantry/kernels/detail/core/order.cuh>
#include <gantry/kernels/detail/sort/levels.hpp>
#include <gantry/kernels/detail/warp/block_scan.cuh>
#include <gantry/kernels/detail/warp/warp_tile.cuh>

namespace gantry::detail {

/// Takes places for segments and their tiles, which are in the same order.
GANTRY_DEVICE level_size_t add_segments(const level_t& level, level_size_t added) {
  return recast<level_size_t>(
      atomicAdd(reinterpret_cast<unsigned long long*>(level.size), recast<unsigned long long>(added)));
}

GANTRY_DEVICE int tiles_in(std::int64_t rows, const level_t& level) {
  return static_cast<int>(ceil_div<std::int64_t>(rows, level.table.tile_rows));
}

/// The merge passes over a bin's leaves. They are even, so that the last ends in the output.
GANTRY_DEVICE int merge_passes(std::int64_t rows, int capacity) {
  return (65 - __clzll((rows - 1) / capacity)) & -2;
}

/// The `nth` leaf of the rows in `from`.
GANTRY_DEVICE chunk_t leaf_of(const leaves_t& leaves, const pieces_t& from, row_range_t rows, int nth,
                              bool all_equal) {
  const std::int64_t skip = std::int64_t{nth} * leaves.capacity;
  return {from, skip, rows.start + skip, clamp_to(rows.size - skip, leaves.capacity),
          static_cast<int>(all_equal)};
}

/// One thread calls this for each leaf of `rows`.
GANTRY_DEVICE void note_if_unmerged(const leaves_t& leaves, const chunk_t& leaf, row_range_t rows) {
  if (rows.size <= leaves.capacity || leaf.segment != 0) return;
  leaves.unmerged[atomicAdd(&leaves.counts->unmerged, 1)] = {rows, leaf.skip};
  if (leaf.skip == 0) atomicMax(&leaves.counts->merge_passes, merge_passes(rows.size, leaves.capacity));
}

GANTRY_DEVICE void put_leaf(const leaves_t& leaves, int index, const chunk_t& leaf, row_range_t rows) {
  leaves.chunks[index] = leaf;
  note_if_unmerged(leaves, leaf, rows);
}

/// Each thread looks after two bins.
class children_t {
 public:
  static constexpr int bin_bytes = 16;

  /// `room` has `bin_bytes` for each entry of the level's pitch.
  GANTRY_DEVICE children_t(const level_t& level, const segment_t& parent, int index, char* room)
      : parent_(parent),
        equal_bins_(level.equal_bins + std::int64_t{index} * level.pitch),
        starts_(reinterpret_cast<std::int64_t*>(room)),
        ends_(reinterpret_cast<int*>(starts_ + level.pitch)),
        firsts_(ends_ + level.pitch) {
    ulonglong2 sizes{};
    if (bin_ < level.pitch) {
#pragma unroll 8
      for (int copy = 0; copy < level.size_copies; ++copy) {
        const unsigned long long pair = __ldcg(level.sizes_of(index, copy) + threadIdx.x);
        sizes.x += pair & UINT32_MAX;
        sizes.y += pair >> 32;
      }
    }
    if (parent.bins == 1 && bin_ == 0) sizes.x = parent.rows.size;
    const std::int64_t start = parent.rows.start + block_sum(sizes.x + sizes.y).before;
    if (bin_ < level.pitch) {
      starts_[bin_] = start;
      starts_[bin_ + 1] = start + sizes.x;
      ends_[bin_] = ends_[bin_ + 1] = 0;
    }
    __syncthreads();
  }

  GANTRY_DEVICE void make_segments(const level_t& next) const {
    const auto own_tiles = [&](int bin) {
      return bin < parent_.bins ? tiles_in(rows_of(bin, bin + 1).size, next) : 0;
    };
    const int tiles[]{own_tiles(bin_), own_tiles(bin_ + 1)};
    const auto [before, total] = block_sum(
        recast<unsigned long long>(level_size_t{min(tiles[0], 1) + min(tiles[1], 1), tiles[0] + tiles[1]}));
    auto at = recast<level_size_t>(before + from_first_thread<unsigned long long>([&] {
                                     return recast<unsigned long long>(
                                         add_segments(next, recast<level_size_t>(total)));
                                   }));
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      if (tiles[i] == 0) continue;
      const int bin = bin_ + i;
      next.segments[at.segments++] = {pieces_of(bin, bin + 1), rows_of(bin, bin + 1), at.tiles, tiles[i],
                                      static_cast<int>(is_equal(bin))};
      at.tiles += tiles[i];
    }
  }

  GANTRY_DEVICE void make_leaves(const leaves_t& leaves) const {
    pack(leaves.capacity);
    const auto own_leaves = [&](int bin) {
      if (bin >= parent_.bins || ends_[bin] == 0) return 0;
      const std::int64_t rows = rows_of(bin, ends_[bin]).size;
      return static_cast<int>(rows <= leaves.capacity ? rows > 0
                                                      : ceil_div<std::int64_t>(rows, leaves.capacity));
    };
    const int first_leaves = own_leaves(bin_);
    const auto [before, total] = block_sum(first_leaves + own_leaves(bin_ + 1));
    if (bin_ < parent_.bins) {
      firsts_[bin_] = before;
      firsts_[bin_ + 1] = before + first_leaves;
    }
    const int base = from_first_thread<int>([&] { return atomicAdd(&leaves.counts->leaves, total); });
#pragma unroll 1
    for (int leaf = threadIdx.x; leaf < total; leaf += blockDim.x) {
      const int bin = partition_index<int>(1, parent_.bins, [&](int i) { return firsts_[i] <= leaf; }) - 1;
      const int end = ends_[bin];
      const row_range_t rows = rows_of(bin, end);
      put_leaf(
          leaves, base + leaf,
          leaf_of(leaves, pieces_of(bin, end), rows, leaf - firsts_[bin], end == bin + 1 && is_equal(bin)),
          rows);
    }
  }

 private:
  template <class T, class Get>
  GANTRY_DEVICE static T from_first_thread(Get get) {
    __shared__ T result;
    if (threadIdx.x == 0) result = get();
    __syncthreads();
    return result;
  }

  GANTRY_DEVICE row_range_t rows_of(int bin, int end) const {
    return {starts_[bin], starts_[end] - starts_[bin]};
  }
  GANTRY_DEVICE bool is_equal(int bin) const { return parent_.is_equal(equal_bins_, bin); }
  GANTRY_DEVICE pieces_t pieces_of(int bin, int end) const {
    return parent_.pieces_of(bin, end, rows_of(bin, end).size);
  }

  /// Greedily joins neighbouring bins that fit a leaf, and notes at the first where each group ends. Several
  /// threads take a stretch each.
  GANTRY_DEVICE void pack(int capacity) const {
    constexpr int stretch = 64;
    // On its own, a large bin of equal keys need only be copied.
    for (int bin = bin_; bin < min(bin_ + 2, parent_.bins); ++bin)
      firsts_[bin] = static_cast<int>(rows_of(bin, bin + 1).size >= capacity / 3 && is_equal(bin));
    __syncthreads();
    int first = threadIdx.x * stretch;
    const int end = min(first + stretch, parent_.bins);
    if (first < end) {
      const auto stays_alone = [&](int bin) { return firsts_[bin] != 0; };
      std::int64_t limit = starts_[first] + capacity;
      bool is_alone = stays_alone(first);
#pragma unroll 4
      for (int bin = first + 1; bin < end; ++bin) {
        const bool was_alone = is_alone;
        is_alone = stays_alone(bin);
        if (starts_[bin + 1] <= limit && !is_alone && !was_alone) continue;
        ends_[first] = bin;
        first = bin;
        limit = starts_[bin] + capacity;
      }
      ends_[first] = end;
    }
    __syncthreads();
  }

  const segment_t& parent_;
  const bool* equal_bins_;
  std::int64_t* starts_;
  int* ends_;
  int* firsts_;
  int bin_ = 2 * static_cast<int>(threadIdx.x);
};

/// One thread block for each segment. A template only so that it is compiled where it is used.
template <class Children = children_t>
struct list_children_job_t {
  static constexpr int most_threads = usual_pitch;
  static constexpr int fewest_blocks = 1;

  level_t level;
  level_t next;  ///< Without segments after the last level.
  leaves_t leaves;

  GANTRY_DEVICE void run() {
    for (int index = blockIdx.x; index < level.size->segments; index += gridDim.x) {
      const segment_t parent = level.segments[index];
      const Children children(level, parent, index, dynamic_shared());
      if (next.segments != nullptr) {
        children.make_segments(next);
      } else {
        children.make_leaves(leaves);
      }
      __syncthreads();
    }
  }
};

}  // namespace gantry::detail
