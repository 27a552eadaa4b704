#pragma once

// The keys that sorts are timed and tested on. Each is a function of its index, on the host or the device.

#include <cmath>
#include <cstdint>
#include <type_traits>
#include <utility>

namespace gantry::bench {

enum class distribution_t {
  uniform,
  narrow,      ///< 20 bits, above a large base.
  bell,        ///< Normal, around zero for floating point.
  timestamps,  ///< Ascending, but each late by up to ten thousand places.
  zipf,        ///< Hashed ids, whose frequency falls as one over their rank.
  morton,      ///< Interleaved coordinates of points on a curve in the plane.
  sorted,
  reversed,
  equal,
  few,       ///< Five values.
  heavy,     ///< Nine in ten are one key.
  repeats,   ///< Hashed ids, about a hundred of each.
  clusters,  ///< A thousand tight clusters of very different widths.
  periodic,  ///< Every 64th is spread out and the rest are not, which defeats a regular sample.
};

inline constexpr std::pair<const char*, distribution_t> distributions[]{
    {"uniform", distribution_t::uniform},   {"narrow", distribution_t::narrow},
    {"bell", distribution_t::bell},         {"timestamps", distribution_t::timestamps},
    {"zipf", distribution_t::zipf},         {"morton", distribution_t::morton},
    {"sorted", distribution_t::sorted},     {"reversed", distribution_t::reversed},
    {"equal", distribution_t::equal},       {"few", distribution_t::few},
    {"heavy", distribution_t::heavy},       {"repeats", distribution_t::repeats},
    {"clusters", distribution_t::clusters}, {"periodic", distribution_t::periodic}};

__host__ __device__ inline std::uint64_t mix(std::uint64_t x) {
  x = (x + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 31) * 0xd6e8feb86659fd93;
  return x ^ x >> 32;
}

__host__ __device__ inline double unit(std::uint64_t bits) {
  return (static_cast<double>(bits >> 11) + 0.5) * 0x1p-53;
}

__host__ __device__ inline double normal(std::uint64_t bits) {
  return sqrt(-2 * log(unit(bits))) * cos(6.283185307179586 * unit(mix(bits)));
}

/// Key `i` of `count`, as an unsigned number of which the low `width` bits matter.
__host__ __device__ inline std::uint64_t key_bits(distribution_t distribution, std::uint64_t i,
                                                  std::uint64_t count, int width) {
  const std::uint64_t x = mix(i + (count << 32));
  const std::uint64_t y = mix(x);
  const double top = ldexp(1.0, width - 1);
  switch (distribution) {
    case distribution_t::uniform:
      return x;
    case distribution_t::narrow:
      return mix(0) + (x >> 44);
    case distribution_t::bell:
      return static_cast<std::uint64_t>(top * (1 + normal(x) / 10));
    case distribution_t::timestamps:
      return 1'700'000'000'000'000 + (i + x % 10'000) * (width > 32 ? 977 : 3) + y % 3;
    case distribution_t::zipf:
      return mix(static_cast<std::uint64_t>(pow(1e7, unit(x))));
    case distribution_t::morton: {
      const double along = unit(x);
      const auto east = static_cast<std::uint64_t>(along * 0x1p32);
      const auto north = static_cast<std::uint64_t>((0.5 + 0.4 * sin(9 * along) + normal(y) / 100) * 0x1p32);
      std::uint64_t code = 0;
      for (int bit = 0; bit < 32; ++bit)
        code |= (east >> bit & 1) << 2 * bit | (north >> bit & 1) << (2 * bit + 1);
      return code >> (64 - width);
    }
    case distribution_t::sorted:
      return static_cast<std::uint64_t>(top / static_cast<double>(count) * static_cast<double>(i));
    case distribution_t::reversed:
      return count - i;
    case distribution_t::equal:
      return mix(1);
    case distribution_t::few:
      return mix(x % 5);
    case distribution_t::heavy:
      return y % 10 == 0 ? x : mix(2);
    case distribution_t::repeats:
      return mix(x % (count / 100 + 1));
    case distribution_t::clusters:
      return mix(x % 1'000) + (y >> (44 + x % 1'000 % 20));
    case distribution_t::periodic:
      return i % 64 == 0 ? x : mix(3) + (x >> 46);
  }
  return 0;
}

template <class Key>
__host__ __device__ Key make_key(distribution_t distribution, std::int64_t i, std::int64_t count) {
  if constexpr (std::is_floating_point_v<Key>) {
    if (distribution == distribution_t::bell) return static_cast<Key>(normal(mix(i)));
    return static_cast<Key>(key_bits(distribution, i, count, 64));
  } else {
    return static_cast<Key>(key_bits(distribution, i, count, 8 * sizeof(Key)));
  }
}

}  // namespace gantry::bench
