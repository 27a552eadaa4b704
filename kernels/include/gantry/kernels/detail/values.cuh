#pragma once

// Holders for items that need have no default constructor, no assignment and no identity.

#include <cstdint>
#include <new>
#include <type_traits>

#define GANTRY_DEVICE __device__ __forceinline__
#define GANTRY_HOST_DEVICE __host__ __device__ __forceinline__

#define GANTRY_PRAGMA(text) _Pragma(#text)
/// A macro, since clang-format takes the brackets in a pragma for comparisons.
#define GANTRY_UNROLL_FOR(T) GANTRY_PRAGMA(unroll unroll_for<T>)

namespace gantry::detail {

/// Loops over an item's words are unrolled only for items that can live in registers.
template <class T>
inline constexpr int unroll_for = sizeof(T) <= 128 ? 128 : 1;

/// Room for a `T`.
template <class T>
union raw_t {
  T value;

  GANTRY_HOST_DEVICE raw_t() {}  // NOLINT(*-use-equals-default): that one would be deleted.
  GANTRY_HOST_DEVICE raw_t(const T& item) : value(item) {}  // NOLINT(*-explicit-constructor)
  raw_t(const raw_t&) = default;
  GANTRY_HOST_DEVICE raw_t(const raw_t& other)
    requires(!std::is_trivially_copy_constructible_v<T>)
      : value(other.value) {}
  raw_t& operator=(const raw_t&) = delete;
  GANTRY_HOST_DEVICE void set(const T& item) { ::new (static_cast<void*>(this)) T(item); }
};

/// `op(a, b)` as a `T`. The operands are copies, so an operator may take them in any way.
template <class T, class Op>
GANTRY_HOST_DEVICE T combine(Op& op, T a, T b) {
  return static_cast<T>(op(a, b));
}

/// The fold of the items seen so far, which may be none.
template <class T>
struct partial_t {
  raw_t<T> raw;
  bool present = false;

  GANTRY_HOST_DEVICE const T& operator*() const { return raw.value; }
  GANTRY_HOST_DEVICE void reset(const T& item) {
    raw.set(item);
    present = true;
  }
  template <class Op>
  GANTRY_HOST_DEVICE void append(Op& op, const T& item) {
    reset(present ? detail::combine(op, raw.value, item) : item);
  }
};

template <class Out, class T>
GANTRY_HOST_DEVICE void write(Out& out, long long index, const T& item) {
  if constexpr (std::is_pointer_v<Out>) {
    using item_t = std::remove_cv_t<std::remove_pointer_t<Out>>;
    ::new (static_cast<void*>(out + index)) item_t(static_cast<item_t>(item));
  } else {
    out[index] = item;
  }
}

/// Writes a scan's total, unless it is a null pointer.
template <class Total, class T>
GANTRY_HOST_DEVICE void write_total(Total& total, const T& item) {
  if constexpr (std::is_pointer_v<Total>) {
    if (total == nullptr) return;
  }
  detail::write(total, 0, item);
}

/// What an inclusive scan has for `init`.
struct no_init_t {};

/// The type that an `init` brings to the accumulator, and an `init` as the accumulator `T`.
template <class Init>
using init_type_t = std::conditional_t<std::is_same_v<Init, no_init_t>, void, Init>;
template <class T, class Init>
auto widen_init(const Init& init) {
  return static_cast<std::conditional_t<std::is_same_v<Init, no_init_t>, no_init_t, T>>(init);
}

template <class T>
GANTRY_HOST_DEVICE constexpr T ceil_div(T a, std::type_identity_t<T> b) {
  return a / b + static_cast<T>(a % b != 0);
}

/// `std::clamp`, for the device too.
GANTRY_HOST_DEVICE constexpr std::int64_t clamp(std::int64_t value, std::int64_t low, std::int64_t high) {
  if (value < low) return low;
  return value < high ? value : high;
}

/// `value` brought into [0, most].
GANTRY_HOST_DEVICE constexpr int clamp_to(std::int64_t value, int most) {
  return static_cast<int>(clamp(value, 0, most));
}

}  // namespace gantry::detail
