#pragma once

#include <cuda_runtime_api.h>

#include <array>
#include <cstddef>

namespace gantry::test {

inline cudaDeviceProp card(int version, int sms, int sm_threads, int sm_blocks, std::size_t sm_shared_kib) {
  cudaDeviceProp props{};
  props.major = version / 10;
  props.minor = version % 10;
  props.multiProcessorCount = sms;
  props.warpSize = 32;
  props.maxThreadsPerBlock = props.maxThreadsDim[0] = props.maxThreadsDim[1] = 1024;
  props.maxThreadsDim[2] = 64;
  props.maxGridSize[0] = 0x7fffffff;
  props.maxGridSize[1] = props.maxGridSize[2] = 65535;
  props.maxThreadsPerMultiProcessor = sm_threads;
  props.maxBlocksPerMultiProcessor = sm_blocks;
  props.regsPerBlock = props.regsPerMultiprocessor = 65536;
  props.sharedMemPerBlock = std::size_t{48} * 1024;
  props.sharedMemPerMultiprocessor = sm_shared_kib * 1024;
  props.reservedSharedMemPerBlock = version >= 80 ? 1024 : 0;
  props.sharedMemPerBlockOptin = props.sharedMemPerMultiprocessor - props.reservedSharedMemPerBlock;
  props.concurrentKernels = 1;
  return props;
}

inline const cudaDeviceProp t4 = card(75, 40, 1024, 16, 64);
inline const cudaDeviceProp a100 = card(80, 108, 2048, 32, 164);
inline const cudaDeviceProp rtx4090 = card(89, 128, 1536, 24, 100);
inline const cudaDeviceProp h100 = card(90, 132, 2048, 32, 228);
inline const std::array cards{t4, a100, rtx4090, h100};

}  // namespace gantry::test
