#pragma once

#include <cuda_runtime_api.h>

namespace gantry {

/// In place of an ordinal: the calling thread's current device.
inline constexpr int current_device = -1;

/// The number of usable GPUs: 0 with no GPU or no driver. Any other failure throws.
int device_count();

/// `ordinal`, or the current device for `current_device`. Throws an error that names the cause if there is
/// no such device.
int resolve_device(int ordinal);

/// Read from the driver once for each device.
const cudaDeviceProp& device_props(int ordinal);

/// Makes a device current for a scope. It switches only when it must, and switches back without opening
/// a device that was not in use.
class device_guard_t {
 public:
  explicit device_guard_t(int ordinal);
  device_guard_t(const device_guard_t&) = delete;
  device_guard_t& operator=(const device_guard_t&) = delete;
  ~device_guard_t();

 private:
  int previous_ = current_device;  // Stays so when no switch was needed.
  bool was_bound_ = true;
};

}  // namespace gantry
