#pragma once

#include <gantry/context/abstract_context.hpp>

namespace gantry {

/// Makes what `waiter` queues from now on start after what `other` has queued so far. They may be on
/// different devices. The caller waits only if `waiter` is a host context.
void wait_for(context_t& waiter, context_t& other);

}  // namespace gantry
