// One sort of pairs, on the library that measure.py chooses.

#ifdef ON_CUB
#include <cub/device/device_radix_sort.cuh>

void sort(const int* keys, const int* values, int count, int* keys_out, int* values_out, void* scratch,
          std::size_t bytes) {
  cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, keys_out, values, values_out, count);
}

#elif defined(ON_THRUST)
#include <thrust/execution_policy.h>
#include <thrust/sort.h>

void sort(int* keys, int* values, int count) {
  thrust::stable_sort_by_key(thrust::device, keys, keys + count, values);
}

#else
#include <gantry/sort.cuh>

// NOLINTNEXTLINE(misc-use-internal-linkage): the compiler must not drop it.
void sort(int* keys, int* values, int count, gantry::context_t& context) {
  gantry::sort_pairs(keys, values, count, keys, values, cuda::std::less<>{}, context);
}
#endif
