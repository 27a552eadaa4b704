#pragma once

// How keys are compared. Sort, merge, search and join share this, so that each takes what another gives.

#include <cuda/std/functional>

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/detail/core/bytes.cuh>
#include <gantry/kernels/detail/core/operators.cuh>

namespace gantry::detail {

template <class Key>
concept radix_key = number<Key> && sizeof(Key) <= 8 && !one_of<Key, wchar_t, char8_t, char16_t, char32_t>;

/// The order of a radix sort. Floating-point keys go as by `<`, with the two zeros equal, and a NaN beyond
/// the infinity of its sign. Unlike `<`, that is a strict weak order, without which a merge loses keys.
template <class Key, bool descending>
struct radix_order_t {
  static constexpr bool runs_on_host = true;
  static constexpr bool descends = descending;

  GANTRY_HOST_DEVICE static auto rank(const Key& key) {
    if constexpr (!floating_number<Key>) {
      return key;
    } else {
      using word_t = std::make_signed_t<word_of_t<sizeof(Key)>>;
      const auto bits = recast<word_t>(key);
      constexpr auto magnitude = static_cast<word_t>(~std::uint64_t{0} >> (65 - 8 * sizeof(Key)));
      return static_cast<word_t>(bits < 0 ? -(bits & magnitude) : bits);
    }
  }

  /// The operands may be of any types that `Key` holds.
  template <class A, class B>
  GANTRY_HOST_DEVICE bool operator()(const A& first, const B& second) const {
    const auto a = rank(detail::convert<Key>(first));
    const auto b = rank(detail::convert<Key>(second));
    return descending ? b < a : a < b;
  }
};

template <class Compare>
inline constexpr bool is_radix_order = false;
template <class Key, bool descending>
inline constexpr bool is_radix_order<radix_order_t<Key, descending>> = radix_key<Key>;

template <class Key, class Compare>
concept standard_greater = one_of<Compare, cuda::std::greater<>, cuda::std::greater<Key>>;
template <class Key, class Compare>
concept orders_by_radix =
    (radix_key<Key> || std::is_same_v<Key, __int128_t>) &&
    (one_of<Compare, cuda::std::less<>, cuda::std::less<Key>> || standard_greater<Key, Compare>);

/// A `radix_order_t` for the standard `less` and `greater` over numbers, and otherwise `compare` itself.
template <class Key, class Compare>
auto ordering(const Compare& compare) {
  using plain_t = decltype(portable(compare));
  if constexpr (orders_by_radix<Key, plain_t>) {
    return radix_order_t<Key, standard_greater<Key, plain_t>>{};
  } else {
    return portable(compare);
  }
}

/// `==`, for halves too.
template <class Key>
struct equal_keys_t {
  static constexpr bool runs_on_host = number<Key> || gantry::runs_on_host<Key>;

  GANTRY_HOST_DEVICE bool operator()(const Key& a, const Key& b) const {
    return detail::convert<promoted_t<Key>>(a) == detail::convert<promoted_t<Key>>(b);
  }
};

/// The first index in [first, last) where `before(index)` is false, or `last`. Whatever `before` answers, it
/// is asked only about that range.
template <class Index = std::int64_t, class Before>
GANTRY_HOST_DEVICE Index partition_index(std::type_identity_t<Index> first, std::type_identity_t<Index> last,
                                         Before before) {
  while (first < last) {
    const Index middle = (first + last) >> 1;
    if (before(middle)) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }
  return first;
}

}  // namespace gantry::detail
