#pragma once

// A block's top k of any number of keys, in one pass and by comparisons alone. Keys that reach a threshold
// are collected in shared memory. When they grow too many, a pivot from a sample thins them and becomes the
// threshold, as in Floyd and Rivest's selection. The sample decides only how long that takes: the entries
// that are sorted in the end always include the best k.

#include <bit>
#include <cstddef>
#include <cstdint>

#include <gantry/kernels/detail/top_k/block_ranking.cuh>
#include <gantry/kernels/detail/top_k/ranked_keys.cuh>
#include <gantry/kernels/detail/top_k/tuning.hpp>
#include <gantry/kernels/detail/warp/warp_tile.cuh>

namespace gantry::detail {

/// The whole block calls its members, and has a power of two of threads.
template <class Order>
class block_selection_t {
 public:
  using key_t = typename Order::key_t;
  using entry_t = typename Order::entry_t;
  static constexpr int run = tuning::top_k_run(sizeof(key_t));
  using loaded_t = striped_keys_t<Order, run>;

  /// Room for `limit` candidates and a tile more, for as many survivors and their places, and for a nominee
  /// from each thread.
  static constexpr std::size_t shared_bytes(int threads, int limit) {
    return sizeof(entry_t) * (2 * limit + (run + 1) * threads) + sizeof(int) * limit;
  }

  /// `limit` is at least `3 * k`.
  GANTRY_DEVICE block_selection_t(Order& order, int k, int limit) : order_(order), k_(k), limit_(limit) {}

  GANTRY_DEVICE static int threads() { return static_cast<int>(blockDim.x); }
  GANTRY_DEVICE static int tile_items() { return run * threads(); }
  GANTRY_DEVICE static entry_t* candidates() { return reinterpret_cast<entry_t*>(dynamic_shared()); }
  /// Room for `limit` integers, which is the caller's.
  GANTRY_DEVICE int* notes() const { return reinterpret_cast<int*>(nominees() + threads()); }

  /// Some `k` keys reach it, or it is padding.
  entry_t threshold = Order::padding();

  /// Collects from `tiles` tiles, which `load(turn, keys)` reads. Returns the number of candidates, which is
  /// at most `limit`, and not far above `k`.
  template <class Load>
  GANTRY_DEVICE int collect(int tiles, Load load) {
    __syncthreads();
    if (threadIdx.x == 0) counts().candidates = 0;
    loaded_t loaded;
#pragma unroll 1
    for (int turn = 0; turn <= tiles; ++turn) {
      const keys_t keys = turn > 0 ? keys_t(loaded) : keys_t();
      if (turn < tiles) load(turn, loaded);
      if (turn == 0) continue;
      const int reached = append(keys, contenders(keys, turn == 1));
      if (__syncthreads_or(static_cast<int>(reached > limit_)) != 0 ||
          (turn == tiles && any_lane(counts().candidates > max(2 * k_, 64)))) [[unlikely]]
        thin();
    }
    return counts().candidates;
  }

  GANTRY_DEVICE bool is_bounded() const {
    return any_lane(Order::place_of(threshold) != Order::place_of(Order::padding()));
  }

 private:
  using keys_t = ranked_keys_t<Order, run>;

  struct counts_t {
    int candidates;
    int survivors;
  };

  GANTRY_DEVICE static counts_t& counts() { return block_shared<counts_t>(); }
  GANTRY_DEVICE entry_t* survivors() const { return candidates() + limit_ + tile_items(); }
  GANTRY_DEVICE entry_t* nominees() const { return survivors() + limit_; }

  /// A bit for each key that reaches the threshold, which a first tile or one of neighbours may raise.
  ///
  /// The k-th best of the threads' own best keys is a threshold that few more than `k` keys reach. Ranks
  /// alone are compared so much sooner that a thread can give two. If that lets whole warps through, ties
  /// must be broken. Where a threshold does so with neighbours, they are ordered or tied, and a few threads
  /// have the best `k`.
  GANTRY_DEVICE unsigned contenders(const keys_t& keys, bool is_first) {
    const bool neighbours = any_lane(keys.are_neighbours());
    const int wanted = neighbours ? ceil_div(k_, run) : k_;
    const bool may_raise = (is_first || neighbours) && wanted <= threads() / (Order::is_radix ? 1 : 2);
    if constexpr (Order::is_radix) {
      if (may_raise && !neighbours) {
        cuda::std::less<> before;
        using rank_t = typename Order::rank_t;
        const rank_t bests[]{keys.template best_rank<0, 2>(), keys.template best_rank<1, 2>()};
        // There are no candidates yet.
        threshold = Order::bound(reached_by(k_, bests, reinterpret_cast<rank_t*>(candidates()), before));
      }
    }
    const unsigned passing = keys.reaching(order_, threshold);
    if (!may_raise && !is_first) return passing;
    const bool lets_through = any_lane(passing != 0) && !any_lane(passing != keys.slots());
    // The barrier also shows all threads that the count of candidates is cleared.
    if (__syncthreads_or(static_cast<int>(lets_through)) == 0 || !may_raise) [[likely]]
      return passing;
    const entry_t raised = reached_by<1>(wanted, {keys.bound(order_, neighbours)}, nominees(), order_);
    threshold = one_of_two(threshold, raised, true, order_);
    return keys.reaching_by_entries(order_, threshold);
  }

