#include <cub/util_allocator.cuh>

#include <gantry/context/device.hpp>
#include <gantry/context/error.hpp>

#include "peers.hpp"

namespace gantry::bench {
namespace {

class cub_cache_t final : public peer_allocator_t {
 public:
  void* alloc(std::size_t bytes, cudaStream_t stream) override {
    void* block = nullptr;
    check(cache_.DeviceAllocate(device_, &block, bytes, stream), "DeviceAllocate");
    return block;
  }

  void free(void* block, std::size_t /*bytes*/, cudaStream_t /*stream*/) override {
    cache_.DeviceFree(device_, block);
  }

  /// With no cap it gives nothing back, so what it holds is its peak.
  std::size_t peak_reserved() override {
    return cache_.cached_bytes[device_].live + cache_.cached_bytes[device_].free;
  }

 private:
  int device_ = resolve_device(current_device);
  cub::CachingDeviceAllocator cache_{2, 9, 36};
};

}  // namespace

std::unique_ptr<peer_allocator_t> make_cub_cache() { return std::make_unique<cub_cache_t>(); }

}  // namespace gantry::bench
