#pragma once

#include <utility>

#include <gantry/context/device.hpp>

struct CUgreenCtx_st;

namespace gantry {

/// Some of a device's SMs: a CUDA green context. It is a copyable handle, and stays good until the device is
/// reset. Give it to a context as `{.partition = part}`.
class partition_t {
 public:
  /// Stands for no partition.
  partition_t() = default;

  explicit operator bool() const noexcept { return green_ != nullptr; }
  int sms() const noexcept { return sms_; }
  int device() const noexcept { return device_; }
  /// The `CUgreenCtx`, for CUDA's own calls. It is not the caller's to destroy.
  CUgreenCtx_st* native() const noexcept { return green_; }

 private:
  friend std::pair<partition_t, partition_t> split_device(int sms, int device);

  CUgreenCtx_st* green_ = nullptr;
  int sms_ = 0;
  int device_ = current_device;
};

/// A partition of at least `sms` SMs, and one of all the others. The card rounds up to its own groups, and
/// equal splits give the same partitions. Throws `std::invalid_argument` unless both get an SM, and
/// `cuda_error_t` on a driver before CUDA 12.5.
std::pair<partition_t, partition_t> split_device(int sms, int device = current_device);

}  // namespace gantry
