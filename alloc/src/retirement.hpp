#pragma once

#include <functional>

namespace gantry::detail {

/// Winds up a dead allocator. `close` gives back what it can, and returns whether that was all. If not, as
/// when a graph still holds memory, it is kept and tried again: a graph's own callback may not call CUDA.
void retire(std::function<bool()> close) noexcept;

/// Tries the kept ones again.
void resume_retirements() noexcept;

}  // namespace gantry::detail
