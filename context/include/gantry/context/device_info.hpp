#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include <gantry/context/device.hpp>
#include <gantry/context/standard_context.hpp>

namespace gantry {

/// A GPU's fixed figures. Sizes are in bytes, and rates are for one second. A figure that the driver does
/// not give is empty for an architecture that Gantry has no entry for.
struct device_t {
  int ordinal = 0;
  std::string name;
  std::string uuid;         ///< As "GPU-1b2c...", which CUDA_VISIBLE_DEVICES takes.
  std::string pci_address;  ///< As "0000:3b:00.0".
  int major = 0;            ///< The compute capability.
  int minor = 0;

  int sms = 0;
  std::optional<int> cores_per_sm;  ///< FP32 lanes.
  std::optional<int> cores;
  double core_clock = 0;
  double memory_clock = 0;
  int memory_bus_bits = 0;
  double peak_bandwidth = 0;

  std::size_t total_memory = 0;
  std::size_t l2_cache = 0;
  std::size_t constant_memory = 0;
  std::size_t shared_per_block = 0;
  std::size_t shared_per_block_opt_in = 0;
  std::size_t shared_per_sm = 0;
  int registers_per_block = 0;
  int registers_per_sm = 0;

  int warp_size = 0;
  int max_threads_per_block = 0;
  int max_threads_per_sm = 0;
  std::array<int, 3> max_block{};
  std::array<int, 3> max_grid{};
  std::size_t max_pitch = 0;
  std::size_t texture_alignment = 0;

  bool ecc = false;
  int copy_engines = 0;
  bool copies_overlap_kernels = false;
  bool concurrent_kernels = false;
  std::optional<int> max_concurrent_kernels;

  // These ask the driver on each call.
  std::size_t free_memory() const;
  int attribute(cudaDeviceAttr which) const;
  /// Whether kernels here can reach the memory of another device.
  bool can_access_peer(int peer) const;
};

/// Read from the driver once for each device. A bad ordinal throws.
const device_t& device_info(int ordinal = current_device);
/// Every device, by ordinal. Empty with no GPU or no driver.
std::vector<device_t> devices();
/// The device with the most bandwidth, which is what bounds the primitives; then the one with the most SMs,
/// and then the first. Throws if there is none.
const device_t& best_device();

/// Calls `f(context)` once for each device, with that device current and a new context on it. All calls are
/// made before any is waited for, so the devices work side by side.
template <class Context = standard_context_t, class F>
void for_each_device(F&& f) {
  std::deque<Context> contexts;
  for (int ordinal = 0; ordinal < device_count(); ++ordinal) {
    const device_guard_t guard(ordinal);
    f(contexts.emplace_back(context_options_t{.device = ordinal}));
  }
  for (Context& context : contexts) context.synchronize();
}

/// A one-line summary.
std::string device_prop_string(const device_t& device = device_info());
/// The same of the context's device, with the figures that the context reports.
std::string device_prop_string(const context_t& context);

/// As 13000 for CUDA 13.0. The driver's is the newest CUDA that it runs, or 0 with no driver.
int driver_version();
int runtime_version();

namespace detail {

/// All of a device's figures but the ordinal and those that follow from its clocks.
device_t describe_device(const cudaDeviceProp& props);

}  // namespace detail
}  // namespace gantry
