#pragma once

// The best k keys lie in the k groups of neighbours whose own best keys are the best. So one pass, which
// costs the same on any input, notes the best of each group and of each span of groups. A block then descends
// from spans to groups to keys, and reads about k of each. Groups take no notice of segments.

#include <algorithm>
#include <bit>
#include <cstdint>

#include <gantry/kernels/detail/grid/launch.cuh>
#include <gantry/kernels/detail/segmented_sort/bitonic.cuh>
#include <gantry/kernels/detail/top_k/tuning.hpp>
#include <gantry/kernels/detail/warp/sweep.cuh>

namespace gantry::detail {

/// Only whole groups and whole spans have a best key.
template <class Key>
struct summary_t {
  Key* groups = nullptr;
  Key* spans = nullptr;
  tuning::fan_t fan{};
};

/// A block takes a span at a time, and a few lanes take each of its groups.
template <class Selection>
struct summarise_job_t {
  using key_t = typename Selection::key_t;
  using order_t = entry_order_t<key_t, typename Selection::compare_t>;
  using rank_t = typename order_t::rank_t;
  static constexpr int run_items = tuning::top_k_run(sizeof(key_t));
  static constexpr int log_run = std::countr_zero(1U * run_items);
  static constexpr int pack_items = sweep_shape_t<iterator_input_t<const key_t*>>::pack_items;
  static constexpr int most_threads = tuning::top_k_threads;
  static constexpr int narrow_blocks = order_t::is_radix && sizeof(key_t) == 4 ? 8 : 6;
  static constexpr int fewest_blocks = sizeof(key_t) <= 8 ? narrow_blocks : 2;

  iterator_input_t<const key_t*> input;
  Selection call;
  summary_t<key_t> summary;
  order_t order{call.compare};

  GANTRY_DEVICE void run() {
    const int log_group = summary.fan.log_group;
    const int log_groups = summary.fan.log_span - log_group;  // In a span.
    const int log_lanes = log_group - log_run;
    const int lane = lane_id() & ((1 << log_lanes) - 1);
    const auto segments = call.segments();
    const std::int64_t begin = (segments.begin() + (1 << log_group) - 1) >> log_group;
    const std::int64_t end = segments.end() >> log_group;
    for (std::int64_t span = blockIdx.x; any_lane(span << log_groups < end); span += gridDim.x) {
      const std::int64_t first = max(span << log_groups, begin);
      const int groups = clamp_to(min((span + 1) << log_groups, end) - first, 1 << log_groups);
      rank_t best{};
#pragma unroll 1
      for (int turn = 0, mine = static_cast<int>(threadIdx.x); any_lane(mine >> log_lanes < groups);
           ++turn, mine += static_cast<int>(blockDim.x)) {
        // Lanes past the end repeat the last group, so that all have real keys.
        const std::int64_t group = first + min(mine >> log_lanes, groups - 1);
        const rank_t of_lane =
            best_of_packs((group << log_group) + lane * pack_items, pack_items << log_lanes);
        const rank_t of_group = best_of_lanes(of_lane, 1, 1 << log_lanes);
        if (lane == 0 && mine >> log_lanes < groups)
          detail::write(summary.groups, group, order_t::key_of_rank(of_group));
        best = turn == 0 ? of_group : better(best, of_group);
      }
      if (summary.spans != nullptr && any_lane(groups == 1 << log_groups))
        post_span(span, best_of_lanes(best, 1 << log_lanes, warp_size));
    }
  }

  void launch(context_t& context) {
    const kernel_t kernel = kernel_for<summarise_job_t>(context);
    const int span = 1 << summary.fan.log_span;
    shape_t shape{.threads = fit_threads(kernel, std::clamp(span / run_items, warp_size, most_threads)),
                  .run = 1};
    shape.cover(kernel, ceil_div(call.count.bound(), span) * shape.threads,
                call.count.place() != nullptr ? 8 * shape.resident_blocks(kernel) : INT32_MAX);
    launch_job(kernel, shape, *this, context.stream());
  }

 private:
  GANTRY_DEVICE rank_t better(const rank_t& a, const rank_t& b) { return choose(order.before(b, a), b, a); }

  GANTRY_DEVICE rank_t best_of_packs(std::int64_t first, int stride) {
    auto packs = input.template fetch<pack_items, run_items / pack_items>(first, stride);
    rank_t best = order_t::rank(packs(0, 0));
#pragma unroll
    for (int i = 1; i < run_items; ++i)
      best = better(best, order_t::rank(packs(i / pack_items, i % pack_items)));
    return best;
  }

  /// Among the lanes whose numbers differ from this one's in the bits from `low` up to `high`.
  GANTRY_DEVICE rank_t best_of_lanes(rank_t rank, int low, int high) {
#pragma unroll 1
    for (int mask = low; mask < high; mask *= 2) rank = better(rank, shuffle_xor(rank, mask));
    return rank;
  }

  GANTRY_DEVICE void post_span(std::int64_t span, const rank_t& of_warp) {
    auto& warps = block_shared<rank_t[most_threads / warp_size]>();
    if (lane_id() == 0) warps[warp_id()] = of_warp;
    __syncthreads();
    if (threadIdx.x == 0) {
      rank_t best = of_warp;
      for (int warp = 1; warp < block_warps(); ++warp) best = better(best, warps[warp]);
      detail::write(summary.spans, span, order_t::key_of_rank(best));
    }
    __syncthreads();
  }
};

}  // namespace gantry::detail
