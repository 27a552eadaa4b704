#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <string_view>

#include <gantry/context/abstract_context.hpp>
#include <gantry/context/detail/preload.hpp>
#include <gantry/context/device.hpp>
#include <gantry/context/plan.hpp>

namespace gantry::detail {

/// What the driver says of a kernel on one device.
struct kernel_record_t {
  cudaKernel_t handle = nullptr;
  kernel_needs_t needs;
  int ptx_version = 0;
  int device_sms = 0;
  std::string_view name;
};

/// A kernel on a context's device, which stays current while this lives. What the driver says of the kernel
/// is asked once. It is looked up by address, since two files can build one template for different cards.
class kernel_t {
 public:
  template <class... Params>
  kernel_t(void (*kernel)(Params...), context_t& context)
      : kernel_t(reinterpret_cast<const void*>(kernel), &cudaGetKernel, context) {}

  const kernel_needs_t& needs() const noexcept { return record_.needs; }
  std::string_view name() const noexcept { return record_.name; }
  const limits_t& limits() const noexcept { return limits_; }
  /// These hold for both the kernel and the context's limits.
  int max_threads() const noexcept;
  std::size_t max_shared_bytes() const noexcept;
  /// How many thread blocks of this shape the context's SMs run at once, and how many a grid may have.
  int resident_blocks(int threads, std::size_t shared_bytes) const;
  int max_blocks(int threads, std::size_t shared_bytes) const;

  /// Queues the kernel on `stream`, with the opt-in to large shared memory done. `dependent` asks for a
  /// programmatic dependent launch, where the kernel was built for one: its sm_90 code must then run
  /// `griddepcontrol.wait` before it touches memory.
  void launch(const launch_plan_t& plan, cudaStream_t stream, void** arguments, bool dependent) const;
  /// The same for a user's kernel, where neither the plan nor the kernel's attributes are ours to trust.
  void launch_checked(const launch_plan_t& plan, cudaStream_t stream, void** arguments) const;

 private:
  kernel_t(const void* kernel, kernel_lookup_t lookup, context_t& context);

  const context_t& context_;
  const cudaDeviceProp& props_;
  limits_t limits_;
  int device_;
  device_guard_t guard_;
  kernel_record_t record_;
};

}  // namespace gantry::detail
