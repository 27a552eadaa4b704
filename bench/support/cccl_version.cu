// A CUDA file, because only nvcc has CCCL on its include path.

#include <cuda/std/version>

#include "support/table.hpp"

std::string gantry::bench::cccl_version() {
  return std::to_string(CCCL_MAJOR_VERSION) + '.' + std::to_string(CCCL_MINOR_VERSION) + '.' +
         std::to_string(CCCL_PATCH_VERSION);
}
