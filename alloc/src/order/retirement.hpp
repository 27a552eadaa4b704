#pragma once

#include <functional>

#include <gantry/alloc/backend.hpp>

namespace gantry::detail {

/// Winds up a dead allocator. `close` gives back what it can, and returns whether that was all. If not, as
/// when a graph still holds memory, it is kept and tried again: a graph's own callback may not call CUDA.
void retire(std::function<bool()> close) noexcept;

/// Tries the kept ones again.
void resume_retirements() noexcept;

/// Runs a locked allocator's call to the one below it. No kept allocator is tried again meanwhile, since it
/// may sit on top of the locked one.
void call_upstream(backend_t& backend, const std::function<void()>& call);

}  // namespace gantry::detail
