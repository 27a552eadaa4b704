#pragma once

// The types that a primitive reads, writes and accumulates in.

#include <concepts>
#include <cstdint>
#include <iterator>
#include <limits>
#include <type_traits>

struct __half;
struct __nv_bfloat16;

namespace gantry::detail {

template <class T>
concept number = std::is_arithmetic_v<T> || std::is_same_v<T, __half> || std::is_same_v<T, __nv_bfloat16>;

template <class It>
using item_of_t = std::remove_cv_t<typename std::iterator_traits<It>::value_type>;

/// An output's item type, or void where it names none.
template <class Out>
struct output_traits_t {
  using type = void;
};
template <class Out>
  requires requires { typename item_of_t<Out>; }
struct output_traits_t<Out> {
  using type = item_of_t<Out>;
};
template <class Out>
using written_by_t = typename output_traits_t<Out>::type;

#ifdef __CUDACC_EXTENDED_LAMBDA__
template <class F>
inline constexpr bool is_host_device_lambda = __nv_is_extended_host_device_lambda_closure_type(F);
/// nvcc gives the host a placeholder for a `__device__` lambda, and only a declared result survives that.
template <class F>
inline constexpr bool hides_result = __nv_is_extended_device_lambda_closure_type(F) &&
                                     !__nv_is_extended_device_lambda_with_preserved_return_type(F);
#else
template <class F>
inline constexpr bool is_host_device_lambda = false;
template <class F>
inline constexpr bool hides_result = false;
#endif

/// `T`, or the item that it stands for where it is a reference in disguise, as Thrust's are.
template <class T>
struct proxy_traits_t {
  using type = T;
};
template <class T>
  requires std::is_convertible_v<T, typename T::value_type> &&
           (!std::is_pointer_v<decltype(&std::declval<T&>())>)
struct proxy_traits_t<T> {
  using type = typename T::value_type;
};
template <class T>
using value_of_t = typename proxy_traits_t<std::remove_cvref_t<T>>::type;

/// What `f(arguments...)` returns, or void where the host cannot see it or the call is ill-formed.
template <class F, class... Arguments>
struct call_traits_t {
  using type = void;
};
template <class F, class... Arguments>
  requires(!hides_result<F>) && requires(F& f, Arguments... arguments) { f(arguments...); }
struct call_traits_t<F, Arguments...> {
  using type = value_of_t<decltype(std::declval<F&>()(std::declval<Arguments&>()...))>;
};
template <class F, class... Arguments>
using visible_result_t = typename call_traits_t<F, Arguments...>::type;

/// The type that holds both an `A` and a `B`: `std::common_type`, extended to halves and to classes. Void
/// stands for "no opinion".
template <class A, class B>
constexpr auto wider() {
  if constexpr (std::is_void_v<A> || std::is_void_v<B>) {
    return std::conditional<std::is_void_v<A>, B, A>{};
  } else if constexpr (std::is_arithmetic_v<A> && std::is_arithmetic_v<B>) {
    return std::common_type<A, B>{};
  } else if constexpr (number<A> && number<B> && !std::is_same_v<A, B>) {
    if constexpr (std::is_arithmetic_v<A> || std::is_arithmetic_v<B>) {
      return std::conditional<std::is_floating_point_v<A> || std::is_integral_v<B>, A, B>{};
    } else {
      return std::type_identity<float>{};  // A half and a bfloat16.
    }
  } else {
    constexpr bool b_is_wider = !std::is_convertible_v<B, A> || sizeof(B) > sizeof(A);
    return std::conditional<std::is_convertible_v<A, B> && b_is_wider, B, A>{};
  }
}
template <class A, class B>
using wider_t = typename decltype(wider<A, B>())::type;

/// An output whose items can be read back. What one that discards or transforms them names is not what it
/// takes.
template <class Out, class O = written_by_t<Out>>
concept stores_items = !std::is_void_v<O> && !std::is_empty_v<O> &&
                       requires(Out out) { requires std::is_convertible_v<decltype(out[0]), O>; };

template <class A, class Out, class O = written_by_t<Out>>
using widened_by_t =
    wider_t<A, std::conditional_t<stores_items<Out> && (std::is_void_v<A> || std::is_constructible_v<A, O>),
                                  O, void>>;

/// Whether a `T` takes an `Item` with no more loss than their common type would.
template <class T, class Item>
inline constexpr bool holds = std::is_same_v<wider_t<T, Item>, T>;
template <std::integral T, std::integral Item>
inline constexpr bool holds<T, Item> = std::numeric_limits<T>::digits >= std::numeric_limits<Item>::digits;

/// The accumulator of a reduce or a scan. Any argument may be void.
template <class Init, class Item, class Out = void, class Total = void>
using accumulator_t = widened_by_t<widened_by_t<wider_t<Init, Item>, Out>, Total>;

}  // namespace gantry::detail
