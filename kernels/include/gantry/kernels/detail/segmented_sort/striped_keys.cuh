#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include <gantry/kernels/detail/core/inputs.cuh>
#include <gantry/kernels/detail/segmented_sort/bitonic.cuh>

namespace gantry::detail {

/// An address in global memory, as a value whose origin the compiler forgets. It would otherwise work all of
/// it out again behind each test of a bound, where this leaves one instruction or none.
template <class T>
GANTRY_DEVICE T* settled(T* address) {
  asm("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
  return address;
}

/// A thread's keys of a tile, which lie a stride apart. Numbers are filled up with the last key of their
/// order, and then need no test of which are real.
template <class Order, int capacity>
class striped_keys_t {
 public:
  using key_t = typename Order::key_t;
  using rank_t = typename Order::rank_t;
  using entry_t = typename Order::entry_t;
  static constexpr int log_capacity = std::countr_zero(1U * capacity);

  /// Takes the keys at `place`, `place + 2^log_stride`, ... below `end`, where places count from `first`. The
  /// whole warp calls it.
  template <bool mostly_full = true, class Input>
  GANTRY_DEVICE void load(Input& input, std::int64_t first, int place, int log_stride, int end) {
    place_ = place;
    log_stride_ = log_stride;
    size_ = slots_before(end);
    const auto reader = reader_at(input, first + place, 1 << log_stride);
    // With no branch among them, a function's loads overlap.
    if (mostly_full && !any_lane(size_ < capacity)) {
#pragma unroll
      for (int i = 0; i < capacity; ++i) keys_[i] = to_words(reader(i));
    } else {
#pragma unroll
      for (int i = 0; i < capacity; ++i) {
        keys_[i] = Order::filler();
        if (i < size_) keys_[i] = to_words(reader(i));
      }
    }
  }

  /// A bit for each real key.
  GANTRY_DEVICE unsigned slots() const { return (1U << size_) - 1; }

  GANTRY_DEVICE key_t key(int slot) const { return keys_[slot].get(); }

  /// For a `slot` that is known at compile time. One with no key gives an entry after all real ones.
  GANTRY_DEVICE entry_t entry(int slot) const {
    const entry_t entry = Order::entry(keys_[slot].get(), place_ + (slot << log_stride_));
    return choose(is_comparable(slot), entry, Order::padding());
  }

  /// For any slot with a key. Registers cannot be indexed, so this is a tree of selections.
  GANTRY_DEVICE entry_t entry_at(int slot) const {
    return Order::entry(key_among<capacity>(0, slot).get(), place_ + (slot << log_stride_));
  }

  /// The entry that goes first, or padding if there is no key.
  GANTRY_DEVICE entry_t best_entry(Order& order) const {
    int slot = 0;
    rank_t best = rank(0);
#pragma unroll
    for (int i = 1; i < capacity; ++i) {
      const bool better = is_comparable(i) && order.before(rank(i), best);
      best = choose(better, rank(i), best);
      slot = better ? i : slot;
    }
    return choose(size_ > 0, entry_at(slot), Order::padding());
  }

  GANTRY_DEVICE unsigned slot_bit(const entry_t& entry) const {
    return size_ > 0 ? 1U << ((Order::place_of(entry) - place_) >> log_stride_) : 0;
  }

  /// A bit for each key whose entry is `threshold` or goes before it.
  GANTRY_DEVICE unsigned reaching(Order& order, const entry_t& threshold) const {
    if (!Order::is_radix && Order::place_of(threshold) == Order::place_of(Order::padding())) return slots();
    const auto early =
        static_cast<unsigned>(slots_before(min(Order::place_of(threshold), INT32_MAX - 1) + 1));
    unsigned mask = 0;
#pragma unroll
    for (int i = 0; i < capacity; ++i) {
      if (is_comparable(i) && order.precedes(rank(i), i, Order::rank_of(threshold), early)) mask |= 1U << i;
    }
    return mask & slots();
  }

 private:
  GANTRY_DEVICE bool is_comparable(int slot) const { return Order::is_radix || slot < size_; }
  GANTRY_DEVICE rank_t rank(int slot) const { return Order::rank(keys_[slot].get()); }
  GANTRY_DEVICE int slots_before(int place) const {
    return min(max(((place - place_ - 1) >> log_stride_) + 1, 0), capacity);
  }

  template <int count>
  GANTRY_DEVICE pack_t<key_t> key_among(int first, int slot) const {
    if constexpr (count == 1) {
      return keys_[first];
    } else {
      return choose((slot & count / 2) == 0, key_among<count / 2>(first, slot),
                    key_among<count / 2>(first + count / 2, slot));
    }
  }

  template <class Input>
  GANTRY_DEVICE static auto reader_at(Input& input, std::int64_t first, int stride) {
    if constexpr (std::is_same_v<decltype(pointer_of(input)), const key_t*>) {
      const key_t* const start = settled(input.items + first);
      asm("" : "+r"(stride));  // Each address is then one multiply-add.
      return [=](int i) { return start[std::int64_t{stride} * i]; };
    } else {
      return [&input, first, stride](int i) { return detail::convert<key_t>(input(first + i * stride)); };
    }
  }

  pack_t<key_t> keys_[capacity];
  int place_ = 0;
  int log_stride_ = 0;
  int size_ = 0;
};

}  // namespace gantry::detail
