#include <cstdint>
#include <limits>
#include <unordered_map>
#include <utility>

#include <gantry/alloc/sources.hpp>
#include <gantry/context/detail/handles.hpp>

#include "private_stream.hpp"
#include "sources/source.hpp"
#include "streams.hpp"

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

  ~driver_pool_t() override {
    detail::attempt([&] { backend().run_on_device([&] { pool_.reset(); }); });
  }

  void release(void* block, std::size_t bytes, memory_space_t space) override {
    if (space == memory_space_device) {
      check(free_on(block, stream_.get()), "cudaFreeAsync");
    } else {
      provider_t::release(block, bytes, space);
    }
  }

  bool release_on(void* block, std::size_t /*bytes*/, memory_space_t space, cudaStream_t stream) override {
    return space == memory_space_device && detail::succeeded(free_on(block, stream));
  }

  void trim() override {
    // The driver gives back only what the host has waited for. A wait for the device would ruin any capture.
    for (const auto& [stream, event] : std::exchange(last_frees_, {})) backend().wait(event.get());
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
  cudaError_t free_on(void* block, cudaStream_t stream) {
    cudaError_t code = cudaSuccess;
    backend().run_on_device([&] { code = cudaFreeAsync(block, stream); });
    if (code != cudaSuccess) return code;
    detail::unique_event_t& event = last_frees_[detail::key_of(stream)];
    bool recorded = false;
    detail::attempt([&] {
      if (!event) event.reset(backend().create_event());
      recorded = detail::record_eagerly(backend(), event.get(), stream);
    });
    if (!recorded) last_frees_.erase(detail::key_of(stream));
    return code;
  }

  std::unordered_map<detail::stream_key_t, detail::unique_event_t> last_frees_;
  detail::private_stream_t stream_;
  std::unique_ptr<CUmemPoolHandle_st, detail::destroy_with_t<cudaMemPoolDestroy>> pool_;
};

}  // namespace

std::shared_ptr<allocator_t> make_driver_pool_allocator(int device) {
  return detail::make_source(std::make_unique<driver_pool_t>(device));
}

}  // namespace gantry
