#include "sorting/cub_sorts.cuh"

#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>

namespace gantry::bench {

template <class Key>
cudaError_t cub_sort(void* scratch, std::size_t& bytes, const Key* keys,
                     [[maybe_unused]] const std::uint32_t* values, int count, Key* keys_out,
                     [[maybe_unused]] std::uint32_t* values_out, cudaStream_t stream) {
  if constexpr (std::is_same_v<Key, record_t>) {
    return cub::DeviceMergeSort::StableSortKeysCopy(scratch, bytes, keys, keys_out, count,
                                                    by_major_and_minor_t{}, stream);
  } else {
    constexpr int bits = 8 * sizeof(Key);
    if constexpr (std::is_integral_v<Key>) {
      if (values != nullptr)
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, keys_out, values, values_out, count, 0,
                                               bits, stream);
    }
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, keys_out, count, 0, bits, stream);
  }
}

// NOLINTBEGIN(*-macro-parentheses)
#define INSTANTIATE(Key)                                                                          \
  template cudaError_t cub_sort(void*, std::size_t&, const Key*, const std::uint32_t*, int, Key*, \
                                std::uint32_t*, cudaStream_t)
// NOLINTEND(*-macro-parentheses)
INSTANTIATE(std::uint8_t);
INSTANTIATE(std::uint16_t);
INSTANTIATE(std::uint32_t);
INSTANTIATE(std::uint64_t);
INSTANTIATE(float);
INSTANTIATE(double);
INSTANTIATE(record_t);

}  // namespace gantry::bench
