#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace gantry {

/// What a context's launches are sized from.
struct limits_t {
  /// With fewer than its stream reaches, a grid has no more thread blocks than that many SMs run at once.
  int sms = 1;
  int max_blocks = INT32_MAX;
  int max_threads_per_block = 0;
  std::size_t shared_per_block = 0;  ///< With the opt-in to large shared memory.
  std::size_t shared_per_sm = 0;
  std::size_t l2_bytes = 0;
  int partition_sms = 0;  ///< What the stream reaches, if it is known to be less than the whole card.
};

/// The limits that these properties imply. An SM count or a grid size that was left at 0 gets its default.
limits_t limits_of(const cudaDeviceProp& props) noexcept;

}  // namespace gantry
