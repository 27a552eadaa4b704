#pragma once

// Each warp takes an equal stretch of the items and the segments' ends together. In each window of it, an end
// marks its item with the segment that follows, and an item's segment is the nearest mark at or before it.

#include <cstdint>

#include <gantry/kernels/detail/launch.cuh>
#include <gantry/kernels/detail/segments.cuh>
#include <gantry/kernels/detail/warp_tile.cuh>

namespace gantry::detail {

/// `marks` count segments from the stretch's first, so they only grow: an earlier window's need no clearing.
template <class G, class Segments>
GANTRY_DEVICE void visit_stretch(G& g, Segments& segments, const stretch_t& stretch, int* marks,
                                 int capacity) {
  __syncwarp();
  for (int i = lane_id(); i < capacity; i += warp_size) marks[i] = 0;
  // Only bad offsets end the last segment before the last item.
  const std::int64_t last = min(stretch.to.segment, segments.count() - 1);
  const std::int64_t base = min(stretch.from.segment, segments.count() - 1);
  const auto call = [&](std::int64_t index, std::int64_t segment) {
    std::int64_t rank = index - segments.offset(segment);
    g(index, segment, rank);
  };

  std::int64_t segment = base;
  for_each_window(stretch, capacity, [&](std::int64_t first, int size) {
    if (size == 0) return;
    __syncwarp();
    const std::int64_t opening = segment;
    segment = segments.for_each_end(segment, last, first, size - 1, [&](std::int64_t ended, int end) {
      atomicMax(marks + end, static_cast<int>(ended + 1 - base));
    });
    __syncwarp();
    if (segment == opening) {
#pragma unroll 4
      for (int i = lane_id(); i < size; i += warp_size) call(first + i, opening);
      return;
    }

    cuda::maximum<> larger;
    warp_tile_t<int> tile(capacity / warp_size, size);
    int nearest = static_cast<int>(opening - base);
    partial_t<int> runs{nearest, true};
    tile.for_each([&](int mark) { runs.append(larger, mark); });
    warp_scan(runs, larger);
    const int before_lane = shuffle(*runs, lane_id() - 1);
    if (lane_id() > 0) nearest = before_lane;
    tile.update([&](int mark) { return nearest = max(nearest, mark); });
    __syncwarp();
#pragma unroll 4
    for (int i = lane_id(); i < size; i += warp_size) call(first + i, base + marks[i]);
  });
}

template <class G, class Offsets>
__global__ __launch_bounds__(tuning::block_threads(sizeof(int))) void load_balance_kernel(
    G g, count_t items, segmentation_t<Offsets> segmentation, int capacity) {
  constexpr bool callable = requires(std::int64_t index) { g(index, index, index); };
  static_assert(callable, "gantry: transform_lbs's function must take an index, a segment and a rank");
  if constexpr (callable) {
    await_predecessor();
    segments_t segments(segmentation, items.read());
    int* const marks = reinterpret_cast<int*>(dynamic_shared()) + warp_id() * capacity;
    const std::int64_t length = min(ceil_div(segments.work(), grid_warps()), std::int64_t{1} << 30);
    for (std::int64_t index = grid_warp_id(); index * length < segments.work(); index += grid_warps()) {
      visit_stretch(g, segments, segments.stretch(index, length), marks, capacity);
    }
  }
}

template <class G, class Offsets>
void load_balance_on_device(G g, count_t count, segmentation_t<Offsets> segmentation, context_t& context) {
  const kernel_t kernel(load_balance_kernel<G, Offsets>, context);
  const std::int64_t work = count.bound() + segmentation.segments.bound();
  tuning::shape_t shape = tuning::streamed(kernel, work, {sizeof(int)});
  tuning::cover_for_search(shape, kernel, work);
  launch_primitive(kernel, shape, context.stream(), g, count, segmentation, shape.run * warp_size);
}

}  // namespace gantry::detail
