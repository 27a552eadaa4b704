#pragma once

// Item types and operators for the tests. All arithmetic is modular, so every order of folding that keeps
// the operands' order gives exactly the serial result.

#include <cstdint>
#include <cstring>
#include <random>
#include <type_traits>
#include <vector>

namespace gantry::test {

/// The map x -> scale * x + shift, with an odd scale so that long products keep their information.
template <class Word>
struct affine_t {
  Word scale;
  Word shift;

  __host__ __device__ friend affine_t operator*(affine_t f, affine_t g) {
    return {static_cast<Word>((f.scale | 1U) * (g.scale | 1U)),
            static_cast<Word>(f.shift * (g.scale | 1U) + g.shift)};
  }
};

/// An upper triangular 3x3 matrix with ones on its diagonal: 3 words.
template <class Word>
struct triangle_t {
  Word a, b, c;

  __host__ __device__ friend triangle_t operator*(triangle_t x, triangle_t y) {
    return {static_cast<Word>(x.a + y.a), static_cast<Word>(x.b + y.b),
            static_cast<Word>(x.c + y.c + 1U * x.a * y.b)};
  }
};

struct matrix_t {
  std::uint32_t a, b, c, d;

  __host__ __device__ friend matrix_t operator*(matrix_t x, matrix_t y) {
    return {x.a * y.a + x.b * y.c, x.a * y.b + x.b * y.d, x.c * y.a + x.d * y.c, x.c * y.b + x.d * y.d};
  }
};

/// `bytes` of affine maps side by side.
template <int bytes>
struct wide_t {
  affine_t<std::uint32_t> parts[bytes / 8];

  __host__ __device__ friend wide_t operator*(const wide_t& x, const wide_t& y) {
    wide_t product = x;
    for (unsigned i = 0; i < bytes / 8; i += 1 + bytes / 128) product.parts[i] = x.parts[i] * y.parts[i];
    return product;
  }
};

/// Not known to commute, and for the types above it does not.
struct times_t {
  static constexpr bool runs_on_host = true;
  template <class T>
  __host__ __device__ T operator()(const T& a, const T& b) const {
    return a * b;
  }
};

template <class T>
std::vector<T> random_items(std::size_t count, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<std::uint64_t> bits(count * sizeof(T) / 8 + 1);
  for (auto& word : bits) word = random();
  std::vector<T> items(count);
  if (count > 0) std::memcpy(static_cast<void*>(items.data()), bits.data(), count * sizeof(T));
  if constexpr (std::is_same_v<T, matrix_t>) {  // An odd determinant keeps products from collapsing to zero.
    for (auto& m : items) m = {m.a | 1, m.b, m.c & ~1U, m.d | 1};
  }
  return items;
}

/// Keeps about `limit` in 256 of any random items.
struct first_byte_below_t {
  static constexpr bool runs_on_host = true;
  int limit;

  template <class T>
  __host__ __device__ bool operator()(const T& item) const {
    return *reinterpret_cast<const std::uint8_t*>(&item) < limit;
  }
};

}  // namespace gantry::test
