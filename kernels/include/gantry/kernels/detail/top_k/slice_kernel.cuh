#pragma once

// A sample sort of the best k candidates in one launch, in which no block waits for another. All blocks sort
// the same sample, and each takes two neighbouring splitters from it. It reads every candidate, counts those
// before its slice, which gives its place in the output, and sorts those in it.

#include <cstddef>
#include <cstdint>

#include <gantry/kernels/detail/top_k/shortlist_kernels.cuh>

namespace gantry::detail {

/// The candidates are the shortlist if that holds the best k, and otherwise all keys.
template <class Keys, class Winners>
struct slice_job_t {
  using order_t = typename Keys::order_t;
  using entry_t = typename Keys::entry_t;
  static constexpr int most_threads = tuning::top_k_slice_threads;
  static constexpr int fewest_blocks = 1;
  static constexpr std::size_t candidate_bytes = sizeof(entry_t) + sizeof(int);

  Keys from;
  Winners winners;
  int slices = 0;
  int capacity = 0;  ///< The candidates that shared memory holds: at least as many as the samples.

  GANTRY_DEVICE void run() {
    const int k = min(from.k, from.size());
    for (std::int64_t rank = k + grid_warp_id() * warp_size + lane_id(); rank < from.k;
         rank += grid_warps() * warp_size)
      winners.put_none(0, rank);
    const bool listed = any_lane(from.list.holds_best(k));
    const candidates_t candidates{listed, listed ? from.list.head->size : from.size()};
    if (any_lane(k == 0)) return;
    for (auto slice = static_cast<int>(blockIdx.x); slice < slices; slice += static_cast<int>(gridDim.x))
      sort_slice(slice, candidates, k);
  }

 private:
  static constexpr int batch = tuning::top_k_run(sizeof(typename order_t::key_t));

  struct candidates_t {
    bool listed;
    int size;
  };

  /// The entries after `low`, if there is one, up to and with `high`.
  struct bounds_t {
    bool has_low;
    entry_t low;
    entry_t high;
  };

  struct counts_t {
    int before;
    int within;
  };

  GANTRY_DEVICE static int thread() { return static_cast<int>(threadIdx.x); }
  GANTRY_DEVICE static int threads() { return static_cast<int>(blockDim.x); }
  GANTRY_DEVICE static entry_t* sorted() { return reinterpret_cast<entry_t*>(dynamic_shared()); }
  /// The numbers of the candidates to sort next.
  GANTRY_DEVICE int* picks() const { return reinterpret_cast<int*>(sorted() + capacity); }

  GANTRY_DEVICE void sort_slice(int slice, const candidates_t& candidates, int k) {
    const int samples = min(from.sampling.splitter_samples, candidates.size);
    const int likely = tuning::sampling_t::likely_winners(samples, candidates.size, k);
    const int first = slice * likely / slices;
    const int last = (slice + 1) * likely / slices;
    if (any_lane(first == last)) return;
    sort_picked(candidates, samples,
                [&](int i) { return static_cast<int>(sampled_row(i, candidates.size / samples, 0)); });
    bounds_t bounds{first > 0, sorted()[max(first - 1, 0)], sorted()[last - 1]};
    // The last slice goes on past its splitter, if too few candidates reach that.
    const entry_t end = choose(last == likely, order_t::padding(), bounds.high);

    // One round is the rule. Each gets further than the last, unless the comparator is no order.
    for (counts_t previous{-1, 0};;) {
      const counts_t counts = pick(candidates, bounds);
      const bool advances = counts.before > previous.before ||
                            (counts.before == previous.before && counts.within < previous.within);
      if (any_lane(counts.before >= k || !advances)) return;
      previous = counts;
      sort_picked(candidates, min(counts.within, capacity), [&](int i) { return picks()[i]; });
      if (any_lane(counts.within > capacity)) {
        bounds.high = sorted()[capacity * capacity / 2 / counts.within];
        continue;
      }
      for (int i = thread(); i < min(counts.within, k - counts.before); i += threads())
        winners.put(0, counts.before + i, order_t::key_of(sorted()[i]), order_t::place_of(sorted()[i]));
      if (any_lane(counts.before + counts.within >= k ||
                   order_t::place_of(bounds.high) == order_t::place_of(end)))
        return;
      bounds = {true, bounds.high, end};
    }
  }

  /// Sorts `count` candidates, whose numbers `number(i)` gives.
  template <class Number>
  GANTRY_DEVICE void sort_picked(const candidates_t& candidates, int count, Number number) {
    __syncthreads();
#pragma unroll 2
    for (int i = thread(); i < count; i += threads())
      sorted()[i] = candidates.listed ? from.list.entries[number(i)] : from.entry(number(i));
    sort_in_block(sorted(), count, from.order);
  }

  /// Counts the candidates before and within the bounds, and picks the latter. If they are too many, it picks
  /// a random sample of them, by reservoir sampling.
  GANTRY_DEVICE counts_t pick(const candidates_t& candidates, const bounds_t& bounds) {
    auto& counts = block_shared<counts_t>();
    if (thread() == 0) counts = {};
    __syncthreads();
    int before = 0;
    const auto read_all = [&](auto entry_at) {
#pragma unroll 1
      for (int first = warp_id() * batch * warp_size + lane_id(); first < candidates.size;
           first += batch * threads()) {
        const int size = min(ceil_div(candidates.size - first, warp_size), batch);
        entry_t entries[batch];
#pragma unroll
        for (int i = 0; i < batch; ++i) {
          entries[i] = order_t::padding();
          if (i < size) entries[i] = entry_at(first, i * warp_size);
        }
        unsigned early = 0;
        unsigned within = 0;
#pragma unroll
        for (int i = 0; i < batch; ++i) {
          add_if(!from.order(bounds.low, entries[i]), early, 1U << i);
          add_if(!from.order(bounds.high, entries[i]), within, 1U << i);
        }
        if (!bounds.has_low) early = 0;
        before += __popc(early);
        for (within &= ~early & ((1U << size) - 1); within != 0; within &= within - 1)
          keep(first + (__ffs(static_cast<int>(within)) - 1) * warp_size, atomicAdd(&counts.within, 1));
      }
    };
    if (candidates.listed) {
      read_all([&](int first, int offset) { return (from.list.entries + first)[offset]; });
    } else {
      read_all(
          [&](int first, int offset) { return order_t::entry((from.keys + first)[offset], first + offset); });
    }
    __syncwarp();
    before = warp_fold<warp_fold_t::sum>(before);
    if (lane_id() == 0) atomicAdd(&counts.before, before);
    __syncthreads();
    return counts;
  }

  GANTRY_DEVICE void keep(int number, int nth) const {
    const auto slot = static_cast<int>(nth < capacity ? nth : sampled_row(0, nth + 1, number));
    if (slot < capacity) atomicExch(picks() + slot, number);
  }
};

}  // namespace gantry::detail
