#pragma once

// After a lone level there is no list of leaves. Each thread block finds those that start in its window of
// the output, which saves a launch.

#include <cstdint>

#include <gantry/kernels/detail/sort/children.cuh>

namespace gantry::detail {

/// The bins that start in a window are one leaf, or if that would be too large, the last is on its own.
/// Before them may come a later leaf of a bin that is too large for one. So a window has up to three parts.
class window_leaves_t {
 public:
  static constexpr int thread_bins = 4;
  static constexpr unsigned main_part = 2;  ///< The bit of the bins that are one leaf.

  /// The level has one copy of its sizes, and the window is no larger than a leaf. It ends with a barrier.
  GANTRY_DEVICE window_leaves_t(const level_t& level, int begin, int end)
      : level_(level), parent_(*level.segments), begin_(begin), end_(end) {
    const int first = thread_bins * static_cast<int>(threadIdx.x);
    int4 read{};
    if (first < level.pitch) read = __ldcg(reinterpret_cast<const int4*>(level.bin_sizes) + threadIdx.x);
    if (parent_.bins == 1 && first == 0) read.x = static_cast<int>(parent_.rows.size);
    const int sizes[]{read.x, read.y, read.z, read.w};
    int start = block_sum(read.x + read.y + read.z + read.w).before;
    if (begin == 0 && first == 0) edges()[0] = {-1, 0, 0};
#pragma unroll
    for (int i = 0; i < thread_bins; ++i) {
      const bin_t bin{first + i, start, start + sizes[i]};
      if (bin.start < begin && begin <= bin.end) edges()[0] = bin;
      if (bin.start < end && end <= bin.end) edges()[1] = bin;
      start = bin.end;
    }
    __syncthreads();
  }

  /// Returns the leaf of the first of `parts` that has one, or an empty leaf, and leaves the bits of the
  /// others that have.
  GANTRY_DEVICE chunk_t take(const leaves_t& leaves, unsigned& parts) const {
    const bin_t before = edges()[0];
    const bin_t last = edges()[1];
    const int overhang = begin_ - before.start;
    const int later = overhang <= leaves.capacity ? min(overhang, 1) : ceil_div(overhang, leaves.capacity);
    const bool is_cut = last.end - before.end > leaves.capacity;
    const int cut = is_cut ? last.start : last.end;
    parts &= (before.start + later * leaves.capacity < min(end_, before.end) ? 1 : 0) |
             (before.end < cut ? main_part : 0) | (is_cut ? 4 : 0);
    const unsigned part = parts & -parts;
    parts -= part;
    if (part == 0) return {};

    const bin_t single = part == 1 ? before : last;
    const bin_t first = part == main_part ? bin_t{before.index + 1, before.end, cut} : single;
    const int end_bin = part == main_part ? last.index + (is_cut ? 0 : 1) : single.index + 1;
    const row_range_t rows{first.start, first.end - first.start};
    const chunk_t leaf =
        leaf_of(leaves, parent_.pieces_of(first.index, end_bin, rows.size), rows, part == 1 ? later : 0,
                end_bin == first.index + 1 && parent_.is_equal(level_.equal_bins, first.index));
    if (threadIdx.x == 0) note_if_unmerged(leaves, leaf, rows);
    return leaf;
  }

 private:
  struct bin_t {
    int index;
    int start;
    int end;
  };

  /// The bins of the row before the window, and of its last row.
  GANTRY_DEVICE static bin_t* edges() {
    __shared__ bin_t edges[2];
    return edges;
  }

  const level_t& level_;
  segment_t parent_;
  int begin_;
  int end_;
};

}  // namespace gantry::detail
