#pragma once

#include <cstddef>
#include <cstdint>

namespace gantry::bench {

struct alignas(16) record_t {
  std::uint64_t major;
  std::uint32_t minor;
  std::uint32_t row;
};

struct by_major_and_minor_t {
  __device__ bool operator()(const record_t& a, const record_t& b) const {
    return a.major < b.major || (a.major == b.major && a.minor < b.minor);
  }
};

/// CUB's radix sort of numbers, with 32-bit values unless they are null, or its merge sort of records.
template <class Key>
cudaError_t cub_sort(void* scratch, std::size_t& bytes, const Key* keys, const std::uint32_t* values,
                     int count, Key* keys_out, std::uint32_t* values_out, cudaStream_t stream);

}  // namespace gantry::bench
