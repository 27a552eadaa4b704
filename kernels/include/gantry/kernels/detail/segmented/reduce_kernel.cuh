#pragma once

// Each warp takes an equal stretch of the items and the segments' ends together, and scans it window by
// window. Only its first segment may have begun before the stretch, so one look back at the end completes it.

#include <cstdint>

#include <gantry/kernels/detail/grid/tiles.cuh>
#include <gantry/kernels/detail/host/folds.cuh>
#include <gantry/kernels/detail/segmented/ends.cuh>
#include <gantry/kernels/detail/segmented/head_marks.cuh>
#include <gantry/kernels/detail/segmented/ranked_input.cuh>
#include <gantry/kernels/detail/segmented/rows_kernel.cuh>
#include <gantry/kernels/detail/segmented/tuning.hpp>

namespace gantry::detail {

/// The first ends of a warp's window, kept to save reading their offsets again.
class noted_ends_t {
 public:
  GANTRY_DEVICE noted_ends_t() {
    __shared__ std::uint16_t ends[tuning::block_threads(1) / warp_size][capacity];
    ends_ = ends[warp_id()];
  }

  GANTRY_DEVICE void note(int nth, int end) const {
    if (nth < capacity) ends_[nth] = end;
  }

  /// Lanes call `visit(segment, begin, end)` for the segments from `passed` on that ended in the window.
  template <class Ends, class Visit>
  GANTRY_DEVICE void for_each(const Ends& ends, int passed, int first, int size, Visit visit) const {
    const int count = ends.next() - passed;
    const auto read = [&](int nth) { return clamp_to(ends.read(passed + nth) - first, size); };
    int nth = lane_id();
#pragma unroll 1
    for (; nth < min(count, capacity); nth += warp_size)
      visit(passed + nth, nth > 0 ? ends_[nth - 1] : 0, ends_[nth]);
#pragma unroll 1
    for (; nth < count; nth += warp_size) visit(passed + nth, read(nth - 1), read(nth));
  }

 private:
  static constexpr int capacity = 256;
  std::uint16_t* ends_;
};

/// Writes each segment that ends in the stretch but the first, whose share is left in lane 0's `opening`.
/// Returns the fold of the items after the last end.
template <class T, class Job, class Segments>
GANTRY_DEVICE partial_t<T> reduce_stretch(Job& job, Segments& segments, const stretch_t& stretch,
                                          partial_t<T>& opening) {
  join_carries_t<decltype(job.op)> join{job.op};
  const noted_ends_t noted;
  partial_t<T> open;
  segment_ends_t ends(segments, stretch);
  for_each_window(stretch, warp_size * job.run_items, [&](int first, int size) {
    const head_marks_t marks;
    warp_tile_t<T> tile(job.run_items, size);
    constexpr bool ranked = is_ranked<decltype(job.input)>;
    if constexpr (!ranked) tile.load(job.input, stretch.first_item + first);
    const int passed = ends.next();
    ends.visit_up_to(first, size, [&](int segment, int end) {
      marks.mark(end);
      noted.note(segment - passed, end);
    });
    if constexpr (ranked) {
      const std::int64_t last = min(stretch.first_segment + ends.next(), segments.count() - 1);
      const std::int64_t low = min(stretch.first_segment + passed, last);
      index_input_t<locate_t<decltype(job.input), Segments>> located{
          {job.input, segments, low, static_cast<int>(last - low)}};
      tile.load(located, stretch.first_item + first);
    }
    tile.await();

    const head_flags_t heads = marks.flags_of(tile);
    auto lanes = fold_flagged(tile, heads, no_init_t{}, job.op);
    warp_scan(lanes, join);
    if (ends.next() > passed) {
      const carry_t<T> before_lane = detail::shuffle(*lanes, lane_id() - 1);
      if (lanes.present) {
        scan_flagged(tile, heads, lane_id() > 0 ? join(carry_t<T>{open}, before_lane).fold : open,
                     no_init_t{}, job.op);
      }
      __syncwarp();
      noted.for_each(ends, passed, first, size, [&](int segment, int begin, int end) {
        partial_t<T> fold;
        if (end > begin) fold.reset(tile[end - 1]);
        if (segment > 0) {
          job.finish(stretch.first_segment + segment, fold);
        } else if (fold.present) {
          opening.reset(*fold);
        }
      });
    }
    const auto window = last_of(lanes);
    if (window.present) open.reset(*join(carry_t<T>{open}, *window).fold);
    if (marks.is_marked(size)) open.present = false;
  });
  return open;
}

template <class T, class Input, class Offsets, class Out, class Op>
struct segmented_reduce_job_t : tile_engine_t<carry_t<T>, T> {
  static constexpr bool runs_on_host =
      host_can_fold<Input, T, Op>() && Offsets::on_host && host_can_write<Out, T>;

  Input input;
  count_t count;
  segmentation_t<Offsets> segmentation;
  Out out;
  T init;
  Op op;
  std::int64_t turns = 0;  // In each, a block takes one stretch for each of its warps.

  GANTRY_DEVICE void finish(std::int64_t segment, const partial_t<T>& fold) {
    detail::write(out, segment, fold.present ? detail::combine(op, init, *fold) : init);
  }

  GANTRY_DEVICE void run() {
    if constexpr (check_fold<Input, T, Op, Out>()) {
      segments_t segments(segmentation, count.read());
      typename segmented_reduce_job_t::prefixes_t prefixes(this->slots);
      const std::int64_t length = ceil_div(segments.work(), turns * block_warps());
      prefixes.for_each_tile(turns, 1, [&](std::int64_t turn) {
        const stretch_t stretch = segments.stretch(turn * block_warps() + warp_id(), length);
        partial_t<T> opening;
        const carry_t<T> carry{reduce_stretch(*this, segments, stretch, opening), stretch.segments > 0};

        join_carries_t<Op> join{op};
        partial_t<carry_t<T>> before{carry_t<T>{}, true};
        prefixes.append_warp_prefix(before, {carry, true}, join);
        if (carry.cut && lane_id() == 0)
          finish(stretch.first_segment, join(*before, carry_t<T>{opening}).fold);
      });
    }
  }

  void on_gpu(context_t& context) {
    if (segmentation.segments.bound() == 0) return;
    if constexpr (is_fixed<Offsets> && !is_ranked<Input>) {
      if (reduce_rows_job_t<T, T, Input, Out, Op>{input, count, segmentation, out, init, op}.launch(context))
        return;
    }
    const kernel_t kernel = kernel_for<segmented_reduce_job_t>(context);
    const std::int64_t work = work_of(count.bound(), segmentation.segments.bound());
    shape_t shape = tuning::segmented_reduce(kernel, work, tuning::staging<T>(most_flagged_run),
                                             std::is_pointer_v<decltype(pointer_of(input))>);
    shape.tiles = turns = std::max<std::int64_t>(shape.blocks, ceil_div(work, stretch_t::most_work));
    launch_looking_back(kernel, shape, *this, /*tiles_known=*/true, context);
  }

  void on_host() {
    segments_t(segmentation, count.read())
        .for_each([&](std::int64_t segment, std::int64_t first, std::int64_t last) {
          if constexpr (is_ranked<Input>) {
            input.segment = segment;
            input.start = first;
          }
          detail::write(out, segment, host::fold(input, first, last, init, op));
        });
  }
};

}  // namespace gantry::detail
