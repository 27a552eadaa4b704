#pragma once

#include <cstdint>

#include <gantry/kernels/detail/core/compiler.cuh>

namespace gantry::detail {

/// A random row of the `i`th stretch of `stride` rows.
GANTRY_DEVICE std::int64_t sampled_row(int i, std::int64_t stride, std::uint64_t seed) {
  std::uint64_t bits = (seed + i) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
  return i * stride + static_cast<std::int64_t>(__umul64hi(bits, stride));
}

}  // namespace gantry::detail
