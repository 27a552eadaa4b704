#pragma once

// Gantry's allocators as cuda::mr resources, which is what RMM takes, and the reverse.

// Before CCCL 3.1, <cuda/memory_resource> is empty without this.
#ifndef LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE
#define LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE
#endif

#include <cuda/memory_resource>

#include <cstddef>
#include <memory>
#include <new>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include <gantry/alloc/detail/alignment.hpp>
#include <gantry/alloc/sources.hpp>
#include <gantry/context/error.hpp>

namespace gantry {

/// One memory space of an allocator, as a cuda::mr resource. It is a shared handle, so copies are equal and
/// keep the allocator alive. It has the members of CCCL 3.1 and later, and their earlier spellings.
template <memory_space_t space = memory_space_device>
class resource_t {
 public:
  explicit resource_t(std::shared_ptr<allocator_t> allocator) : allocator_(std::move(allocator)) {
    if (!allocator_) throw std::invalid_argument("gantry: resource_t got a null allocator");
  }

  void* allocate(cuda::stream_ref stream, std::size_t bytes, std::size_t alignment = block_alignment) {
    void* const block = allocator_->alloc(detail::padded(bytes, alignment), space, handle_of(stream));
    return detail::align_block(allocator_.get(), block, space, alignment);
  }

  void deallocate(cuda::stream_ref stream, void* block, std::size_t /*bytes*/,
                  std::size_t alignment = block_alignment) noexcept {
    allocator_->free(detail::unalign_block(allocator_.get(), block, space, alignment), space,
                     handle_of(stream));
  }

  /// A block that any stream may use at once. For device memory, this waits for the legacy stream.
  void* allocate_sync(std::size_t bytes, std::size_t alignment = block_alignment) {
    void* const block = allocate(cuda::stream_ref(cudaStreamLegacy), bytes, alignment);
    if (space != memory_space_device || block == nullptr) return block;
    try {
      const device_guard_t guard(resolve_device(allocator_->device().value_or(current_device)));
      check(cudaStreamSynchronize(cudaStreamLegacy), "cudaStreamSynchronize");
    } catch (const cuda_error_t&) {
      deallocate_sync(block, bytes, alignment);
      throw;
    }
    return block;
  }

  /// Ordered on the legacy stream, so work on non-blocking streams must be done with the block.
  void deallocate_sync(void* block, std::size_t bytes, std::size_t alignment = block_alignment) noexcept {
    deallocate(cuda::stream_ref(cudaStreamLegacy), block, bytes, alignment);
  }

  void* allocate_async(std::size_t bytes, std::size_t alignment, cuda::stream_ref stream) {
    return allocate(stream, bytes, alignment);
  }
  void deallocate_async(void* block, std::size_t bytes, std::size_t alignment,
                        cuda::stream_ref stream) noexcept {
    deallocate(stream, block, bytes, alignment);
  }
  void* allocate(std::size_t bytes, std::size_t alignment = block_alignment) {
    return allocate_sync(bytes, alignment);
  }
  void deallocate(void* block, std::size_t bytes, std::size_t alignment = block_alignment) noexcept {
    deallocate_sync(block, bytes, alignment);
  }

  const std::shared_ptr<allocator_t>& allocator() const noexcept { return allocator_; }

  friend bool operator==(const resource_t&, const resource_t&) = default;
  friend void get_property(const resource_t& /*self*/, cuda::mr::device_accessible /*property*/) noexcept {}
  friend void get_property(const resource_t& /*self*/, cuda::mr::host_accessible /*property*/) noexcept
    requires(space != memory_space_device)
  {}

 private:
  /// To an allocator 0 is the legacy stream, but to the caller it is what the compiler's flags make it.
  static cudaStream_t handle_of(cuda::stream_ref stream) noexcept {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    if (stream.get() == nullptr) return cudaStreamPerThread;
#endif
    return stream.get();
  }

  std::shared_ptr<allocator_t> allocator_;
};

/// An allocator whose device memory comes from a stream-ordered cuda::mr resource, such as any of RMM's. It
/// keeps a copy of `resource`, so pass a handle or a reference type to share one. It is safe in a capture
/// even if the resource is not.
template <class Given, class Resource = std::decay_t<Given>>
  requires cuda::has_property<Resource, cuda::mr::device_accessible>
std::shared_ptr<allocator_t> make_resource_allocator(Given&& resource,
                                                     backend_ref_t device = current_device) {
  constexpr bool stream_first =
      requires(Resource r, cuda::stream_ref stream) { r.allocate(stream, block_alignment, block_alignment); };
  const auto held = std::make_shared<Resource>(std::forward<Given>(resource));
  const auto alloc = [held](std::size_t bytes, cudaStream_t stream) -> void* {
    try {
      if constexpr (stream_first) {
        return held->allocate(cuda::stream_ref(stream), bytes, block_alignment);
      } else {
        return held->allocate_async(bytes, block_alignment, cuda::stream_ref(stream));
      }
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
  };
  const auto free = [held](void* block, std::size_t bytes, cudaStream_t stream) {
    if constexpr (stream_first) {
      held->deallocate(cuda::stream_ref(stream), block, bytes, block_alignment);
    } else {
      held->deallocate_async(block, bytes, block_alignment, cuda::stream_ref(stream));
    }
  };
  return make_stream_callback_allocator({alloc, free}, std::move(device));
}

}  // namespace gantry
