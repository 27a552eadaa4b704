#pragma once

// The types that a primitive reads and writes.

#include <iterator>
#include <string_view>
#include <type_traits>

namespace gantry::detail {

template <class T, class... Choices>
concept one_of = (std::is_same_v<T, Choices> || ...);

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

/// No trait tells a lambda from a functor, but the name that nvcc gives it does.
template <class F>
consteval bool is_named_lambda() {
  return std::string_view(__PRETTY_FUNCTION__).find("F = lambda [") != std::string_view::npos;
}

#ifdef __CUDACC_EXTENDED_LAMBDA__
template <class F>
inline constexpr bool is_host_device_lambda = __nv_is_extended_host_device_lambda_closure_type(F);
/// nvcc gives the host a placeholder for a `__device__` lambda, and only a declared result survives that.
template <class F>
inline constexpr bool hides_result = __nv_is_extended_device_lambda_closure_type(F) &&
                                     !__nv_is_extended_device_lambda_with_preserved_return_type(F);
template <class F>
inline constexpr bool is_host_lambda =
    !is_host_device_lambda<F> && !__nv_is_extended_device_lambda_closure_type(F) && is_named_lambda<F>();
#else
template <class F>
inline constexpr bool is_host_device_lambda = false;
template <class F>
inline constexpr bool hides_result = false;
template <class F>
inline constexpr bool is_host_lambda = is_named_lambda<F>();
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

/// An output whose items can be read back. What one that discards or transforms them names is not what it
/// takes.
template <class Out, class O = written_by_t<Out>>
concept stores_items = !std::is_void_v<O> && !std::is_empty_v<O> &&
                       requires(Out out) { requires std::is_convertible_v<decltype(out[0]), O>; };

/// The items that an output stores, or void.
template <class Out>
using stored_by_t = std::conditional_t<stores_items<Out>, written_by_t<Out>, void>;

}  // namespace gantry::detail
