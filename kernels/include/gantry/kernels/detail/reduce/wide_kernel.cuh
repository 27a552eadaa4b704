#pragma once

// Reduce with a wide accumulator that commutes, such as a table of grouped sums. Each thread keeps one in
// registers and folds its items straight into it, so they never pass through shared memory.

#include <cstdint>

#include <gantry/kernels/detail/reduce/arguments.cuh>
#include <gantry/kernels/detail/reduce/grid_fold.cuh>
#include <gantry/kernels/detail/reduce/tuning.hpp>
#include <gantry/kernels/detail/warp/neighbours.cuh>

namespace gantry::detail {

/// Items that are themselves wide in memory are better staged, which coalesces their loads.
template <class T, class Input, class Op>
inline constexpr bool folds_wide = commutes_over<Op, T> && sizeof(T) > tuning::narrow_fold_bytes &&
                                   sizeof(T) <= tuning::wide_fold_bytes &&
                                   !(reads_memory<Input> && Input::item_bytes > tuning::narrow_fold_bytes);

/// A `T` over whose words the collectives unroll their loops, however wide it is.
template <class T>
struct in_registers_t {
  T value;
};
template <class T>
inline constexpr int unroll_for<in_registers_t<T>> = tuning::wide_fold_bytes;

template <class T>
using wide_grid_t = grid_fold_t<in_registers_t<T>, tuning::wide_reduce_threads, /*is_pure=*/false>;

template <class T, class Input, class Out, class Op>
struct wide_reduce_job_t : reduce_arguments_t<wide_grid_t<T>, T, Input, Out, Op> {
  using held_t = in_registers_t<T>;
  /// Only the last steps need more registers than this leaves, and the loop gains by the threads.
  static constexpr int fewest_blocks = 2;

  GANTRY_DEVICE void run() {
    if constexpr (check_fold<Input, T, Op, Out>()) {
      const std::int64_t items = this->count.read();
      if (!this->enlist(items, blockDim.x * tuning::wide_reduce_run)) return;
      const draw_t drawn = this->draw();
      auto join = [&](const held_t& a, const held_t& b) {
        return held_t{detail::combine(this->op, a.value, b.value)};
      };
      partial_t<held_t> mine = fold_mine(items);
      warp_scan(mine, join);
      this->take_ticket(drawn);
      this->fold_warps(
          mine, join, [&](const partial_t<held_t>& total) { this->finish({(*total).value, total.present}); });
    }
  }

  void on_gpu(context_t& context) {
    const kernel_t kernel = kernel_for<wide_reduce_job_t>(context);
    launch_folding(kernel, tuning::wide_reduce(kernel, this->count.bound(), sizeof(T)), *this, sizeof(T),
                   context);
  }

 private:
  /// A thread takes runs of neighbours, for the reason in warp/neighbours.cuh: it has no registers to spare
  /// for loads in flight.
  GANTRY_DEVICE partial_t<held_t> fold_mine(std::int64_t items) {
    constexpr int run = tuning::wide_reduce_run;
    const std::int64_t stride = grid_warps() * warp_size * run;
    std::int64_t first = (grid_warp_id() * warp_size + lane_id()) * run;
    partial_t<held_t> mine;
    if (first >= items) return mine;

    const auto item = [&](std::int64_t index) { return detail::convert<T>(this->input(index)); };
    const auto fold = [&](std::int64_t index) {
      mine.reset({detail::combine(this->op, (*mine).value, item(index))});
    };
    const auto fold_up_to = [&](std::int64_t index, std::int64_t end) {
#pragma unroll 1
      for (; index < end; ++index) fold(index);
    };
    mine.reset({item(first)});
    fold_up_to(first + 1, min(first + run, items));
#pragma unroll 1
    for (first += stride; first + run <= items; first += stride) {
#pragma unroll
      for (int j = 0; j < run; ++j) fold(first + j);
    }
    fold_up_to(first, items);
    return mine;
  }
};

}  // namespace gantry::detail
