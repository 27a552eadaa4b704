#pragma once

#include <cstdint>

#include <gantry/kernels/detail/core/compiler.cuh>

namespace gantry::detail {

/// The head flags of the items that up to `threads` threads hold in runs, in shared memory, so that any of
/// them can set any flag. A run is shorter than `Flags` has bits. Barriers part clearing, marking and
/// reading.
template <int threads, class Flags>
class head_marks_t {
  static constexpr int words_each = sizeof(Flags) / 4;

 public:
  using words_t = std::uint32_t[(threads + 1) * words_each];

  GANTRY_DEVICE explicit head_marks_t(words_t& words) : words_(words) {}

  GANTRY_DEVICE void clear(unsigned thread) const {
#pragma unroll
    for (int w = 0; w < words_each; ++w) words_[thread * words_each + w] = 0;
  }

  /// `index` may be one past the last item.
  GANTRY_DEVICE void mark(unsigned index) const { atomicOr(words_ + index / 32, 1U << index % 32); }
  GANTRY_DEVICE bool is_marked(unsigned index) const { return (words_[index / 32] >> index % 32 & 1) != 0; }

  GANTRY_DEVICE Flags flags(unsigned first, int count) const {
    const std::uint32_t* const words = words_ + first / 32;
    Flags flags = 0;
#pragma unroll
    for (int w = 0; w < words_each; ++w)
      flags |= Flags{__funnelshift_r(words[w], words[w + 1], first)} << 32 * w;
    return flags & ((Flags{1} << count) - 1);
  }

 private:
  std::uint32_t* words_;
};

}  // namespace gantry::detail
