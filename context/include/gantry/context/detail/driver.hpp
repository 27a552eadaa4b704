#pragma once

// Gantry's way into the driver API. Linking libcuda would keep a program from starting without a driver.

#include <cuda.h>

#include <source_location>

#include <gantry/context/error.hpp>

namespace gantry::detail {

/// The driver's function `name` as of CUDA 12.4, where stream 0 is the legacy stream. Throws without it.
void* driver_entry_point(const char* name);

inline void check_driver(CUresult result, const char* call,
                         std::source_location where = std::source_location::current()) {
  // The two APIs number their errors alike.
  if (result != CUDA_SUCCESS) throw cuda_error_t(static_cast<cudaError_t>(result), call, {}, where);
}

}  // namespace gantry::detail

/// A pointer to the driver's function `name`, looked up on first use. Its signature must not have changed
/// since CUDA 12.4.
#define GANTRY_DRIVER(name)                                                               \
  ([] {                                                                                   \
    static const auto entry =                                                             \
        reinterpret_cast<decltype(&(name))>(::gantry::detail::driver_entry_point(#name)); \
    return entry;                                                                         \
  }())
