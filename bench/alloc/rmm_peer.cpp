// RMM's pool and arena. It is built only where GANTRY_RMM_WHEELS is set.

#if __has_include(<rmm/mr/arena_memory_resource.hpp>)

#include <rmm/cuda_device.hpp>
#include <rmm/mr/arena_memory_resource.hpp>
#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>

#include "peers.hpp"

namespace gantry::bench {
namespace {

/// It starts with half of the free memory, as its arena does by default.
template <class Resource>
class rmm_allocator_t final : public peer_allocator_t {
 public:
  void* alloc(std::size_t bytes, cudaStream_t stream) override {
    return resource_.allocate(cuda::stream_ref(stream), bytes, alignment);
  }

  void free(void* block, std::size_t bytes, cudaStream_t stream) override {
    resource_.deallocate(cuda::stream_ref(stream), block, bytes, alignment);
  }

  std::size_t peak_reserved() override { return reserved_; }

 private:
  static constexpr std::size_t alignment = rmm::CUDA_ALLOCATION_ALIGNMENT;

  std::size_t reserved_ = rmm::percent_of_free_device_memory(50);
  Resource resource_{rmm::mr::cuda_memory_resource(), reserved_};
};

}  // namespace

void add_rmm(std::vector<peer_t>& peers) {
  peers.push_back({"rmm pool", std::make_unique<rmm_allocator_t<rmm::mr::pool_memory_resource>>, true});
  peers.push_back({"rmm arena", std::make_unique<rmm_allocator_t<rmm::mr::arena_memory_resource>>, true});
}

}  // namespace gantry::bench

#endif
