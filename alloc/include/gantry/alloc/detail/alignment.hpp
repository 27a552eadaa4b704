#pragma once

// Alignment over 256 bytes, on any allocator or context: it is asked for more, and the block starts further
// in. `owner` is that allocator or context, so that handles which share one can free each other's blocks.

#include <cstddef>

#include <gantry/context/memory_space.hpp>

namespace gantry::detail {

/// How much to ask for. Throws unless `alignment` is a power of two.
std::size_t padded(std::size_t bytes, std::size_t alignment);

/// The first aligned address in `block`, which has the padded size.
void* align_block(const void* owner, void* block, memory_space_t space, std::size_t alignment);

/// What `align_block` was given. For any other address, that address.
void* origin_of(const void* owner, void* aligned, memory_space_t space);

/// The same, for a block that is being freed.
void* unalign_block(const void* owner, void* aligned, memory_space_t space, std::size_t alignment) noexcept;

}  // namespace gantry::detail
