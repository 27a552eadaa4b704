#pragma once

// Gantry's way into the driver API. Linking libcuda would keep a program from starting without a driver.

#include <cuda.h>

#include <source_location>

#include <gantry/context/error.hpp>

namespace gantry::detail {

/// The driver's function `name` as of CUDA `version`, such as 12000, where stream 0 is the legacy stream.
/// Without it, throws an error that names that version.
void* driver_entry_point(const char* name, int version);

/// Unique to the current driver context in this process. It changes when a device is reset.
unsigned long long driver_context_id();

inline void check_driver(CUresult result, const char* call,
                         std::source_location where = std::source_location::current()) {
  // The two APIs number their errors alike.
  if (result != CUDA_SUCCESS) throw cuda_error_t(static_cast<cudaError_t>(result), call, {}, where);
}

}  // namespace gantry::detail

/// A pointer to the driver's function `name`, looked up on first use. Its signature must not have changed
/// since CUDA `version`.
#define GANTRY_DRIVER_SINCE(version, name) GANTRY_DRIVER_LOOK_UP(version, name, #name)
/// The same for a function that every driver of CUDA 12 has.
#define GANTRY_DRIVER(name) GANTRY_DRIVER_LOOK_UP(12000, name, #name)

#define GANTRY_DRIVER_LOOK_UP(version, name, text)                                                \
  ([] {                                                                                           \
    static const auto entry =                                                                     \
        reinterpret_cast<decltype(&(name))>(::gantry::detail::driver_entry_point(text, version)); \
    return entry;                                                                                 \
  }())
