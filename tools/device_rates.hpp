#pragma once

#include <gantry/context/device_info.hpp>

namespace gantry::tools {

/// Medians, in bytes for each second and in seconds.
struct device_rates_t {
  double copy = 0;            ///< On the device, counting bytes both read and written.
  double host_to_device = 0;  ///< From and to pinned memory.
  double device_to_host = 0;
  double launch_queued = 0;  ///< For each of many empty kernels back to back.
  double launch_and_wait = 0;
};

device_rates_t measure_rates(const device_t& device);

}  // namespace gantry::tools
