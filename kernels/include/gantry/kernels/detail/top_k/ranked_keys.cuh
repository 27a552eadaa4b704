#pragma once

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/detail/segmented_sort/striped_keys.cuh>

namespace gantry::detail {

/// The ranks of a stripe's keys, and what a selection asks of them. It leaves the keys' registers free for
/// the next tile's loads.
template <class Order, int capacity>
class ranked_keys_t {
 public:
  using key_t = typename Order::key_t;
  using rank_t = typename Order::rank_t;
  using entry_t = typename Order::entry_t;

  ranked_keys_t() = default;
  GANTRY_DEVICE explicit ranked_keys_t(const striped_keys_t<Order, capacity>& loaded)
      : stripe_(loaded.stripe) {
#pragma unroll
    for (int i = capacity - 1; i >= 0; --i) {
      ranks_[i] = Order::rank(loaded.keys[i].get());
      if constexpr (loses_zeros) {
        // The compiler would otherwise keep the key, and rank it again for each use.
        if constexpr (sizeof(rank_t) == 4) asm("" : "+r"(ranks_[i]));
        const std::uint32_t top = loaded.keys[i].words[(sizeof(key_t) - 1) / 4] << (-sizeof(key_t) % 4 * 8);
        signs_ = __funnelshift_l(top, signs_, 1);
      }
    }
  }

  /// A bit for each real key.
  GANTRY_DEVICE unsigned slots() const { return (1U << stripe_.size) - 1; }
  GANTRY_DEVICE bool are_neighbours() const { return stripe_.log_stride == 0; }

  /// For a `slot` with a key, which is known at compile time.
  GANTRY_DEVICE entry_t entry(int slot) const { return entry_of(ranks_[slot], slot); }

  /// For any slot with a key. Registers cannot be indexed, so this is a tree of selections.
  GANTRY_DEVICE entry_t entry_at(int slot) const { return entry_of(rank_among<capacity>(0, slot), slot); }

  /// For numbers: the best of every `step`-th key from `first` on. With no key, it is the filler's.
  template <int first = 0, int step = 1>
  GANTRY_DEVICE rank_t best_rank() const {
    rank_t best = ranks_[first];
#pragma unroll
    for (int i = first + step; i < capacity; i += step) best = min(best, ranks_[i]);
    return best;
  }

  /// A bound that only the best key reaches, or with `all` the first that a whole stripe reaches. Padding, if
  /// there are too few keys.
  GANTRY_DEVICE entry_t bound(Order& order, bool all = false) const {
    int slot = 0;
    rank_t rank = ranks_[0];
#pragma unroll
    for (int i = 1; i < capacity; ++i) {
      const bool takes = is_comparable(i) && order.before(ranks_[i], rank) != all;
      rank = choose(takes, ranks_[i], rank);
      slot = takes ? i : slot;
    }
    return choose(stripe_.size >= (all ? capacity : 1), Order::bound(rank, stripe_.place(slot)),
                  Order::padding());
  }

  /// For numbers: a bit for each key whose rank is at most `last`.
  GANTRY_DEVICE unsigned reaching(rank_t last) const {
    unsigned mask = 0;
#pragma unroll
    for (int i = 0; i < capacity; ++i) add_if(ranks_[i] <= last, mask, 1U << i);
    return mask & slots();
  }

  /// A bit for each key whose entry is `threshold` or goes before it. The whole warp calls it.
  GANTRY_DEVICE unsigned reaching(Order& order, const entry_t& threshold) const {
    if constexpr (Order::is_radix) {
      // Mostly a thread's keys lie all before the threshold's place or all after it, and ranks decide.
      const rank_t bar = Order::rank_of(threshold);
      const int early = slots_up_to(threshold);
      if (!any_lane(early < stripe_.size && (early > 0 || bar == 0))) [[likely]]
        return reaching(bar - (early == 0 ? 1 : 0));
    }
    return reaching_by_entries(order, threshold);
  }

  /// The same, with no shortcut.
  GANTRY_DEVICE unsigned reaching_by_entries(Order& order, const entry_t& threshold) const {
    if (!Order::is_radix && Order::place_of(threshold) == Order::place_of(Order::padding())) return slots();
    const rank_t bar = Order::rank_of(threshold);
    const int early = slots_up_to(threshold);
    unsigned mask = 0;
#pragma unroll
    for (int i = 0; i < capacity; ++i)
      add_if(is_comparable(i) && order.precedes(ranks_[i], i, bar, early), mask, 1U << i);
    return mask & slots();
  }

 private:
  static constexpr bool loses_zeros = Order::is_radix && floating_number<key_t>;

  GANTRY_DEVICE bool is_comparable(int slot) const { return Order::is_radix || slot < stripe_.size; }

  GANTRY_DEVICE int slots_up_to(const entry_t& entry) const {
    return stripe_.slots_before(min(Order::place_of(entry), INT32_MAX - 1) + 1);
  }

  GANTRY_DEVICE entry_t entry_of(const rank_t& rank, int slot) const {
    if constexpr (Order::is_radix) {
      return Order::entry_of_rank(rank, stripe_.place(slot), signs_ >> slot & 1);
    } else {
      return Order::bound(rank, stripe_.place(slot));
    }
  }

  template <int count>
  GANTRY_DEVICE rank_t rank_among(int first, int slot) const {
    if constexpr (count == 1) {
      return ranks_[first];
    } else {
      return choose((slot & count / 2) == 0, rank_among<count / 2>(first, slot),
                    rank_among<count / 2>(first + count / 2, slot));
    }
  }

  stripe_t<capacity> stripe_;
  rank_t ranks_[capacity]{};
  std::uint32_t signs_ = 0;
};

}  // namespace gantry::detail
