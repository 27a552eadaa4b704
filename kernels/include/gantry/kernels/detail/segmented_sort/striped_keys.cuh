#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include <gantry/kernels/detail/core/inputs.cuh>
#include <gantry/kernels/detail/segmented_sort/bitonic.cuh>
#include <gantry/kernels/detail/warp/sweep.cuh>

namespace gantry::detail {

/// An address in global memory, as a value whose origin the compiler forgets. It would otherwise work all of
/// it out again behind each test of a bound, where this leaves one instruction or none.
template <class T>
GANTRY_DEVICE T* settled(T* address) {
  asm("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
  return address;
}

/// The places of a thread's keys in a tile: `first`, `first + 2^log_stride`, ... as far as they are below
/// `end`, and `capacity` at most.
template <int capacity>
struct stripe_t {
  int first = 0;
  int log_stride = 0;
  int size = 0;

  stripe_t() = default;
  GANTRY_DEVICE stripe_t(int first, int log_stride, int end)  // NOLINT(*-shadow)
      : first(first), log_stride(log_stride), size(slots_before(end)) {}

  GANTRY_DEVICE int place(int slot) const { return first + (slot << log_stride); }
  GANTRY_DEVICE int slots_before(int end) const {
    return min(max(((end - first - 1) >> log_stride) + 1, 0), capacity);
  }
};

/// A stripe's keys. Numbers are filled up with the last key of their order, and then need no test of which
/// are real.
template <class Order, int capacity>
struct striped_keys_t {
  using key_t = typename Order::key_t;
  static constexpr int log_capacity = std::countr_zero(1U * capacity);

  stripe_t<capacity> stripe;
  pack_t<key_t> keys[capacity];

  /// Places count from `origin`. The whole warp calls it.
  template <bool mostly_full = true, class Input>
  GANTRY_DEVICE void load(Input& input, std::int64_t origin, const stripe_t<capacity>& places) {
    stripe = places;
    auto next = reader_at(input, origin + stripe.first, 1 << stripe.log_stride);
    // With no branch among them, a function's loads overlap.
    if (mostly_full && !any_lane(stripe.size < capacity)) {
      if constexpr (mostly_full && is_stored<Input> && Input::packs) {
        if (any_lane(stripe.log_stride == 0))
          return load_packs(Input{settled(input.items + origin + stripe.first)});
      }
#pragma unroll
      for (int i = 0; i < capacity; ++i) keys[i] = next(true);
    } else {
#pragma unroll
      for (int i = 0; i < capacity; ++i) keys[i] = next(i < stripe.size);
    }
  }

  /// For a `slot` that is known at compile time. One with no key gives an entry after all real ones.
  GANTRY_DEVICE typename Order::entry_t entry(int slot) const {
    return choose(Order::is_radix || slot < stripe.size, Order::entry(keys[slot].get(), stripe.place(slot)),
                  Order::padding());
  }

 private:
  template <class Input>
  static constexpr bool is_stored = std::is_same_v<Input, iterator_input_t<const key_t*>>;

  template <class Input>
  GANTRY_DEVICE void load_packs(Input input) {
    constexpr int pack_items = sweep_shape_t<Input>::pack_items;
    auto packs = input.template fetch<pack_items, capacity / pack_items>(0, pack_items);
#pragma unroll
    for (int i = 0; i < capacity; ++i) keys[i] = to_words(packs(i / pack_items, i % pack_items));
  }

  /// A function that gives the next key if that exists, and otherwise the filler.
  template <class Input>
  GANTRY_DEVICE static auto reader_at(Input& input, std::int64_t first, int stride) {
    if constexpr (is_stored<Input>) {
      return [at = settled(input.items + first), stride](bool exists) mutable {
        pack_t<key_t> key = Order::filler();
        if (exists) key = to_words(key_t(*at));
        at = settled(at + stride);
        return key;
      };
    } else {
      return [&input, first, stride](bool exists) mutable {
        pack_t<key_t> key = Order::filler();
        if (exists) key = to_words(detail::convert<key_t>(input(first)));
        first += stride;
        return key;
      };
    }
  }
};

}  // namespace gantry::detail
