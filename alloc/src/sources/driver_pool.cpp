#include <cstdint>
#include <limits>

#include <gantry/alloc/sources.hpp>
#include <gantry/context/detail/handles.hpp>

#include "private_stream.hpp"
#include "sources/source.hpp"

namespace gantry {
namespace {

/// Its calls never go into a capture. As nodes of the graph, they would allow it only one instance, and could
/// not free a block from before the capture.
class driver_pool_t final : public detail::provider_t {
 public:
  explicit driver_pool_t(int device) : provider_t(backend_ref_t(device)), stream_(backend()) {
    cudaMemPoolProps props{};
    props.allocType = cudaMemAllocationTypePinned;
    props.location.type = cudaMemLocationTypeDevice;
    props.location.id = backend().device();
    backend().run_on_device([&] {
      cudaMemPool_t pool = nullptr;
      check(cudaMemPoolCreate(&pool, &props), "cudaMemPoolCreate");
      pool_.reset(pool);
      std::uint64_t keep = std::numeric_limits<std::uint64_t>::max();
      check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep), "cudaMemPoolSetAttribute");
      for (const int peer : backend().peers()) {
        const cudaMemAccessDesc access{{cudaMemLocationTypeDevice, peer}, cudaMemAccessFlagsProtReadWrite};
        detail::succeeded(cudaMemPoolSetAccess(pool, &access, 1));  // As in `backend_t::map`.
      }
    });
  }

  void* acquire(std::size_t bytes, memory_space_t space, cudaStream_t stream) override {
    if (space != memory_space_device) return provider_t::acquire(bytes, space, stream);
    if (bytes > backend().total_bytes()) return nullptr;
    void* block = nullptr;
    backend().run_on_device([&] {
      const cudaError_t code =
          cudaMallocFromPoolAsync(&block, bytes, pool_.get(), stream ? stream : stream_.get());
      if (!detail::succeeded(code)) block = nullptr;
      if (code != cudaErrorMemoryAllocation) check(code, "cudaMallocFromPoolAsync");
    });
    if (stream == nullptr) backend().synchronize(stream_.get());
    return block;
  }

  void release(void* block, std::size_t bytes, memory_space_t space) override {
    if (space != memory_space_device) {
      provider_t::release(block, bytes, space);
      return;
    }
    backend().run_on_device([&] { check(cudaFreeAsync(block, stream_.get()), "cudaFreeAsync"); });
  }

  bool release_on(void* block, std::size_t /*bytes*/, memory_space_t space, cudaStream_t stream) override {
    bool released = false;
    if (space == memory_space_device) {
      backend().run_on_device([&] { released = detail::succeeded(cudaFreeAsync(block, stream)); });
    }
    return released;
  }

  bool trims_only_finished_frees() const override { return true; }

  void trim() override {
    backend().synchronize(stream_.get());
    backend().run_on_device([&] { check(cudaMemPoolTrimTo(pool_.get(), 0), "cudaMemPoolTrimTo"); });
  }

  void amend(allocator_stats_t& stats, memory_space_t space) override {
    if (space != memory_space_device) return;
    const auto read = [&](cudaMemPoolAttr attribute) {
      std::uint64_t bytes = 0;
      check(cudaMemPoolGetAttribute(pool_.get(), attribute, &bytes), "cudaMemPoolGetAttribute");
      return bytes;
    };
    backend().run_on_device([&] {
      stats.reserved = read(cudaMemPoolAttrReservedMemCurrent);
      stats.peak_reserved = read(cudaMemPoolAttrReservedMemHigh);
    });
  }

 private:
  detail::private_stream_t stream_;
  std::unique_ptr<CUmemPoolHandle_st, detail::destroy_with_t<cudaMemPoolDestroy>> pool_;
};

}  // namespace

std::shared_ptr<allocator_t> make_driver_pool_allocator(int device) {
  return detail::make_source(std::make_unique<driver_pool_t>(device));
}

}  // namespace gantry
