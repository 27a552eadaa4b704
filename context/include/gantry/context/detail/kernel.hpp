#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include <gantry/context/abstract_context.hpp>
#include <gantry/context/device.hpp>
#include <gantry/context/plan.hpp>

namespace gantry::detail {

/// What the driver says of a kernel on one device.
struct kernel_record_t {
  cudaKernel_t handle = nullptr;
  kernel_needs_t needs;
  int ptx_version = 0;
  int device_sms = 0;
};

/// A kernel on a context's device, which stays current while this lives. What the driver says of the kernel
/// is asked once. It is looked up by address, since two files can build one template for different cards.
class kernel_t {
 public:
  template <class... Params>
  kernel_t(void (*kernel)(Params...), context_t& context)
      : kernel_t(reinterpret_cast<const void*>(kernel), &cudaGetKernel, context) {}

  const kernel_needs_t& needs() const noexcept { return record_.needs; }
  /// Limits that hold for both the kernel and the context's report.
  int max_threads() const noexcept;
  std::size_t max_shared_bytes() const noexcept;
  /// Where the context reports fewer SMs than the card has, this is that number: no more can then be busy.
  int max_blocks() const noexcept;
  /// How many blocks of this shape the context's SMs run at once.
  int resident_blocks(int threads, std::size_t shared_bytes) const;

  /// Queues the kernel on `stream`, with the opt-in to large shared memory done. `awaits_predecessor` says
  /// that its sm_90 code runs `griddepcontrol.wait` before it touches memory, so that it may start early.
  void launch(const launch_plan_t& plan, cudaStream_t stream, void** arguments,
              bool awaits_predecessor) const;
  /// The same for a user's kernel, where neither the plan nor the kernel's attributes are ours to trust.
  void launch_checked(const launch_plan_t& plan, cudaStream_t stream, void** arguments) const;

 private:
  // Only the caller's copy of the runtime knows the caller's kernels, and it may not be the library's copy.
  using lookup_t = cudaError_t (*)(cudaKernel_t*, const void*);
  kernel_t(const void* kernel, lookup_t lookup, context_t& context);

  const context_t& context_;
  const cudaDeviceProp& props_;
  int device_;
  device_guard_t guard_;
  kernel_record_t record_;
};

}  // namespace gantry::detail
