#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace gantry::bench {

/// Another library's allocator at its best, for device memory.
class peer_allocator_t {
 public:
  virtual ~peer_allocator_t() = default;

  virtual void* alloc(std::size_t bytes, cudaStream_t stream) = 0;
  virtual void free(void* block, std::size_t bytes, cudaStream_t stream) = 0;
  virtual std::size_t peak_reserved() = 0;
};

struct peer_t {
  std::string name;
  /// A cold one. Only one of PyTorch's may live at a time.
  std::function<std::unique_ptr<peer_allocator_t>()> make;
  /// Whether it takes its memory ahead of need, so that it has no cold pass or footprint to compare.
  bool preallocates = false;
};

/// The first is cudaMallocAsync.
const std::vector<peer_t>& allocator_peers();

std::unique_ptr<peer_allocator_t> make_cub_cache();

/// Only where GANTRY_RMM_WHEELS is set.
void add_rmm(std::vector<peer_t>& peers);

}  // namespace gantry::bench
