#pragma once

// How the blocks of a grid share out segments. If equal numbers of whole segments are about equal work, each
// block takes its own, and needs neither a search nor any other block. Otherwise they go by merge path.

#include <cstdint>

#include <gantry/kernels/detail/segmented/merge_path.cuh>
#include <gantry/kernels/detail/segmented/window.cuh>

namespace gantry::detail {

struct shares_t {
  unsigned count = 0;  ///< More than the blocks only if a stretch would otherwise have too much work.
  unsigned each = 0;   ///< Whole segments in a share.
  int slack = 0;       ///< How many items over the mean a share may have. They cost what a merge path does.

  GANTRY_HOST_DEVICE void divide(std::uint64_t segments) { each = ceil_div<std::uint64_t>(segments, count); }

  /// This block's whole segments, if no block has too many items in its own. All come to the same answer,
  /// after one trip to memory. The whole block calls it, and it has a barrier. There must be a segment.
  template <class Segments>
  GANTRY_DEVICE partial_t<stretch_t> whole(Segments& segments) const {
    const auto last = static_cast<unsigned>(segments.count());
    const auto border = [&](unsigned share) { return min(share * each, last); };
    const auto items_of = [&](unsigned share) {
      return static_cast<std::uint64_t>(segments.offset(border(share + 1))) - segments.offset(border(share));
    };
    const std::int64_t first = segments.offset(border(blockIdx.x));
    const std::uint64_t size = items_of(blockIdx.x);
    std::uint64_t most = items_of(min(threadIdx.x, count));
    const auto total = static_cast<float>(segments.end() - segments.begin());
#pragma unroll 1
    for (unsigned share = threadIdx.x + blockDim.x; share < count; share += blockDim.x)
      most = max(most, items_of(share));
    const bool uneven =
        count > gridDim.x || segments.count() > INT32_MAX ||
        (static_cast<float>(most) - static_cast<float>(slack)) * static_cast<float>(count) > total;
    // Only bad offsets put a share outside the items.
    const bool outside = first < segments.begin() || first > segments.end() - static_cast<int>(size);
    const stretch_t mine{first, border(blockIdx.x), outside ? 0 : static_cast<int>(size),
                         static_cast<int>(border(blockIdx.x + 1) - border(blockIdx.x))};
    return {mine, __syncthreads_or(static_cast<int>(uneven)) == 0};
  }

  /// Share `index` of the merge path. All threads probe for both of its sides, first where `whole` has read.
  template <class Segments>
  GANTRY_DEVICE stretch_t merged(Segments& segments, unsigned index) const {
    // A share that is any shorter could have neither an item nor an end.
    const std::int64_t length =
        max(ceil_div<std::uint64_t>(segments.work(), count), std::uint64_t{warp_size});
    const std::int64_t done[]{segments.done_at(index * length), segments.done_at((index + 1) * length)};
    std::int64_t ended[2] = {};
#pragma unroll 1
    for (std::uint64_t step = std::uint64_t{each} * per_thread(count);; step = per_thread(step)) {
      bool passed[2];
#pragma unroll
      for (int side = 0; side < 2; ++side) {
        const std::int64_t probe = ended[side] + (threadIdx.x + 1) * step;
        passed[side] =
            segments.have_ended(min(probe, segments.count()), done[side]) & (probe <= segments.count());
      }
#pragma unroll
      for (int side = 0; side < 2; ++side)
        ended[side] += __syncthreads_count(static_cast<int>(passed[side])) * step;
      if (step == 1) break;
    }
    return stretch_between(segments.item_at(done[0], ended[0]), ended[0], segments.item_at(done[1], ended[1]),
                           ended[1]);
  }
};

}  // namespace gantry::detail
