#pragma once

// The first item that satisfies a predicate, as a reduce to the least index. One wave of blocks goes through
// the input in rounds. A block that finds a match posts the round as a hint, and no block begins a later one
// once it has seen that. The hint only saves work: the result does not depend on who sees it.

#include <cstdint>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/checks.cuh>
#include <gantry/kernels/detail/reduce/grid_fold.cuh>
#include <gantry/kernels/detail/reduce/tuning.hpp>
#include <gantry/kernels/detail/warp/block_scan.cuh>
#include <gantry/kernels/detail/warp/sweep.cuh>

namespace gantry::detail {

template <class Input, class Predicate, class Out>
struct find_job_t : grid_fold_t<std::int64_t, tuning::unordered_reduce_threads, /*is_pure=*/false> {
  using T = typename Input::item_t;
  using access_t = sweep_shape_t<Input>;
  static constexpr int run_items = access_t::pack_items * access_t::depth;
  static constexpr bool runs_on_host =
      Input::on_host && host_can_call<Predicate, T> && host_can_write<Out, std::int64_t>;
  static constexpr int fewest_blocks = 1;

  Input input;
  count_t count;
  Predicate predicate;
  Out out;
  void* returned;  // `out`, if that is on the host.

  GANTRY_DEVICE void run() {
    if constexpr (check_predicate<Predicate, T>()) {
      const std::int64_t items = count.read();
      if (!enlist(items, blockDim.x * run_items)) return;
      cuda::minimum<> least;
      const auto found =
          static_cast<std::int64_t>(warp_fold<warp_fold_t::min, std::uint64_t>(find_in_rounds(items)));
      fold_warps({found, true}, least,
                 [&](const partial_t<std::int64_t>& first) { slots.deliver(out, *first); });
    }
  }

  void on_gpu(context_t& context) {
    const kernel_t kernel = kernel_for<find_job_t>(context);
    const shape_t shape = tuning::find(kernel, count.bound(), access_t::item_bytes, run_items);
    slots.spread(shape.blocks + tuning::find_hints);
    launch_folding(kernel, shape, *this, sizeof(std::int64_t), context, /*more_slots=*/tuning::find_hints);
  }

  void on_host() {
    if constexpr (!std::is_void_v<visible_result_t<Predicate, T>>) {
      std::int64_t index = 0;
      for (const std::int64_t end = count.read(); index < end && !matches(input(index));) ++index;
      detail::write(out, 0, index);
    }
  }

 private:
  static constexpr int none = INT32_MAX;

  GANTRY_HOST_DEVICE bool matches(T item) { return static_cast<bool>(predicate(item)); }

  /// This thread's first match, or `items`.
  GANTRY_DEVICE std::int64_t find_in_rounds(std::int64_t items) {
    constexpr int warp_items = run_items * warp_size;
    const draw_t drawn = draw();
    const std::int64_t round_items = grid_warps() * warp_items;
    std::int64_t first = grid_warp_id() * warp_items;
    std::int64_t left = items;
    const bool hints = threadIdx.x < tuning::find_hints && blocks > 1;
    const unsigned hint_slot = gridDim.x + threadIdx.x;
    for (std::uint32_t round = 0;; round += static_cast<int>(round < UINT32_MAX), first += round_items) {
      const int place = find_among(first, clamp_to(items - first, warp_items));
      if (round == 0) take_ticket(drawn);
      __syncwarp();  // The lanes that read hints need the epoch.
      left -= round_items;
      if (left <= 0) return place != none ? first + place : items;
      const bool beaten =
          hints && place == none && slots.hint(hint_slot, epoch()) <= round && round < UINT32_MAX;
      if (__syncthreads_or(static_cast<int>(place != none || beaten)) != 0) {
        const bool is_news = __any_sync(all_lanes, static_cast<int>(beaten)) == 0;
        if (hints && is_news && threadIdx.x == blockIdx.x % tuning::find_hints)
          slots.post_hint(hint_slot, round, epoch());
        return place != none ? first + place : items;
      }
    }
  }

  /// The place of this lane's first match among the `size` items from `first` on, or `none`.
  GANTRY_DEVICE int find_among(std::int64_t first, int size) {
    constexpr int N = access_t::pack_items;
    int place = none;
    if (size == run_items * warp_size) [[likely]] {  // It needs none of the counting that a sweep does.
      const auto batch = input.template fetch<N, access_t::depth>(first + lane_id() * N, warp_size * N);
#pragma unroll
      for (int i = run_items - 1; i >= 0; --i)
        place = matches(batch(i / N, i % N)) ? i / N * warp_size * N + i % N : place;
      return place != none ? place + lane_id() * N : none;
    }
    sweep<N, access_t::depth>(input, first, size / N, [&](int p, auto item) {
      int within = N;
#pragma unroll
      for (int j = N - 1; j >= 0; --j) within = matches(item(j)) ? j : within;
      if (within < N) place = min(place, p * N + within);
    });
    const int odd = size - 1 - lane_id();
    return lane_id() < size % N && matches(input(first + odd)) ? min(place, odd) : place;
  }
};

}  // namespace gantry::detail
