#pragma once

// Holders for items that need have no default constructor, no assignment and no identity.

#include <cstdint>
#include <new>
#include <type_traits>

#include <gantry/kernels/detail/core/iterator_checks.cuh>
#include <gantry/kernels/detail/core/numbers.cuh>
#include <gantry/kernels/detail/core/types.cuh>

namespace gantry::detail {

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
  return detail::convert<T>(op(a, b));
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
    ::new (static_cast<void*>(out + index)) item_t(detail::convert<item_t>(item));
  } else if constexpr (half_number<stored_by_t<Out>>) {
    check_device_iterator<Out, stored_by_t<Out>>();
    out[index] = detail::convert<stored_by_t<Out>>(item);
  } else {
    check_device_iterator<Out, const T&>();
    out[index] = item;
  }
}

/// A null pointer stands for a scan's total that is not wanted.
template <class Total>
GANTRY_HOST_DEVICE bool is_wanted(const Total& total) {
  if constexpr (std::is_pointer_v<Total>) {
    return total != nullptr;
  } else {
    return true;
  }
}

template <class Total, class T>
GANTRY_HOST_DEVICE void write_total(Total& total, const T& item) {
  if (is_wanted(total)) detail::write(total, 0, item);
}

/// What an inclusive scan has for `init`.
struct no_init_t {};

/// Not `cuda::ceil_div`, whose header would add a fifth to the time that a file with a scan takes to compile.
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
