#pragma once

// Plain cudaMalloc and its kin, on the current device, made safe to call while a capture is under way.

#include <cstddef>

#include <gantry/context/memory_space.hpp>

namespace gantry::detail {

/// Null when memory has run out. Any other failure throws.
void* runtime_alloc(std::size_t bytes, memory_space_t space);

/// Waits for the block's device, whichever is current.
void runtime_free(void* block, memory_space_t space) noexcept;

/// The bytes that the driver has left, or 0 if it cannot say.
std::size_t device_free_bytes() noexcept;

}  // namespace gantry::detail
