#pragma once

// The type that a reduce or a scan does its arithmetic in. Void stands for a type that is absent or hidden.

#include <cstdint>
#include <string>
#include <type_traits>

#include <gantry/context/detail/refuse.hpp>
#include <gantry/kernels/detail/core/numbers.cuh>
#include <gantry/kernels/detail/core/values.cuh>

namespace gantry::detail {

/// A type that holds both an `A` and a `B`. Among numbers it is their common type if that will do. A 64-bit
/// integer beside a floating-point number has nothing wider than `double`, and rounds.
template <class A, class B>
constexpr auto wider() {
  if constexpr (std::is_void_v<A> || std::is_void_v<B> || std::is_same_v<A, B>) {
    return std::conditional<std::is_void_v<A>, B, A>{};
  } else if constexpr (number<A> && number<B>) {
    using common_t = std::common_type_t<promoted_t<A>, promoted_t<B>>;
    if constexpr ((holds_exactly<common_t, A> && holds_exactly<common_t, B>)) {
      return std::type_identity<common_t>{};
    } else if constexpr (floating_number<common_t>) {
      return std::type_identity<double>{};
    } else {
      return std::conditional<(sizeof(common_t) < 8), std::int64_t, __int128_t>{};
    }
  } else {
    constexpr bool b_is_wider = !std::is_convertible_v<B, A> || sizeof(B) > sizeof(A);
    return std::conditional<std::is_convertible_v<A, B> && b_is_wider, B, A>{};
  }
}
template <class A, class B>
using wider_t = typename decltype(wider<A, B>())::type;

/// Whether a `T` takes an `Item` with no more loss than any type would.
template <class T, class Item>
inline constexpr bool holds = std::is_same_v<wider_t<T, Item>, T>;
template <std::integral T, std::integral Item>
inline constexpr bool holds<T, Item> = holds_exactly<T, Item>;

/// An enumeration, or a class that converts to one kind of number.
template <class Item>
concept stands_for_number =
    !number<Item> && requires(Item item) { requires std::is_arithmetic_v<decltype(+item)>; };

/// The type for all `Item`s and for one `Init`. An integer `init` is mostly a literal 0, so it is its value
/// that must fit, and `start_value` checks that.
template <class Init, class Item>
constexpr auto with_init() {
  if constexpr (std::is_integral_v<Init> && number<Item>) {
    using common_t = std::common_type_t<Init, promoted_t<Item>>;
    return std::conditional<holds_exactly<common_t, Item>, common_t, std::int64_t>{};
  } else if constexpr (number<Init> && stands_for_number<Item>) {
    return with_init<Init, decltype(+std::declval<Item>())>();
  } else {
    return std::type_identity<promoted_t<wider_t<Init, Item>>>{};
  }
}

/// `A`, as an output of `O`s widens it. Integers stay integers and keep their sign, but take the width that
/// the output shows to be needed.
template <class A, class O>
constexpr auto widened() {
  if constexpr (std::is_integral_v<A> && floating_number<O>) {
    return std::conditional<(sizeof(A) < 8), std::int64_t, A>{};
  } else if constexpr (std::is_integral_v<A> && std::is_integral_v<O>) {
    if constexpr (std::is_signed_v<A> && sizeof(O) > sizeof(A)) {
      return std::make_signed<O>{};
    } else {
      return std::conditional<(holds_exactly<O, A> && digits<O> > digits<A>), O, A>{};
    }
  } else if constexpr (number<A> && number<O>) {
    return std::conditional<holds_exactly<O, A>, O, A>{};
  } else {
    constexpr bool takes_part = std::is_void_v<A> || std::is_constructible_v<A, O>;
    return std::type_identity<promoted_t<wider_t<A, std::conditional_t<takes_part, O, void>>>>{};
  }
}

template <class Init, class Item, class Out, class Total>
constexpr auto accumulator() {
  using init_t = std::conditional_t<std::is_same_v<Init, no_init_t>, void, Init>;
  // Where a lambda's result is hidden, the output is the best guess at it. The kernel checks the guess.
  using guess_t = std::conditional_t<number<init_t> && number<stored_by_t<Out>>, stored_by_t<Out>, void>;
  using items_t =
      typename decltype(with_init<init_t, std::conditional_t<std::is_void_v<Item>, guess_t, Item>>())::type;
  return widened<typename decltype(widened<items_t, stored_by_t<Out>>())::type, stored_by_t<Total>>();
}
template <class Init, class Item, class Out = void, class Total = void>
using accumulator_t = typename decltype(accumulator<Init, Item, Out, Total>())::type;

/// What items are summed in when nothing else is said.
template <class Item>
using sum_t = std::conditional_t<
    std::is_integral_v<Item>,
    std::conditional_t<std::is_signed_v<Item> || std::is_same_v<Item, bool>, std::int64_t, std::uint64_t>,
    promoted_t<Item>>;

/// `init` as the accumulator `T`, or `no_init_t`. Throws if its value would change.
template <class T, class Init>
auto start_value(const Init& init) {
  if constexpr (std::is_same_v<Init, no_init_t>) {
    return init;
  } else {
    const T start = detail::convert<T>(init);
    if constexpr (std::is_integral_v<Init> && number<T>) {
      // On the host, a long double has every 64-bit integer.
      if (!holds_exactly<T, Init> && static_cast<long double>(start) != static_cast<long double>(init)) {
        refuse("the init " + std::to_string(init),
               " would change in the type of the items: give it their type, or one that holds both");
      }
    }
    return start;
  }
}

}  // namespace gantry::detail
