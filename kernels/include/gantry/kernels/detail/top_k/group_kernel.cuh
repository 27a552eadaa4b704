#pragma once

// The top k of short segments, for k up to 32. A group of lanes keeps a segment's best entries so far in
// order, one to a lane. Most of a tile's winners are the best of their lanes, so those are sorted and merged
// in at once, and the few others are inserted one by one.

#include <cstdint>

#include <gantry/kernels/detail/grid/launch.cuh>
#include <gantry/kernels/detail/segmented_sort/bitonic.cuh>
#include <gantry/kernels/detail/segmented_sort/striped_keys.cuh>
#include <gantry/kernels/detail/top_k/tuning.hpp>
#include <gantry/kernels/detail/top_k/winners.cuh>

namespace gantry::detail {

/// The whole warp calls its members, each group for its own segment.
template <class Order>
class group_selection_t {
 public:
  using key_t = typename Order::key_t;
  using entry_t = typename Order::entry_t;
  static constexpr int run = tuning::top_k_run(sizeof(key_t));

  GANTRY_DEVICE group_selection_t(Order& order, int log_lanes, int k)
      : order_(order), log_lanes_(log_lanes), k_(k) {}

  GANTRY_DEVICE int lanes() const { return 1 << log_lanes_; }
  GANTRY_DEVICE int lane() const { return lane_id() & (lanes() - 1); }

  /// Returns the entry whose rank is `lane()`, if that is below `k` and `size`.
  template <class Input>
  GANTRY_DEVICE entry_t select(Input& input, std::int64_t first, int size) {
    kept_ = threshold_ = Order::padding();
#pragma unroll 1
    for (int place = lane(); __any_sync(all_lanes, place < size); place += run << log_lanes_) {
      keys_t keys;
      keys.load(input, first, place, log_lanes_, size);
      const unsigned merged = merge_best(keys, !any_lane(place >= lanes()));
      insert_each(keys, keys.reaching(order_, threshold_) & ~merged);
    }
    return kept_;
  }

 private:
  using keys_t = striped_keys_t<Order, run>;

  /// Merges in each lane's best key, unless few would stay. Returns the bit of the key that it took.
  GANTRY_DEVICE unsigned merge_best(const keys_t& keys, bool is_first) {
    entry_t entry = keys.best_entry(order_);
    if (!is_first && __popc(__ballot_sync(all_lanes, order_(entry, threshold_))) <= 4) return 0;
    const unsigned bit = keys.slot_bit(entry);
    sort_lanes(entry, lanes(), order_);
    if (!is_first) {
      entry = one_of_two(kept_, shuffle_xor(entry, lanes() - 1), true, order_);
      merge_lanes(entry, lanes(), order_);
    }
    keep(entry);
    return bit;
  }

  GANTRY_DEVICE void insert_each(const keys_t& keys, unsigned pending) {
    const unsigned group = (all_lanes >> (warp_size - lanes())) << (lane_id() - lane());
    while (any_lane(pending != 0)) {
      // From the back, where the best of an ascending run are.
      const int next = 31 - __clz(static_cast<int>(pending | 1));
      entry_t entry = choose(pending != 0, keys.entry_at(next), Order::padding());
      pending &= ~(1U << next);
      for (unsigned votes = 0; (votes = __ballot_sync(all_lanes, order_(entry, threshold_))) != 0;) {
        const int source = 31 - __clz(static_cast<int>(votes & group));
        const entry_t incoming = detail::shuffle(entry, source);
        const entry_t above = detail::shuffle(kept_, lane_id() - 1);
        entry = choose(lane_id() == source, Order::padding(), entry);
        const bool moves = source >= 0 && order_(incoming, kept_);
        keep(choose(moves, choose(lane() > 0 && order_(incoming, above), above, incoming), kept_));
      }
    }
  }

  GANTRY_DEVICE void keep(const entry_t& entry) {
    kept_ = entry;
    threshold_ = detail::shuffle(entry, lane_id() - lane() + k_ - 1);
  }

  Order& order_;
  int log_lanes_;
  int k_;
  entry_t kept_{};
  entry_t threshold_{};  // The k-th best so far.
};

template <class Input, class Selection>
struct top_k_group_job_t {
  using key_t = typename Selection::key_t;
  using order_t = entry_order_t<key_t, typename Selection::compare_t>;
  static constexpr int most_threads = tuning::top_k_threads;
  static constexpr int fewest_blocks = sizeof(key_t) <= 4 ? 3 : 2;

  Input input;
  Selection call;
  tuning::groups_t groups;

  GANTRY_DEVICE void run() {
    if constexpr (check_selection<Input, key_t, typename Selection::compare_t>()) {
      auto segments = call.segments();
      order_t order{call.compare};
      const auto k = static_cast<int>(call.winners.k);
      group_selection_t<order_t> selection(order, groups.log_lanes, k);
      const int at_once = warp_size >> groups.log_lanes;
      for (std::int64_t first = grid_warp_id() * at_once; any_lane(first < segments.count());
           first += grid_warps() * at_once) {
        const std::int64_t segment = first + (lane_id() >> groups.log_lanes);
        const interval_t items = segments.interval(min(segment, segments.count() - 1));
        const bool mine = segment < segments.count() && items.size <= groups.longest;
        const int size = mine ? static_cast<int>(items.size) : 0;
        const auto entry = selection.select(input, items.first, size);
        const int rank = selection.lane();
        if (rank < min(k, size)) {
          call.winners.put(segment, rank, order_t::key_of(entry), order_t::place_of(entry));
        } else if (mine && rank < k) {
          call.winners.put_none(segment, rank);
        }
        __syncwarp();
      }
    }
  }

  void launch(context_t& context) {
    const kernel_t kernel = kernel_for<top_k_group_job_t>(context);
    shape_t shape{.threads = fit_threads(kernel, most_threads), .run = 1};
    shape.cover(kernel, call.segmentation.segments.bound() << groups.log_lanes,
                std::int64_t{tuned<tuning::top_k_t>.group_waves} * shape.resident_blocks(kernel));
    launch_job(kernel, shape, *this, context.stream());
  }
};

}  // namespace gantry::detail
