#pragma once

// From `ordered_bits` back to a number of any type.

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/detail/sort/radix_key.cuh>

namespace gantry::detail {

/// Both zeros of a floating-point type have the same ordered bits, which leaves one word over: that of the
/// least integer as wide as the key. Here it stands for the negative zero.
template <class Order, class Key>
struct key_of_bits_t {
  using word_t = radix_word_t<Key>;

  GANTRY_DEVICE static word_t zero() { return ordered_bits<Order>(recast<Key>(own_t{0})); }
  GANTRY_DEVICE static word_t minus_zero() { return zero() ^ -word_t{sign}; }

  GANTRY_DEVICE static bool is_minus_zero(const Key& key) {
    return floating_number<Key> && recast<own_t>(key) == sign;
  }

  /// It is 0 for an integer.
  GANTRY_DEVICE static std::uint32_t sign_bit(const Key& key) {
    return floating_number<Key> ? static_cast<std::uint32_t>(recast<own_t>(key) / sign) : 0;
  }

  /// A `sign_bit` is the other way to tell the zeros apart.
  GANTRY_DEVICE static Key key_of(word_t bits, [[maybe_unused]] std::uint32_t sign_bit = 0) {
    if constexpr (floating_number<Key>) {
      // From two's complement to sign and magnitude.
      const auto rank = static_cast<own_t>(bits ^ zero());
      const own_t magnitude = (rank & sign) != 0 ? own_t(-rank) : rank;
      return recast<Key>(own_t(magnitude | (rank & sign) | sign * sign_bit));
    } else {
      return static_cast<Key>(bits ^ zero());
    }
  }

  /// The key that goes after all others.
  GANTRY_DEVICE static Key last() {
    if constexpr (floating_number<Key>) {
      return recast<Key>(Order::descends ? own_t(~own_t{0}) : own_t(~sign));
    } else if constexpr (std::is_same_v<Key, bool>) {
      return !Order::descends;
    } else {
      return static_cast<Key>((std::is_signed_v<Key> ? sign : 0) ^ (Order::descends ? 0 : ~own_t{0}));
    }
  }

 private:
  using own_t = word_of_t<sizeof(Key)>;
  static constexpr own_t sign = own_t{1} << (8 * sizeof(Key) - 1);
};

}  // namespace gantry::detail
