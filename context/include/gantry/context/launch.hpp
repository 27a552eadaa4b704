#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <type_traits>

#include <gantry/context/abstract_context.hpp>
#include <gantry/context/detail/call_scope.hpp>
#include <gantry/context/detail/kernel.hpp>
#include <gantry/context/plan.hpp>

namespace gantry {

/// Queues a kernel on the context's stream. Arguments convert as in a plain call, and the opt-in to large
/// shared memory is done. A plan beyond the limits of the kernel or the context throws
/// `std::invalid_argument`, and an empty one does nothing.
template <class... Params>
void launch(void (*kernel)(Params...), const launch_plan_t& plan, context_t& context,
            std::type_identity_t<Params>... arguments) {
  std::array<void*, sizeof...(Params)> addresses{static_cast<void*>(std::addressof(arguments))...};
  const detail::kernel_t described(kernel, context);
  const call_t call{.name = "launch", .count = detail::thread_count(plan), .kernel = described.name()};
  const detail::call_scope_t scope(call, context);
  described.launch_checked(plan, context.stream(), addresses.data());
}

/// The plan that fills the context's SMs once with this kernel, which should loop over its items.
template <class... Params>
launch_plan_t occupancy_plan(void (*kernel)(Params...), context_t& context,
                             const shared_need_t& shared = {}) {
  const detail::kernel_t described(kernel, context);
  launch_plan_t plan = occupancy_plan(described.needs(), context.props(), shared);
  plan.grid.x = std::min<unsigned>(plan.grid.x, described.max_blocks(plan.block.x, plan.shared_bytes));
  return plan;
}

}  // namespace gantry
