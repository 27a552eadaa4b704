#include <gantry/alloc/ipc.hpp>

#include <stdexcept>
#include <utility>

#include <gantry/context/capture.hpp>
#include <gantry/context/detail/driver.hpp>

#include "streams.hpp"

namespace gantry {
namespace {

template <class Value>
Value attribute_of(const void* block, CUpointer_attribute attribute) {
  Value value{};
  void* out = &value;
  // Unlike the call for one attribute, this leaves a zero for memory that CUDA does not know.
  detail::check_driver(GANTRY_DRIVER(cuPointerGetAttributes)(1, &attribute, &out, detail::address_of(block)),
                       "cuPointerGetAttributes");
  return value;
}

}  // namespace

ipc_handle_t export_block(const void* block) {
  if (attribute_of<unsigned>(block, CU_POINTER_ATTRIBUTE_MEMORY_TYPE) != CU_MEMORYTYPE_DEVICE ||
      attribute_of<unsigned>(block, CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE) == 0) {
    throw std::invalid_argument(
        "gantry: export_block needs device memory that came from cudaMalloc; take the block from a pool with "
        "{.virtual_memory = false}");
  }
  const device_guard_t guard(attribute_of<int>(block, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL));
  const detail::relaxed_capture_t relaxed;
  const auto slab = attribute_of<CUdeviceptr>(block, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR);
  ipc_handle_t handle{.slab = {}, .offset = detail::address_of(block) - slab};
  check(cudaIpcGetMemHandle(&handle.slab, detail::pointer_to(slab)), "cudaIpcGetMemHandle");
  return handle;
}

std::shared_ptr<void> open_block(const ipc_handle_t& handle, int device) {
  const backend_ref_t backend(device);
  void* base = nullptr;
  backend->run_on_device([&] {
    const cudaError_t code = cudaIpcOpenMemHandle(&base, handle.slab, cudaIpcMemLazyEnablePeerAccess);
    if (detail::succeeded(code)) return;
    throw cuda_error_t(
        code, "cudaIpcOpenMemHandle",
        "the handle must come from export_block in another process, which still holds the block");
  });
  std::shared_ptr<void> slab(base, [backend](void* opened) {
    detail::attempt([&] {
      backend->drain();
      backend->run_on_device([&] { check(cudaIpcCloseMemHandle(opened), "cudaIpcCloseMemHandle"); });
    });
  });
  if (handle.offset >= attribute_of<std::size_t>(base, CU_POINTER_ATTRIBUTE_RANGE_SIZE)) {
    throw std::invalid_argument("gantry: open_block got a handle whose offset is outside its slab");
  }
  return {std::move(slab), static_cast<char*>(base) + handle.offset};
}

}  // namespace gantry
