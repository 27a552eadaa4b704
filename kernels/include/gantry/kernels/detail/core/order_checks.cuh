#pragma once

// Whether keys can be compared as a call asks. As in checks.cuh, each check fails with one plain message and
// then gives false.

#include <type_traits>
#include <utility>

#include <gantry/context/buffer.hpp>
#include <gantry/kernels/detail/core/checks.cuh>
#include <gantry/kernels/detail/core/order.cuh>

namespace gantry::detail {

/// Whether a comparator's parameter has a fixed type, which would narrow a `Key` that it compares to an
/// `Other`.
template <class Compare, class Key, class Other>
concept takes_narrowed =
    requires { &Compare::operator(); } && (number<Key> || integer<Key>) &&
    (requires(Compare& compare, short_cut_t<Key, true> key, const Other& other) { compare(key, other); } ||
     requires(Compare& compare, short_cut_t<Key, true> key, const Other& other) { compare(other, key); });

/// Whether a comparator's `Result` can say yes or no. Any other number than a bool may be a difference, as
/// `qsort` takes. Void is also what the host sees of a `__device__` function's deduced result, so only the
/// device refuses it.
template <class Result>
constexpr bool is_answer() {
#ifndef __CUDA_ARCH__
  if (std::is_void_v<Result>) return true;
#endif
  using result_t = std::remove_cvref_t<Result>;
  return std::is_constructible_v<bool, Result> && (std::is_same_v<result_t, bool> || !number<result_t>);
}

/// Whether this pass of the compiler sees only a placeholder for what `Compare` returns.
#ifdef __CUDA_ARCH__
template <class Compare>
inline constexpr bool is_hidden_from_host = false;
#else
template <class Compare>
inline constexpr bool is_hidden_from_host = hides_result<Compare>;
#endif

/// The checks of a comparator that gets an `A` and a `B`, either way round.
template <class Compare, class A, class B>
constexpr bool check_comparisons() {
  constexpr bool callable = requires(Compare& compare, const A& a, const B& b) {
    compare(a, b);
    compare(b, a);
  };
  if constexpr (callable) {
    check_device_operator<Compare, A, B>();
    check_device_operator<Compare, B, A>();
    constexpr bool answers =
        is_hidden_from_host<Compare> ||
        is_answer<decltype(std::declval<Compare&>()(std::declval<const A&>(), std::declval<const B&>()))>();
    constexpr bool whole = !takes_narrowed<Compare, A, B> && !takes_narrowed<Compare, B, A>;
    static_assert(
        answers,
        "gantry: the comparator must return whether its first key goes before its second, as a bool");
    static_assert(
        whole || !answers,
        "gantry: the comparator's parameters would narrow the keys: widen them, or use one such as less<>");
    return answers && whole;
  } else if constexpr (buffer<Compare>) {
    static_assert(
        callable,
        "gantry: a buffer stands where the comparator belongs: the calls that take values end in _pairs");
  } else if constexpr (one_of<Compare, cuda::std::less<>, cuda::std::greater<>>) {
    static_assert(
        callable,
        "gantry: the keys have no operator < for less, or > for greater: define it, or pass a comparator");
  } else {
    static_assert(callable, "gantry: the comparator must take two keys, by value or by const reference");
  }
  return false;
}

/// The type in which a key and a needle are compared, or void if there is none that both convert to.
template <class Key, class Needle>
constexpr auto compared_as() {
  if constexpr (number<Key> && stands_for_number<Needle>) {
    return wider<Key, decltype(+std::declval<Needle&>())>();
  } else if constexpr (number<Needle> && stands_for_number<Key>) {
    return compared_as<Needle, Key>();
  } else {
    using both_t = wider_t<Key, Needle>;
    return std::conditional<converts_to<Key, both_t> && converts_to<Needle, both_t>, both_t, void>{};
  }
}
template <class Key, class Needle>
using compared_as_t = typename decltype(compared_as<Key, Needle>())::type;

/// Whether `Compare` can order `Key`s, and place `Needle`s among them.
template <class Compare, class Key, class Needle = Key>
constexpr bool check_order() {
  if constexpr (!functor_traits_t<Compare>::may_order) {
    static_assert(
        functor_traits_t<Compare>::may_order,
        "gantry: this standard functor is no order: pass less or greater, by which the keys are sorted");
  } else if constexpr (check_functor<Compare>()) {
    using plain_t = typename functor_traits_t<Compare>::portable_t;
    if constexpr (orders_by_radix<compared_as_t<Key, Needle>, plain_t>) {
      return true;
    } else {
      return check_comparisons<plain_t, Key, Needle>();
    }
  }
  return false;
}

template <class Key>
constexpr bool check_equality() {
  constexpr bool compares = requires { std::declval<promoted_t<Key>>() == std::declval<promoted_t<Key>>(); };
  static_assert(compares, "gantry: the keys have no operator ==, which says where a run ends");
  check_device_operator<cuda::std::equal_to<>, Key>();
  return compares;
}

/// The checks of a call that puts keys in order, and moves their values with them.
template <class Keys, class Values, class KeysOut, class ValuesOut, class Compare>
constexpr bool check_sort() {
  return check_copy<KeysOut, item_of_t<Keys>>() && check_copy<ValuesOut, item_of_t<Values>>() &&
         check_order<Compare, item_of_t<Keys>>();
}

}  // namespace gantry::detail
