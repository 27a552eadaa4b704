#pragma once

// CUDA loads a kernel at its first launch, and waits for all running kernels to do so. Gantry's kernels are
// templates in users' files, so each lists itself when its program or library starts, and a new context loads
// them all.

#include <cuda_runtime_api.h>

namespace gantry::detail {

/// Only the caller's copy of the runtime knows the caller's kernels, and it may not be the library's copy.
using kernel_lookup_t = cudaError_t (*)(cudaKernel_t*, const void*);

/// Lists a kernel for as long as this lives. It must never trigger a programmatic dependent launch.
class listed_kernel_t {
 public:
  template <class... Params>
  explicit listed_kernel_t(void (*kernel)(Params...)) noexcept
      : listed_kernel_t(reinterpret_cast<const void*>(kernel), &cudaGetKernel) {}
  listed_kernel_t(const listed_kernel_t&) = delete;
  listed_kernel_t& operator=(const listed_kernel_t&) = delete;
  ~listed_kernel_t();

 private:
  listed_kernel_t(const void* kernel, kernel_lookup_t lookup) noexcept;

  unsigned long long serial_;
};

/// Loads the listed kernels that the current driver context does not have yet.
void load_listed_kernels();

/// Whether `stream` is capturing, and all that its next node depends on are listed kernels. Outside a capture
/// nothing is known of what was queued last.
bool follows_listed_kernel(cudaStream_t stream);

}  // namespace gantry::detail
