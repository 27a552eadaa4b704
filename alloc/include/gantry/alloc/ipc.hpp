#pragma once

// Sharing device memory with another process on the same machine.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>

#include <gantry/context/device.hpp>

namespace gantry {

/// Names a block to another process. It is plain bytes, to be sent by any means.
struct ipc_handle_t {
  cudaIpcMemHandle_t slab;  ///< CUDA shares whole allocations, and a pool's holds many blocks.
  std::size_t offset;       ///< The block's, in the slab.
};

/// `block` is device memory of a pool with `virtual_memory = false`, or otherwise from cudaMalloc, and may
/// point into a block. It must stay live while any process has it open. That process can reach the rest of
/// the slab too.
ipc_handle_t export_block(const void* block);

/// Maps another process's block, for the kernels of `device`. Dropping the last copy waits for that device,
/// and closes the block.
std::shared_ptr<void> open_block(const ipc_handle_t& handle, int device = current_device);

}  // namespace gantry
