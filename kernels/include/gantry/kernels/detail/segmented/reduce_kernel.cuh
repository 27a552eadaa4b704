#pragma once

// Each block folds one share of the segments. Only the first segment of a share of the merge path may have
// begun before it, so blocks post what lies at their edges, and the last to start completes those segments.

#include <cstdint>

#include <gantry/kernels/detail/grid/launch.cuh>
#include <gantry/kernels/detail/host/folds.cuh>
#include <gantry/kernels/detail/segmented/piece_fold.cuh>
#include <gantry/kernels/detail/segmented/rows_kernel.cuh>
#include <gantry/kernels/detail/segmented/shares.cuh>
#include <gantry/kernels/detail/segmented/stretch_fold.cuh>
#include <gantry/kernels/detail/segmented/tuning.hpp>
#include <gantry/kernels/detail/warp/neighbours.cuh>

namespace gantry::detail {

template <class T, class Input, class Offsets, class Out, class Op>
struct segmented_reduce_job_t {
  static constexpr bool runs_on_host =
      host_can_fold<Input, T, Op>() && Offsets::on_host && host_can_write<Out, T>;
  static constexpr int most_threads = tuning::window_threads(sizeof(T));
  static constexpr int fewest_blocks = sizeof(T) <= vector_bytes ? 2 : 1;
  static constexpr bool has_pieces = reads_memory<Input> && sizeof(T) <= tuning::widest_in_pieces;

  Input input;
  count_t count;
  segmentation_t<Offsets> segmentation;
  Out out;
  T init;
  Op op;
  slots_t<edges_t<T>> slots{};
  shares_t shares{};
  int window_run = 0;  ///< Items for each thread.

  GANTRY_DEVICE void run() {
    if constexpr (check_fold<Input, T, Op, Out>()) fold_shares();
  }

  void on_gpu(context_t& context) {
    if (segmentation.segments.bound() == 0) return;
    if constexpr (is_fixed<Offsets> && !is_ranked<Input>) {
      if (tuning::suits_warps(context.limits(), segmentation.offsets.length, segmentation.segments.bound(),
                              sizeof(T)) &&
          reduce_rows_job_t<T, T, Input, Out, Op>{input, count, segmentation, out, init, op}.launch(context))
        return;
    }
    const kernel_t kernel = kernel_for<segmented_reduce_job_t>(context);
    const std::int64_t work = work_of(count.bound(), segmentation.segments.bound());
    const shape_t shape = tuning::segmented_reduce(kernel, work, sizeof(T), reads_memory<Input>,
                                                   has_pieces ? sizeof(edges_t<T>) : 0);
    window_run = shape.run;
    shares.count = std::max<std::int64_t>(shape.blocks, ceil_div(work, stretch_t::most_work / 2));
    shares.divide(segmentation.segments.bound());
    shares.slack = tuned<tuning::segmented_t>.slack_bytes / sizeof(T);
    if constexpr (has_pieces) {
      using pieces_t = typename in_pieces_t::tuning_t;
      if (pieces_t::suits(count.bound() / shares.count, segmentation.segments.bound() / shares.count))
        shares.slack = pieces_t::slack();
    }
    slots.spread(shares.count);
    launch_meeting(kernel, shape, *this, shares.count, context);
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

 private:
  using in_pieces_t = piece_fold_t<T, most_threads, Input, Op>;

  GANTRY_DEVICE void fold_shares() {
    const std::int64_t items = count.read();
    std::int64_t number = segmentation.segments.bound();
    if (segmentation.segments.place() != nullptr) shares.divide(number = segmentation.segments.read());
    if (number == 0) return;
    const stretch_fold_t<T, most_threads> block;
    block.prepare();
    segments_t segments(segmentation.offsets, number, items);
    const partial_t<stretch_t> whole = shares.whole(segments);
    auto& ticket = block_shared<ticket_t>();
    // One loop serves both kinds of share, so that the fold is compiled once.
    for (unsigned share = blockIdx.x;;) {
      const bool draws = !whole.present && share == blockIdx.x && threadIdx.x == blockDim.x - 1;
      const draw_t drawn = draws ? slots.draw(blockIdx.x, gridDim.x) : 0;
      const stretch_t stretch = whole.present ? *whole : shares.merged(segments, share);
      if (draws) ticket = slots.ticket_of(drawn, gridDim.x);
      partial_t<T> opening;
      const auto take = [&](int segment, const partial_t<T>& fold) {
        if (whole.present || segment > 0) {
          finish(stretch.first_segment + segment, fold);
        } else if (fold.present) {
          opening.reset(*fold);
        }
      };
      const partial_t<T> open = fold(block, segments, stretch, take);
      if (whole.present) return;
      if (threadIdx.x == 0) {
        slots.post(share, {stretch.first_segment, opening, {open, stretch.segments > 0}}, ticket.epoch);
      }
      share += gridDim.x;
      if (share >= shares.count) break;
      __syncthreads();
      block.prepare();
    }
    if (ticket.number + 1 == gridDim.x) complete(ticket.epoch);
  }

  /// Each stretch chooses for itself, so short segments in one place do not slow long ones in another.
  template <class Segments, class Finish>
  GANTRY_DEVICE partial_t<T> fold(const stretch_fold_t<T, most_threads>& block, Segments& segments,
                                  const stretch_t& stretch, Finish take) {
    if constexpr (has_pieces) {
      if (in_pieces_t::tuning_t::suits(stretch.items, stretch.segments)) [[unlikely]]
        return in_pieces_t(input, op, window_run).fold(segments, stretch, take);
    }
    return block.fold(input, segments, stretch, window_run * static_cast<int>(blockDim.x), op, take);
  }

  GANTRY_DEVICE void finish(std::int64_t segment, const partial_t<T>& fold) {
    detail::write(out, segment, fold.present ? detail::combine(op, init, *fold) : init);
  }

  /// The last block to start may wait for all the others.
  GANTRY_DEVICE void complete(std::uint32_t epoch) {
    auto& open = block_shared<partial_t<T>>();  // From each round to the next.
#pragma unroll 1
    for (unsigned first = 0; first < shares.count; first += blockDim.x) {
      const unsigned share = first + threadIdx.x;
      const edges_t<T> edges = share < shares.count ? slots.await(share, epoch) : edges_t<T>{};
      __syncthreads();
      partial_t<T> before;
      if (threadIdx.x == 0 && first > 0 && open.present) before.reset(*open);
      join_carries_t<Op> join{op};
      const carry_t<T> mine = join(carry_t<T>{before}, edges.carry);
      const partial_t<T> within = fold_before<most_threads / warp_size>(mine, op);
      if (within.present) before.reset(*within);
      if (threadIdx.x == blockDim.x - 1) ::new (&open) partial_t<T>(join(carry_t<T>{before}, mine).fold);
      if (edges.opening.present) before.append(op, *edges.opening);
      if (mine.cut) finish(edges.first_segment, before);
    }
  }
};

}  // namespace gantry::detail
