#pragma once

// The top k of short segments, for k up to 32. A group of lanes keeps a segment's best entries so far in
// order, one to a lane. The k-th best of the lanes' own best keys is a threshold that few more than k keys of
// a tile reach. Those are dealt out through shared memory, one to a lane, and sorted and merged in.

#include <cstddef>
#include <cstdint>

#include <gantry/kernels/detail/grid/launch.cuh>
#include <gantry/kernels/detail/top_k/ranked_keys.cuh>
#include <gantry/kernels/detail/top_k/tuning.hpp>
#include <gantry/kernels/detail/top_k/winners.cuh>
#include <gantry/kernels/detail/warp/block_scan.cuh>
#include <gantry/kernels/detail/warp/warp_tile.cuh>

namespace gantry::detail {

/// The whole warp calls its members, each group for its own segment.
template <class Order>
class group_selection_t {
 public:
  using key_t = typename Order::key_t;
  using entry_t = typename Order::entry_t;
  static constexpr int run = tuning::top_k_run(sizeof(key_t));
  /// Of dynamic shared memory.
  static constexpr std::size_t thread_bytes = run * (sizeof(pack_t<key_t>) + sizeof(std::uint16_t));

  GANTRY_DEVICE group_selection_t(Order& order, int log_lanes, int k)
      : order_(order), log_lanes_(log_lanes), k_(k) {}

  GANTRY_DEVICE int lanes() const { return 1 << log_lanes_; }
  GANTRY_DEVICE int lane() const { return lane_id() & (lanes() - 1); }

  /// Returns the entry whose rank is `lane()`, if that is below `k` and `size`.
  template <class Input>
  GANTRY_DEVICE entry_t select(Input& input, std::int64_t first, int size) {
    entry_t kept = Order::padding();
#pragma unroll 1
    for (int start = 0; any_lane(start < size); start += run << log_lanes_) {
      striped_keys_t<Order, run> loaded;
      loaded.load(input, first, {start + lane(), log_lanes_, size});
#pragma unroll
      for (int i = 0; i < run; ++i) room().keys[i * warp_size + lane_id()] = loaded.keys[i];
      const keys_t keys(loaded);
      const unsigned passing = contenders(keys, start > 0, kept);
      if (!any_lane(passing != 0)) continue;
      const share_t share = deal(passing);
#pragma unroll 1
      for (int at = share.first; any_lane(at < share.end); at += lanes()) {
        entry_t entry = at + lane() < share.end ? dealt(at + lane(), start) : Order::padding();
        sort_lanes(entry, lanes(), order_);
        if (any_lane(start > 0 || at > share.first)) {
          entry = one_of_two(kept, shuffle_xor(entry, lanes() - 1), true, order_);
          merge_lanes(entry, lanes(), order_);
        }
        kept = entry;
      }
      __syncwarp();
    }
    return kept;
  }

 private:
  using keys_t = ranked_keys_t<Order, run>;

  /// A warp's shared memory.
  struct room_t {
    pack_t<key_t> keys[run * warp_size];
    std::uint16_t contenders[run * warp_size];  ///< Where each is among the keys.
  };

  /// A group's stretch of the contenders.
  struct share_t {
    int first;
    int end;
  };

  GANTRY_DEVICE static room_t& room() { return reinterpret_cast<room_t*>(dynamic_shared())[warp_id()]; }

  template <class T>
  GANTRY_DEVICE T kth(const T& item) const {
    return detail::shuffle(item, lane_id() - lane() + k_ - 1);
  }

  /// A bit for each key that may be among the best k so far. It tries thresholds that cost more and more,
  /// until one leaves few: the k-th entry that is kept, the k-th of the lanes' best ranks, and the same with
  /// ties broken.
  GANTRY_DEVICE unsigned contenders(const keys_t& keys, bool has_kept, const entry_t& kept) {
    unsigned passing = keys.slots();
    if (has_kept) passing = keys.reaching(order_, kth(kept));
    if constexpr (Order::is_radix) {
      if (!any_lane(__popc(passing) > 2)) return passing;
      auto best = keys.best_rank();
      cuda::std::less<> before;
      sort_lanes(best, lanes(), before);
      passing &= keys.reaching(kth(best));
    }
    if (!any_lane(__popc(passing) > (Order::is_radix ? 4 : 1))) return passing;
    entry_t best = keys.bound(order_);
    sort_lanes(best, lanes(), order_);
    return passing & keys.reaching_by_entries(order_, kth(best));
  }

  GANTRY_DEVICE share_t deal(unsigned passing) const {
    const int end = warp_running_sum(__popc(passing));
    const int first = end - __popc(passing);
    for (std::uint16_t* to = room().contenders + first; passing != 0; ++to) {
      const int slot = 31 - __clz(static_cast<int>(passing));
      passing ^= 1U << slot;
      *to = slot * warp_size + lane_id();
    }
    __syncwarp();
    return {detail::shuffle(first, lane_id() - lane()), detail::shuffle(end, lane_id() | (lanes() - 1))};
  }

  /// `start` is the place of the tile.
  GANTRY_DEVICE entry_t dealt(int nth, int start) const {
    const unsigned at = room().contenders[nth];
    return Order::entry(room().keys[at].get(), start + (at / warp_size << log_lanes_) + (at & (lanes() - 1)));
  }

  Order& order_;
  int log_lanes_;
  int k_;
};

template <class Input, class Selection>
struct top_k_group_job_t {
  using key_t = typename Selection::key_t;
  using order_t = entry_order_t<key_t, typename Selection::compare_t>;
  static constexpr int most_threads = tuning::top_k_threads;
  static constexpr int narrow_blocks = Input::packs && order_t::is_radix ? 5 : 3;
  static constexpr int fewest_blocks = sizeof(key_t) <= 4 ? narrow_blocks : 2;

  Input input;
  Selection call;
  tuning::groups_t groups;

  GANTRY_DEVICE void run() {
    if constexpr (check_items<Input, key_t>()) {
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
        // Shuffles keep the compiler from working the interval out again at each use.
        const int size = detail::shuffle(mine ? static_cast<int>(items.size) : -1, lane_id());
        const auto entry = selection.select(input, detail::shuffle(items.first, lane_id()), size);
        const int rank = selection.lane();
        if (rank < min(k, size)) {
          call.winners.put(segment, rank, order_t::key_of(entry), order_t::place_of(entry));
        } else if (size >= 0 && rank < k) {
          call.winners.put_none(segment, rank);
        }
        __syncwarp();
      }
    }
  }

  void launch(context_t& context) {
    const kernel_t kernel = kernel_for<top_k_group_job_t>(context);
    constexpr std::size_t thread_bytes = group_selection_t<order_t>::thread_bytes;
    shape_t shape{.threads = fit_threads(kernel, most_threads, thread_bytes), .run = 1};
    shape.shared_bytes = shape.threads * thread_bytes;
    shape.cover(kernel, call.segmentation.segments.bound() << groups.log_lanes,
                std::int64_t{tuned<tuning::top_k_t>.group_waves} * shape.resident_blocks(kernel));
    launch_job(kernel, shape, *this, context.stream());
  }
};

}  // namespace gantry::detail
