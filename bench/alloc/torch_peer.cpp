// The module that holds PyTorch's caching allocator. It is built only where torch is installed.

#if __has_include(<c10/cuda/CUDACachingAllocator.h>)

#include <c10/core/AllocatorConfig.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>

#include "peers.hpp"

namespace {

namespace cache = c10::cuda::CUDACachingAllocator;

class torch_allocator_t final : public gantry::bench::peer_allocator_t {
 public:
  explicit torch_allocator_t(bool expandable) {
    cache::init(c10::cuda::device_count());
    c10::CachingAllocator::setAllocatorSettings(expandable ? "expandable_segments:True"
                                                           : "expandable_segments:False");
    cache::resetPeakStats(device_);
  }

  ~torch_allocator_t() override { cache::emptyCache(); }

  void* alloc(std::size_t bytes, cudaStream_t stream) override {
    return cache::raw_alloc_with_stream(bytes, stream);
  }

  void free(void* block, std::size_t /*bytes*/, cudaStream_t /*stream*/) override {
    cache::raw_delete(block);
  }

  std::size_t peak_reserved() override {
    return static_cast<std::size_t>(cache::getDeviceStats(device_).reserved_bytes[0].peak);
  }

 private:
  c10::DeviceIndex device_ = c10::cuda::current_device();
};

}  // namespace

extern "C" gantry::bench::peer_allocator_t* make_torch_allocator(bool expandable) {
  return new torch_allocator_t(expandable);
}

#endif
