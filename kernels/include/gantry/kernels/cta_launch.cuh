#pragma once

#include <stdexcept>

#include <gantry/context/launch.hpp>
#include <gantry/kernels/detail/core/compiler.cuh>

namespace gantry {
namespace detail {

template <class F>
__global__ void cta_kernel(F f) {
  f(static_cast<int>(threadIdx.x), static_cast<int>(blockIdx.x));
}

}  // namespace detail

/// Calls `f(thread, block)` on the device for every thread of a one-dimensional plan, checked as by `launch`.
/// `f` may use shared memory and barriers.
template <class F>
void cta_launch(F f, const launch_plan_t& plan, context_t& context) {
  if (plan.grid.y > 1 || plan.grid.z > 1 || plan.block.y > 1 || plan.block.z > 1) {
    throw std::invalid_argument("gantry: cta_launch takes a one-dimensional plan; use launch for others");
  }
  const call_t call{.name = "cta_launch", .count = detail::thread_count(plan)};
  const detail::call_scope_t scope(call, context);
  gantry::launch(detail::cta_kernel<F>, plan, context, f);
}

}  // namespace gantry
