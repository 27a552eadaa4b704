#include "peers.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdint>
#include <filesystem>

#include <gantry/context.hpp>

namespace gantry::bench {
namespace {

/// The driver's pool with nothing around it, where Gantry's source on it also checks frees and captures.
class malloc_async_t final : public peer_allocator_t {
 public:
  malloc_async_t() {
    check(cudaDeviceGetDefaultMemPool(&pool_, resolve_device(current_device)), "cudaDeviceGetDefaultMemPool");
    set(cudaMemPoolAttrReleaseThreshold, UINT64_MAX);
    set(cudaMemPoolAttrReservedMemHigh, 0);
  }

  ~malloc_async_t() override {
    cudaDeviceSynchronize();
    cudaMemPoolTrimTo(pool_, 0);
  }

  void* alloc(std::size_t bytes, cudaStream_t stream) override {
    void* block = nullptr;
    check(cudaMallocAsync(&block, bytes, stream), "cudaMallocAsync");
    return block;
  }

  void free(void* block, std::size_t /*bytes*/, cudaStream_t stream) override {
    cudaFreeAsync(block, stream);
  }

  std::size_t peak_reserved() override {
    std::uint64_t peak = 0;
    check(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrReservedMemHigh, &peak), "cudaMemPoolGetAttribute");
    return peak;
  }

 private:
  void set(cudaMemPoolAttr attribute, std::uint64_t value) {
    check(cudaMemPoolSetAttribute(pool_, attribute, &value), "cudaMemPoolSetAttribute");
  }

  cudaMemPool_t pool_ = nullptr;
};

void add_torch(std::vector<peer_t>& peers) {
  const auto file = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "libbench_torch.so";
  void* const module = dlopen(file.c_str(), RTLD_NOW);
  if (module == nullptr) {
    fmt::print("(PyTorch's allocator is left out: {})\n", dlerror());  // NOLINT(concurrency-mt-unsafe)
    return;
  }
  const auto make = reinterpret_cast<peer_allocator_t* (*)(bool)>(dlsym(module, "make_torch_allocator"));
  peers.push_back({"torch", [make] { return std::unique_ptr<peer_allocator_t>(make(false)); }});
  peers.push_back({"torch expandable", [make] { return std::unique_ptr<peer_allocator_t>(make(true)); }});
}

}  // namespace

const std::vector<peer_t>& allocator_peers() {
  static const std::vector<peer_t> peers = [] {
    std::vector<peer_t> all{{"cudaMallocAsync", [] { return std::make_unique<malloc_async_t>(); }},
                            {"cub", make_cub_cache}};
    add_torch(all);
#ifdef GANTRY_HAS_RMM
    add_rmm(all);
#else
    fmt::print("(RMM's allocators are left out: GANTRY_RMM_WHEELS is not set)\n");
#endif
    return all;
  }();
  return peers;
}

}  // namespace gantry::bench
