#pragma once

#include <array>
#include <sstream>
#include <stdexcept>

#include <gantry/context/memory_space.hpp>

namespace gantry::detail {

inline constexpr std::array all_spaces{memory_space_device, memory_space_host, memory_space_managed};

inline std::size_t index_of(memory_space_t space) {
  const auto index = static_cast<std::size_t>(space);
  if (index >= all_spaces.size()) throw std::invalid_argument("gantry: unknown memory space");
  return index;
}

[[noreturn]] inline void refuse_use(const void* block, memory_space_t space) {
  std::ostringstream text;
  text << "gantry: record_use got " << block << ", which is not the start of a live block of "
       << memory_space_name(space) << " memory";
  throw std::invalid_argument(text.str());
}

}  // namespace gantry::detail
