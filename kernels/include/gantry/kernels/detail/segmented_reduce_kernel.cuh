#pragma once

// Each warp takes an equal stretch of the items and the segments' ends together, and scans it window by
// window. Only its first segment may have begun before the stretch, so one look back at the end completes it.

#include <cstdint>

#include <gantry/kernels/detail/segment_heads.cuh>
#include <gantry/kernels/detail/segments.cuh>
#include <gantry/kernels/detail/tiles.cuh>

namespace gantry::detail {

template <class T, class Source, class Offsets, class Out, class Op>
struct segmented_reduce_job_t {
  static constexpr int most_threads = tuning::block_threads(sizeof(T));
  using engine_t = look_back_t<carry_t<T>, most_threads / warp_size>;

  Source source;
  count_t count;
  segmentation_t<Offsets> segmentation;
  Out out;
  T init;
  Op op;
  int run = 0;
  slots_t<carry_t<T>> slots{};

  GANTRY_DEVICE void finish(std::int64_t segment, const partial_t<T>& fold) {
    write(out, segment, fold.present ? combine(op, init, *fold) : init);
  }
};

/// Writes each segment that ends in the stretch but the first, whose share is left in lane 0's `opening`.
/// Returns the fold of the items after the last end.
template <class T, class Job, class Segments>
GANTRY_DEVICE partial_t<T> reduce_stretch(Job& job, Segments& segments, const stretch_t& stretch,
                                          partial_t<T>& opening) {
  join_carries_t<decltype(job.op)> join{job.op};
  partial_t<T> open;
  std::int64_t segment = stretch.from.segment;
  for_each_window(stretch, warp_size * job.run, [&](std::int64_t first, int size) {
    heads_t heads;
    warp_tile_t<T> tile(job.run, size);
    tile.load(job.source, first);
    const std::int64_t next =
        segments.for_each_end(segment, stretch.to.segment, first, size,
                              [&](std::int64_t /*segment*/, int end) { heads.mark(end); });
    tile.await();

    auto lanes = heads.fold(tile, job.run, no_init_t{}, job.op);
    warp_scan(lanes, join);
    if (next > segment) {
      const carry_t<T> before_lane = shuffle(*lanes, lane_id() - 1);
      if (lanes.present)
        heads.scan(tile, lane_id() > 0 ? join(carry_t<T>{open}, before_lane).fold : open, no_init_t{},
                   job.op);
      __syncwarp();
      for (std::int64_t mine = segment + lane_id(); mine < next; mine += warp_size) {
        const std::int64_t end = min(segments.offset(mine + 1), first + size);
        partial_t<T> fold;
        if (end > max(segments.offset(mine), first)) fold.reset(tile[static_cast<int>(end - first) - 1]);
        if (mine != stretch.from.segment) {
          job.finish(mine, fold);
        } else if (fold.present) {
          opening.reset(*fold);
        }
      }
      segment = next;
    }
    const auto window = last_of(lanes);
    if (window.present) open.reset(*join(carry_t<T>{open}, *window).fold);
    if (heads.is_marked(size)) open.present = false;
  });
  return open;
}

template <class T, class Source, class Offsets, class Out, class Op>
__global__ __launch_bounds__(tuning::block_threads(sizeof(T))) void segmented_reduce_kernel(
    segmented_reduce_job_t<T, Source, Offsets, Out, Op> job) {
  if constexpr (check_items<Source, T>() && check_operator<Op, T>()) {
    using engine_t = typename decltype(job)::engine_t;
    __shared__ typename engine_t::shared_t shared;
    await_predecessor();
    segments_t segments(job.segmentation, job.count.read());
    engine_t engine(job.slots, shared);
    engine.for_each_tile(gridDim.x, 1, [&](std::int64_t block) {
      const stretch_t stretch =
          segments.stretch(block * block_warps() + warp_id(), ceil_div(segments.work(), grid_warps()));
      const bool cut = stretch.to.segment > stretch.from.segment;
      partial_t<T> opening;
      const carry_t<T> carry{reduce_stretch(job, segments, stretch, opening), cut};

      join_carries_t<Op> join{job.op};
      partial_t<carry_t<T>> before{carry_t<T>{}, true};
      engine.append_warp_prefix(before, {carry, true}, join);
      if (cut && lane_id() == 0) job.finish(stretch.from.segment, join(*before, carry_t<T>{opening}).fold);
    });
  }
}

template <class T, class Source, class Offsets, class Out, class Op>
void segmented_reduce_on_device(segmented_reduce_job_t<T, Source, Offsets, Out, Op> job, context_t& context) {
  const kernel_t kernel(segmented_reduce_kernel<T, Source, Offsets, Out, Op>, context);
  const std::int64_t work = job.count.bound() + job.segmentation.segments.bound();
  tuning::shape_t shape = tuning::streamed(kernel, work, {sizeof(T), heads_t::most_run});
  tuning::cover_for_search(shape, kernel, work);
  job.run = shape.run;

  cudaStream_t const stream = context.stream();
  const tagged_words_t words(context, stream, decltype(job)::engine_t::words_for(shape.blocks));
  job.slots = {words.words(), words.epoch()};
  launch_primitive(kernel, shape, stream, job);
}

}  // namespace gantry::detail
