// One reduce and one scan, on the library that measure.py chooses.

#ifdef ON_CUB
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

void sum_and_scan(float* x, int count, float* sum, void* scratch, std::size_t bytes) {
  cub::DeviceReduce::Sum(scratch, bytes, x, sum, count);
  cub::DeviceScan::InclusiveSum(scratch, bytes, x, x, count);
}

#elif defined(ON_THRUST)
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>

float sum_and_scan(float* x, int count) {
  const float sum = thrust::reduce(thrust::device, x, x + count);
  thrust::inclusive_scan(thrust::device, x, x + count, x);
  return sum;
}

#else
#include <gantry/kernels.cuh>

// NOLINTNEXTLINE(misc-use-internal-linkage): the compiler must not drop it.
void sum_and_scan(float* x, int count, float* sum, gantry::context_t& context) {
  gantry::reduce(x, count, sum, 0.0F, cuda::std::plus<>{}, context);
  gantry::inclusive_scan(x, count, x, cuda::std::plus<>{}, context);
}
#endif
