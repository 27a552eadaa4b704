#pragma once

// Sources: allocators at the bottom of a stack, which get each block from below. All serve the three spaces,
// are safe in a capture, and refuse a bad free. Unless what is below knows streams, their `free` waits for
// the block's work: put a pool on top.

#include <cstddef>
#include <functional>
#include <memory>

#include <gantry/alloc/allocator.hpp>
#include <gantry/alloc/backend.hpp>

namespace gantry {

/// cudaMalloc, cudaHostAlloc and cudaMallocManaged.
std::shared_ptr<allocator_t> make_runtime_allocator(backend_ref_t device = current_device);

/// cudaMallocAsync, from a pool of the driver's that keeps its memory until `trim`. The runtime serves the
/// other two spaces.
std::shared_ptr<allocator_t> make_driver_pool_allocator(int device = current_device);

/// One mapping for each device block, with an unmapped page after it. The runtime serves the other two
/// spaces.
std::shared_ptr<allocator_t> make_virtual_memory_allocator(backend_ref_t device = current_device);

/// They are called one at a time, with the device current, and need know nothing of streams.
struct allocator_callbacks_t {
  /// A block aligned to 256 bytes and ready for any stream, or null if there is none.
  std::function<void*(std::size_t bytes, memory_space_t space)> alloc;
  /// Called once no work uses the block.
  std::function<void(void* block, std::size_t bytes, memory_space_t space)> free;
};

std::shared_ptr<allocator_t> make_callback_allocator(allocator_callbacks_t callbacks,
                                                     backend_ref_t device = current_device);

/// Device memory from a library that knows streams. They are called one at a time, with the device current,
/// and never with a stream that is capturing.
struct stream_callbacks_t {
  /// A block aligned to 256 bytes, for work queued on `stream` from now on, or null if there is none.
  std::function<void*(std::size_t bytes, cudaStream_t stream)> alloc;
  /// Work already queued on `stream` may still use the block.
  std::function<void(void* block, std::size_t bytes, cudaStream_t stream)> free;
};

/// The runtime serves the other two spaces.
std::shared_ptr<allocator_t> make_stream_callback_allocator(stream_callbacks_t callbacks,
                                                            backend_ref_t device = current_device);

}  // namespace gantry
