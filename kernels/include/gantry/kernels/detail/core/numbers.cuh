#pragma once

// Which numbers hold which, and how they convert. Nothing here uses the halves' own operators or conversions,
// which PyTorch's build flags take away.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <limits>
#include <type_traits>

#include <gantry/kernels/detail/core/compiler.cuh>

namespace gantry::detail {

template <class T>
concept half_number = std::is_same_v<T, __half> || std::is_same_v<T, __nv_bfloat16>;
template <class T>
concept number = std::is_arithmetic_v<T> || half_number<T>;
template <class T>
concept floating_number = number<T> && !std::is_integral_v<T>;

template <class T>
concept integer = std::is_integral_v<T> || std::is_same_v<T, __int128_t> || std::is_same_v<T, __uint128_t>;

/// Device code that so much as names the type gets a warning.
template <class T>
inline constexpr bool is_long_double = std::is_same_v<T, long double>;

/// `float` for a half, and otherwise `T`.
template <class T>
using promoted_t = std::conditional_t<half_number<T>, float, T>;

/// The bits of an integer's magnitude, or of a floating-point number's significand.
template <class T>
inline constexpr int digits = std::numeric_limits<T>::digits;
template <>
inline constexpr int digits<__half> = 11;
template <>
inline constexpr int digits<__nv_bfloat16> = 8;

/// Whether the number `T` has every value of the number `Item`.
template <class T, class Item>
inline constexpr bool holds_exactly =
    floating_number<Item> ? std::is_same_v<T, Item> || (floating_number<T> && sizeof(T) > sizeof(Item))
                          : digits<T> >= digits<Item> && !(std::is_unsigned_v<T> && std::is_signed_v<Item>);

template <class From, class To>
concept converts_to = (number<From> && number<To>) || std::is_convertible_v<From, To>;

template <class Half, class Real>
GANTRY_HOST_DEVICE Half round_to_half(Real real) {
  if constexpr (std::is_same_v<Half, __half>) {
    return std::is_same_v<Real, float> ? __float2half(real) : __double2half(real);
  } else {
    return std::is_same_v<Real, float> ? __float2bfloat16(real) : __double2bfloat16(real);
  }
}

/// `static_cast`, for halves too.
template <class To, class From>
  requires(number<From> && number<To>) || requires(From from) { static_cast<To>(from); }
GANTRY_HOST_DEVICE To convert(From from) {
  constexpr bool between_numbers = number<From> && number<To> && !std::is_same_v<To, From>;
  if constexpr (between_numbers && std::is_same_v<From, __half>) {
    return detail::convert<To>(__half2float(from));
  } else if constexpr (between_numbers && std::is_same_v<From, __nv_bfloat16>) {
    return detail::convert<To>(__bfloat162float(from));
  } else if constexpr (between_numbers && half_number<To>) {
    return round_to_half<To>(
        static_cast<std::conditional_t<holds_exactly<float, From>, float, double>>(from));
  } else {
    return static_cast<To>(from);
  }
}

}  // namespace gantry::detail
