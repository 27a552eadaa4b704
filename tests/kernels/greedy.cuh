#pragma once

#include <cstdint>

namespace gantry::test {

/// Needs more than 128 registers. With no `rounds` it returns `index`.
__device__ std::uint64_t greedy(std::int64_t index, int rounds);

}  // namespace gantry::test
