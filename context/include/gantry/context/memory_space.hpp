#pragma once

#include <cstddef>

namespace gantry {

enum memory_space_t {
  memory_space_device = 0,
  memory_space_host = 1,  ///< Pinned, and mapped into the device.
  memory_space_managed = 2,
};

/// Every block from a context or an allocator starts on a multiple of this.
inline constexpr std::size_t block_alignment = 256;

/// "device", "pinned host" or "managed"; "unknown" for any other value.
constexpr const char* memory_space_name(memory_space_t space) noexcept {
  switch (space) {
    case memory_space_device:
      return "device";
    case memory_space_host:
      return "pinned host";
    case memory_space_managed:
      return "managed";
  }
  return "unknown";
}

}  // namespace gantry
