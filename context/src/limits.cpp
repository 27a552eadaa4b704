#include <gantry/context/limits.hpp>

#include <algorithm>

namespace gantry {

limits_t limits_of(const cudaDeviceProp& props) noexcept {
  return {.sms = std::max(props.multiProcessorCount, 1),
          .max_blocks = props.maxGridSize[0] > 0 ? props.maxGridSize[0] : INT32_MAX,
          .max_threads_per_block = props.maxThreadsPerBlock,
          .shared_per_block = std::max(props.sharedMemPerBlock, props.sharedMemPerBlockOptin),
          .shared_per_sm = props.sharedMemPerMultiprocessor,
          .l2_bytes = static_cast<std::size_t>(props.l2CacheSize)};
}

}  // namespace gantry
