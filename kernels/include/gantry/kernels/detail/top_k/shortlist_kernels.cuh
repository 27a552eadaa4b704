#pragma once

// A sample gives a threshold that somewhat more than k keys reach, as in Floyd and Rivest's selection, and
// one pass lists those keys. The sample is drawn anew for each call, so no input is worse than another. The
// list says itself whether it holds the best k, so the sample decides only how long the call takes.

#include <cstdint>

#include <gantry/kernels/detail/grid/launch.cuh>
#include <gantry/kernels/detail/sort/sampled_row.cuh>
#include <gantry/kernels/detail/top_k/block_ranking.cuh>
#include <gantry/kernels/detail/top_k/ranked_keys.cuh>
#include <gantry/kernels/detail/top_k/tuning.hpp>
#include <gantry/kernels/detail/warp/block_scan.cuh>
#include <gantry/kernels/detail/warp/warp_tile.cuh>

namespace gantry::detail {

/// The entries that reach the threshold, in no order.
template <class Entry>
struct shortlist_t {
  struct head_t {  // NOLINT(clang-analyzer-optin.performance.Padding): it parts two cache lines.
    Entry threshold;
    /// It counts those that did not fit too. Its own line keeps atomics from holding up reads of the
    /// threshold.
    alignas(line_bytes) int size;
  };

  head_t* head = nullptr;    ///< Null if no list is made.
  Entry* entries = nullptr;  ///< The nominees, until the threshold is chosen.
  int capacity = 0;

  GANTRY_DEVICE bool holds_best(int k) const {
    return head != nullptr && head->size >= k && head->size <= capacity;
  }
};

/// What the kernels that make or read a shortlist know of a call.
template <class Key, class Compare>
struct sampled_keys_t {
  using order_t = entry_order_t<Key, Compare>;
  using entry_t = typename order_t::entry_t;

  const Key* keys;
  count_t count;  ///< Well below 2^31.
  int k;
  order_t order;
  tuning::sampling_t sampling;
  shortlist_t<entry_t> list{};

  GANTRY_DEVICE int size() const { return static_cast<int>(count.read()); }
  GANTRY_DEVICE entry_t entry(int place) const { return order_t::entry(keys[place], place); }
};

/// Each warp nominates the best of a few random keys.
template <class Keys>
struct nominate_job_t {
  static constexpr int most_threads = 128;
  static constexpr int fewest_blocks = 0;

  Keys from;

  GANTRY_DEVICE void run() {
    const int size = from.size();
    if (size == 0) return;
    const int draws = from.sampling.draws(size, from.k);
    const auto seed = static_cast<std::uint64_t>(clock64()) << 24;
    for (auto nominee = static_cast<int>(grid_warp_id()); any_lane(nominee < from.sampling.nominees);
         nominee += static_cast<int>(grid_warps())) {
      auto best = Keys::order_t::padding();
#pragma unroll 4
      for (int draw = lane_id(); draw < draws; draw += warp_size) {
        const auto place = static_cast<int>(sampled_row(0, size, seed + nominee * draws + draw));
        best = one_of_two(best, from.entry(place), true, from.order);
      }
#pragma unroll 1
      for (int mask = 1; mask < warp_size; mask *= 2)
        best = one_of_two(best, shuffle_xor(best, mask), true, from.order);
      if (lane_id() == 0) from.list.entries[nominee] = best;
    }
  }

  void launch(context_t& context) {
    const kernel_t kernel = kernel_for<nominate_job_t>(context);
    shape_t shape{.threads = fit_threads(kernel, most_threads), .run = 1};
    shape.cover(kernel, from.sampling.nominees * warp_size);
    launch_job(kernel, shape, *this, context.stream());
  }
};

/// One block sorts the nominees, takes the threshold from them, and empties the list.
template <class Keys>
struct threshold_job_t {
  using entry_t = typename Keys::entry_t;
  static constexpr int most_threads = 512;
  static constexpr int fewest_blocks = 0;

  Keys from;

  GANTRY_DEVICE void run() {
    const int size = from.size();
    const int nominees = from.sampling.nominees;
    const int rank = size > 0 ? from.sampling.threshold_rank(size, from.k) : nominees;
    auto* const sorted = reinterpret_cast<entry_t*>(dynamic_shared());
    if (any_lane(rank < nominees)) {
      for (int i = static_cast<int>(threadIdx.x); i < nominees; i += static_cast<int>(blockDim.x))
        sorted[i] = from.list.entries[i];
      sort_in_block(sorted, nominees, from.order);
    }
    if (threadIdx.x == 0) *from.list.head = {rank < nominees ? sorted[rank] : Keys::order_t::padding(), 0};
  }

  void launch(context_t& context) {
    const kernel_t kernel = kernel_for<threshold_job_t>(context);
    const shape_t shape{.threads = fit_threads(kernel, most_threads),
                        .blocks = 1,
                        .shared_bytes = from.sampling.nominees * sizeof(entry_t)};
    launch_job(kernel, shape, *this, context.stream(), /*follows_own=*/true);
  }
};

/// Lists the keys that reach the threshold.
template <class Keys>
struct shortlist_job_t {
  using order_t = typename Keys::order_t;
  using key_t = typename order_t::key_t;
  static constexpr int run_items = tuning::top_k_run(sizeof(key_t));
  static constexpr int warp_items = warp_size * run_items;
  static constexpr int most_threads = tuning::top_k_threads;
  static constexpr int fewest_blocks = order_t::is_radix ? 5 : 2;

  Keys from;

  GANTRY_DEVICE void run() {
    const int size = from.size();
    const auto threshold = from.list.head->threshold;
    iterator_input_t<const key_t*> input{from.keys};
    const auto tile_items = static_cast<int>(blockDim.x) * run_items;
    for (std::int64_t first = std::int64_t{blockIdx.x} * tile_items; any_lane(first < size);
         first += std::int64_t{gridDim.x} * tile_items) {
      striped_keys_t<order_t, run_items> loaded;
      loaded.load(input, 0,
                  {static_cast<int>(first) + warp_id() * warp_items + lane_id(), log_warp_size, size});
      const ranked_keys_t keys(loaded);
      unsigned passing = keys.reaching(from.order, threshold);
      if (__syncthreads_or(static_cast<int>(passing)) == 0) continue;
      const block_sum_t<int> found = block_sum(__popc(passing));
      auto& start = block_shared<int>();
      if (threadIdx.x == 0) start = atomicAdd(&from.list.head->size, found.total);
      __syncthreads();
      for (int at = start + found.before; passing != 0 && at < from.list.capacity; passing &= passing - 1)
        from.list.entries[at++] = keys.entry_at(__ffs(static_cast<int>(passing)) - 1);
      __syncwarp();
    }
  }

  void launch(context_t& context) {
    const kernel_t kernel = kernel_for<shortlist_job_t>(context);
    shape_t shape{.threads = fit_threads(kernel, most_threads), .run = run_items};
    shape.cover(kernel, from.count.bound());
    shape.fit_to(kernel, from.count);
    launch_job(kernel, shape, *this, context.stream(), /*follows_own=*/true);
  }
};

}  // namespace gantry::detail
