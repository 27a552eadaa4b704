#pragma once

// What makes a scan inclusive or exclusive. `Init` is `no_init_t` for the first, and `T` for the second.

#include <type_traits>

#include <gantry/kernels/detail/core/values.cuh>

namespace gantry::detail {

/// What a scan starts from.
template <class T, class Init>
GANTRY_HOST_DEVICE partial_t<T> start_of(const Init& init) {
  partial_t<T> start;
  if constexpr (std::is_same_v<Init, T>) start.reset(init);
  return start;
}

/// Appends an item to a scan, and returns the scan's result for it.
template <class Init, class T, class Op>
GANTRY_HOST_DEVICE T scan_step(partial_t<T>& running, const T& item, Op& op) {
  const partial_t<T> before = running;
  running.append(op, item);
  return std::is_same_v<Init, T> ? *before : *running;
}

}  // namespace gantry::detail
