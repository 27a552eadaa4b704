#pragma once

// Each warp takes an equal stretch of the items and the segments' ends together. In each window of it, an end
// marks its item with the segment that follows, and an item's segment is the nearest mark at or before it.

#include <cstdint>

#include <gantry/kernels/detail/grid/launch.cuh>
#include <gantry/kernels/detail/segmented/ends.cuh>
#include <gantry/kernels/detail/segmented/intervals.cuh>
#include <gantry/kernels/detail/segmented/tuning.hpp>
#include <gantry/kernels/detail/warp/warp_tile.cuh>

namespace gantry::detail {

/// Calls `g` for the `size` items from `first` on, where item `i` is of the segment `segment_of(i)`.
template <class G, class Segments, class SegmentOf>
GANTRY_DEVICE void visit_items(G& g, Segments& segments, std::int64_t first, int size, SegmentOf segment_of) {
  constexpr int depth = fetched_together<G>;
  if constexpr (depth > 1) {
    // The whole window is on its way before the first read waits. An odd stride keeps lanes on different
    // banks.
    constexpr int stride = (G::line_items - 1) | 1;
#pragma unroll 1
    for (int i = lane_id() * stride; i < size; i += warp_size * stride) {
      const std::int64_t segment = segment_of(i);
      g.announce(segment, first + i - segments.offset(segment));
    }
#pragma unroll 1
    for (int i = lane_id(); i < size; i += depth * warp_size) {
      raw_t<typename G::fetched_t> fetched[depth];
#pragma unroll
      for (int u = 0; u < depth; ++u) {
        const int item = min(i + u * warp_size, size - 1);
        const std::int64_t segment = segment_of(item);
        fetched[u].set(g.fetch(first + item, segment, first + item - segments.offset(segment)));
      }
#pragma unroll
      for (int u = 0; u < depth; ++u) {
        if (i + u * warp_size < size) g.put(fetched[u].value);
      }
    }
  } else {
#pragma unroll 4
    for (int i = lane_id(); i < size; i += warp_size) {
      std::int64_t index = first + i;
      std::int64_t segment = segment_of(i);
      std::int64_t rank = index - segments.offset(segment);
      g(index, segment, rank);
    }
  }
}

/// `marks` count segments from the stretch's first, so they only grow: an earlier window's need no clearing.
template <class G, class Segments>
GANTRY_DEVICE void visit_stretch(G& g, Segments& segments, stretch_t stretch, int run) {
  const int capacity = warp_size * run;
  int* const marks = warp_tile_t<int>(run, capacity).data();
  __syncwarp();
  for (int i = lane_id(); i < capacity; i += warp_size) marks[i] = 0;
  // Only bad offsets end the last segment before the last item.
  stretch.first_segment = min(stretch.first_segment, segments.count() - 1);
  stretch.segments = clamp_to(segments.count() - 1 - stretch.first_segment, stretch.segments);

  segment_ends_t<Segments, 8> ends(segments, stretch);
  for_each_window(stretch, capacity, [&](int first, int size) {
    if (size == 0) return;
    const auto visit = [&](auto mark_of) {
      visit_items(g, segments, stretch.first_item + first, size,
                  [&](int i) { return stretch.first_segment + mark_of(i); });
    };
    __syncwarp();
    int nearest = ends.next();
    ends.visit_up_to(first, size - 1, [&](int segment, int end) { atomicMax(marks + end, segment + 1); });
    __syncwarp();
    if (ends.next() == nearest) return visit([&](int /*i*/) { return nearest; });

    cuda::maximum<> larger;
    warp_tile_t<int> tile(run, size);
    partial_t<int> runs{nearest, true};
    tile.for_each([&](int mark) { runs.append(larger, mark); });
    warp_scan(runs, larger);
    const int before_lane = detail::shuffle(*runs, lane_id() - 1);
    if (lane_id() > 0) nearest = before_lane;
    tile.update([&](int mark) { return nearest = max(nearest, mark); });
    __syncwarp();
    visit([&](int i) { return marks[i]; });
  });
}

template <class G, class Offsets>
struct load_balance_job_t {
  static constexpr bool runs_on_host =
      host_can_call<G, std::int64_t, std::int64_t, std::int64_t> && Offsets::on_host;
  static constexpr int most_threads = tuning::load_balance_threads;
  static constexpr int fewest_blocks = fetched_together<G> > 1 ? 2 : 0;

  G g;
  count_t count;
  segmentation_t<Offsets> segmentation;
  int run_items = 0;

  GANTRY_DEVICE void run() {
    constexpr bool callable = requires(std::int64_t index) { g(index, index, index); };
    static_assert(callable, "gantry: transform_lbs's function must take an index, a segment and a rank");
    if constexpr (callable) {
      const std::int64_t items = count.read();
      const std::int64_t number = segmentation.segments.read();
      if (number == 0) return;
      segments_t segments(segmentation.offsets, number, items);
      if (items <= grid_warps() * warp_size && number <= INT32_MAX) return visit_one(segments);
      const std::int64_t length = clamp_to(ceil_div(segments.work(), grid_warps()), stretch_t::most_work);
      for (std::int64_t index = grid_warp_id(); index * length < segments.work(); index += grid_warps()) {
        visit_stretch(g, segments, segments.stretch(index, length), run_items);
      }
    }
  }

  void on_gpu(context_t& context) {
    if (count.bound() == 0 || segmentation.segments.bound() == 0) return;
    const kernel_t kernel = kernel_for<load_balance_job_t>(context);
    const shape_t shape =
        tuning::load_balance(kernel, count.bound(), work_of(count.bound(), segmentation.segments.bound()),
                             fetched_together<G> > 1);
    run_items = shape.run;
    launch_job(kernel, shape, *this, context.stream());
  }

  void on_host() {
    if constexpr (requires(std::int64_t index) { g(index, index, index); }) {
      segments_t(segmentation, count.read())
          .for_each([&](std::int64_t segment, std::int64_t first, std::int64_t last) {
            for (std::int64_t index = first; index < last; ++index) g(index, segment, index - first);
          });
    }
  }

 private:
  /// With a thread for each item, a binary search is over sooner than a merge path is found.
  GANTRY_DEVICE void visit_one(segments_t<Offsets>& segments) {
    std::int64_t index = grid_warp_id() * warp_size + lane_id();
    std::int64_t segment = segments.owner_of(index);
    if (index < segments.begin() || index >= segments.end()) return;
    std::int64_t rank = index - segments.offset(segment);
    g(index, segment, rank);
  }
};

}  // namespace gantry::detail
