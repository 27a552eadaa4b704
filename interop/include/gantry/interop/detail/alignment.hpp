#pragma once

#include <bit>
#include <cstddef>
#include <stdexcept>
#include <string>

#include <gantry/context/memory_space.hpp>

namespace gantry::detail {

inline void require_alignment(std::size_t alignment) {
  if (std::has_single_bit(alignment) && alignment <= block_alignment) return;
  throw std::invalid_argument("gantry: an alignment must be a power of two up to 256, and this is " +
                              std::to_string(alignment));
}

}  // namespace gantry::detail