  /// Adds the `passing` keys to the candidates. Returns where this thread's end.
  GANTRY_DEVICE int append(const keys_t& keys, unsigned passing) {
    if (!any_lane(passing != 0)) return 0;
    // Where all keys pass, a run for each lane would put all lanes in one bank.
    const bool all = !any_lane(passing != (1U << run) - 1);
    int at = 0;
    if (all ? lane_id() == 0 : passing != 0)
      at = atomicAdd(&counts().candidates, all ? run * warp_size : __popc(passing));
    if (all) {
      at = __shfl_sync(all_lanes, at, 0);
#pragma unroll
      for (int i = 0; i < run; ++i) candidates()[at + lane_id() + i * warp_size] = keys.entry(i);
      return at + run * warp_size;
    }
    for (; passing != 0; passing &= passing - 1)
      candidates()[at++] = keys.entry_at(__ffs(static_cast<int>(passing)) - 1);
    __syncwarp();
    return at;
  }

  /// Leaves between `k` and `limit` candidates, and raises the threshold to the last of them.
  GANTRY_DEVICE void thin() {
    const int count = counts().candidates;
    // A thread nominates the best of as many as put at most about half of the nominees among the winners.
    const int drawn = max(min(count / (2 * k_), count / threads()), 1);
    const float expected = static_cast<float>(k_ * drawn * threads()) / static_cast<float>(count);
    const int margin = 1 + static_cast<int>(sqrtf(expected));
    int wanted = static_cast<int>(expected) + 2 * margin;
#pragma unroll 1
    for (int attempt = 0; attempt < 6; ++attempt) {
      if (threadIdx.x == 0) counts().survivors = 0;
      threshold =
          reached_by<1>(min(max(wanted, 1), threads()), {nominee(count, drawn, attempt)}, nominees(), order_);
      const int survived = sift(count);
      if (any_lane(survived >= k_ && survived <= limit_)) {
        for (int i = static_cast<int>(threadIdx.x); i < survived; i += threads())
          candidates()[i] = survivors()[i];
        set_count(survived);
        return;
      }
      wanted += survived < k_ ? 2 * margin : -margin;
      __syncthreads();
    }
    sort_in_block(candidates(), count, order_);
    threshold = candidates()[k_ - 1];
    set_count(k_);
  }

  GANTRY_DEVICE static void set_count(int count) {
    if (threadIdx.x == 0) counts().candidates = count;
    __syncthreads();
  }

  /// The best of `drawn` candidates. Steps of the golden ratio spread the sample evenly, whatever pattern
  /// they lie in.
  GANTRY_DEVICE entry_t nominee(int count, int drawn, int attempt) {
    constexpr unsigned golden = 0x9e3779b9;
    unsigned fraction = (attempt * threads() + threadIdx.x) * drawn * golden;
    entry_t best = candidates()[__umulhi(fraction, count)];
#pragma unroll 4
    for (int i = 1; i < drawn; ++i) {
      fraction += golden;
      best = one_of_two(best, candidates()[__umulhi(fraction, count)], true, order_);
    }
    __syncwarp();
    return best;
  }

  /// Copies the candidates that reach the threshold to the survivors, as far as they fit, and counts them.
  GANTRY_DEVICE int sift(int count) {
#pragma unroll 1
    for (int first = static_cast<int>(threadIdx.x); first < count; first += 32 * threads()) {
      const int end = min(count, first + 32 * threads());
      unsigned passing = 0;
      unsigned bit = 1;
#pragma unroll 4
      for (int i = first; i < end; i += threads(), bit *= 2) {
        if (!order_(threshold, candidates()[i])) passing |= bit;
      }
      if (passing == 0) continue;
      for (int at = atomicAdd(&counts().survivors, __popc(passing)); passing != 0 && at < limit_; ++at) {
        survivors()[at] = candidates()[first + (__ffs(static_cast<int>(passing)) - 1) * threads()];
        passing &= passing - 1;
      }
    }
    __syncthreads();
    return counts().survivors;
  }

  Order& order_;
  int k_;
  int limit_;
};

}  // namespace gantry::detail
