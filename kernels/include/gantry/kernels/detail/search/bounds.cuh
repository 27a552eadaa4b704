#pragma once

// Whether a key lies before a needle's lower or upper bound. A search asks that of many keys, so it first
// turns the needle into a `target`, which may be quicker to compare.

#include <limits>
#include <type_traits>

#include <gantry/kernels/detail/core/order.cuh>

namespace gantry::detail {

template <bool lower, class Compare>
struct before_bound_t {
  Compare compare;

  template <class Needle>
  GANTRY_HOST_DEVICE static Needle target(const Needle& needle) {
    return needle;
  }

  template <class Key, class Needle>
  GANTRY_HOST_DEVICE bool operator()(const Key& key, const Needle& needle) {
    if constexpr (lower) {
      return static_cast<bool>(compare(key, needle));
    } else {
      return !compare(needle, key);
    }
  }
};

/// Floating-point keys need no rank of their own. Beside a positive rank their bits compare as their ranks
/// do. Beside a negative one so do their bits with the magnitude inverted, which for a negative key are its
/// rank less 1. So the target is the needle's rank, or 1 less where negative keys decide, and its sign says
/// whether to invert.
template <bool lower, floating_number Number, bool descending>
struct before_bound_t<lower, radix_order_t<Number, descending>> {
  using order_t = radix_order_t<Number, descending>;
  using word_t = std::make_signed_t<word_of_t<sizeof(Number)>>;
  static constexpr word_t magnitude = std::numeric_limits<word_t>::max();
  /// Whether keys of the needle's own rank go with the lesser ones.
  static constexpr bool inclusive = lower == descending;

  order_t compare;

  template <class Needle>
  GANTRY_HOST_DEVICE static word_t target(const Needle& needle) {
    const word_t rank = order_t::rank(detail::convert<Number>(needle));
    const bool inverts = inclusive ? rank < 0 : rank <= 0;
    return inverts ? static_cast<word_t>(rank - 1) : rank;
  }

  template <class Key>
  GANTRY_HOST_DEVICE bool operator()(const Key& key, word_t edge) const {
    const auto inverted = static_cast<word_t>(edge < 0 ? magnitude : 0);
    const auto bits = static_cast<word_t>(recast<word_t>(detail::convert<Number>(key)) ^ inverted);
    return (inclusive ? bits <= edge : bits < edge) != descending;
  }
};

}  // namespace gantry::detail
