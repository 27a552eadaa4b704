#pragma once

// The items, operators and random data of the primitives' cases.

#include <cstdint>
#include <type_traits>

#include <gantry/kernels.cuh>

namespace gantry::bench {

__device__ inline std::uint32_t random_bits(std::uint64_t index) {
  index = (index ^ index >> 31) * 0x9e3779b97f4a7c15 + 1;
  return static_cast<std::uint32_t>(((index ^ index >> 29) * 0xbf58476d1ce4e5b9) >> 32);
}

/// `count` words that add one by one: 12 or 64 bytes of a user's struct.
template <int count>
struct words_t {
  std::uint32_t words[count];
};

struct matrix_t : words_t<4> {};

/// A user's operator, which Gantry cannot know to commute. For matrices it does not.
struct user_op_t {
  template <class T>
  __device__ T operator()(const T& a, const T& b) const {
    return a + b;
  }
  template <int count>
  __device__ words_t<count> operator()(const words_t<count>& a, const words_t<count>& b) const {
    words_t<count> sum = a;
    for (int i = 0; i < count; ++i) sum.words[i] += b.words[i];
    return sum;
  }
  __device__ matrix_t operator()(const matrix_t& a, const matrix_t& b) const {
    const auto* const x = a.words;
    const auto* const y = b.words;
    return {{{x[0] * y[0] + x[1] * y[2], x[0] * y[1] + x[1] * y[3], x[2] * y[0] + x[3] * y[2],
              x[2] * y[1] + x[3] * y[3]}}};
  }
};

/// An `init` that changes nothing.
template <class T>
T neutral() {
  if constexpr (std::is_same_v<T, matrix_t>) return {{{1, 0, 0, 1}}};
  return T{};
}

template <class T>
struct write_random_t {
  T* items;

  __device__ void operator()(std::int64_t i) const {
    if constexpr (std::is_integral_v<T>) {
      items[i] = static_cast<T>(random_bits(i));
    } else if constexpr (std::is_floating_point_v<T>) {
      items[i] = static_cast<T>(random_bits(i) * 0x1p-32);
    } else {
      T item;
      constexpr int count = sizeof(T) / 4;
      for (int w = 0; w < count; ++w) item.words[w] = random_bits(i * count + w);
      if constexpr (std::is_same_v<T,
                                   matrix_t>) {  // An odd determinant keeps products from collapsing to zero.
        item = {{{item.words[0] | 1, item.words[1], item.words[2] & ~1U, item.words[3] | 1}}};
      }
      items[i] = item;
    }
  }
};

template <class T>
mem_t<T> random_mem(std::int64_t count, context_t& context) {
  mem_t<T> items(count, context);
  transform(write_random_t<T>{items.data()}, count, context);
  return items;
}

template <class T>
__global__ void flag_differences(const T* a, const T* b, std::int64_t count, int* differ) {
  for (std::int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    if constexpr (std::is_floating_point_v<T>) {
      if (!(fabs(a[i] - b[i]) <= 1e-3 * fabs(b[i]))) *differ = 1;
    } else {
      if (a[i] != b[i]) *differ = 1;
    }
  }
}

/// Whether two results agree: exactly, or for floating point to a part in a thousand.
template <class T>
bool agree(const T* a, const T* b, std::int64_t count, context_t& context) {
  if constexpr (std::is_arithmetic_v<T>) {
    const auto differ = fill(0, 1, context);
    flag_differences<<<1024, 512, 0, context.stream()>>>(a, b, count, differ.data());
    check(cudaGetLastError(), "flag_differences");
    return from_mem(differ)[0] == 0;
  } else {
    return agree(a->words, b->words, count * (sizeof(T) / 4), context);
  }
}

}  // namespace gantry::bench
