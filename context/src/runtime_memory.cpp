#include <gantry/context/detail/runtime_memory.hpp>

#include <stdexcept>

#include <gantry/context/capture.hpp>
#include <gantry/context/detail/driver.hpp>
#include <gantry/context/device.hpp>
#include <gantry/context/error.hpp>

namespace gantry::detail {

void* runtime_alloc(std::size_t bytes, memory_space_t space) {
  // No machine has this much, and the runtime's own rounding wraps for sizes near SIZE_MAX.
  if (bytes > (std::size_t{1} << 56)) return nullptr;

  const relaxed_capture_t relaxed;
  void* block = nullptr;
  const auto result = [&](cudaError_t code, const char* call) -> void* {
    if (succeeded(code)) return block;
    if (code == cudaErrorMemoryAllocation) return nullptr;
    throw cuda_error_t(code, call);
  };
  switch (space) {
    case memory_space_device:
      return result(cudaMalloc(&block, bytes), "cudaMalloc");
    case memory_space_host:
      return result(cudaHostAlloc(&block, bytes, cudaHostAllocPortable | cudaHostAllocMapped),
                    "cudaHostAlloc");
    case memory_space_managed:
      return result(cudaMallocManaged(&block, bytes), "cudaMallocManaged");
  }
  throw std::invalid_argument("gantry: unknown memory space");
}

void runtime_free(void* block, memory_space_t space) noexcept {
  try {
    // On another device the call would wait for the wrong work, and open that device if it was not in use.
    int device = 0;
    const auto address = reinterpret_cast<CUdeviceptr>(block);
    check_driver(GANTRY_DRIVER(cuPointerGetAttribute)(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address),
                 "cuPointerGetAttribute");
    const device_guard_t guard(device);
    const relaxed_capture_t relaxed;
    succeeded(space == memory_space_host ? cudaFreeHost(block) : cudaFree(block));
  } catch (const std::exception&) {
    return;  // The device has failed or the process is ending, and the block goes with it.
  }
}

std::size_t device_free_bytes() noexcept {
  const relaxed_capture_t relaxed;
  std::size_t free = 0;
  std::size_t total = 0;
  return succeeded(cudaMemGetInfo(&free, &total)) ? free : 0;
}

}  // namespace gantry::detail
