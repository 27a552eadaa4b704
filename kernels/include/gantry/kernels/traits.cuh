#pragma once

#include <gantry/kernels/detail/core/compiler.cuh>

/// Starts a lambda that runs on every context, the host's included.
#define GANTRY_LAMBDA [=] __host__ __device__

namespace gantry {

/// Whether a functor, an iterator or an item's conversions may run on a host context. A type opts in with
/// `static constexpr bool runs_on_host = true;`, or by a specialisation of this.
template <class T>
inline constexpr bool runs_on_host = false;
template <class T>
  requires requires { T::runs_on_host; }
inline constexpr bool runs_on_host<T> = T::runs_on_host;

/// Whether `op(a, b)` always equals `op(b, a)`, so that reduce may reorder operands. A functor opts in with
/// `static constexpr bool commutes = true;`, or by a specialisation of this.
template <class Op>
inline constexpr bool commutes = false;
template <class Op>
  requires requires { Op::commutes; }
inline constexpr bool commutes<Op> = Op::commutes;

}  // namespace gantry
