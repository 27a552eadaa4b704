#pragma once

// Networks and thresholds are bound by the integer pipe, which does every comparison and selection at half
// the rate of issue, while the multiplier is idle. So these move and add words by predicated multiplications.
// The factor is the depth of the block: always 1, which the compiler cannot know.

#include <cstdint>

#include <gantry/kernels/detail/warp/pack.cuh>

namespace gantry::detail {

template <class T>
GANTRY_DEVICE void assign_if(bool condition, T& to, const T& from) {
  pack_t<T> words = to_words(to);
  const pack_t<T> others = to_words(from);
#pragma unroll
  for (int i = 0; i < words.size; ++i) {
    asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p mul.lo.u32 %0, %2, %3; }"
        : "+r"(words.words[i])
        : "r"(static_cast<unsigned>(condition)), "r"(others.words[i]), "r"(blockDim.z));
  }
  to = words.get();
}

GANTRY_DEVICE void add_if(bool condition, std::uint32_t& sum, std::uint32_t term) {
  asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p mad.lo.u32 %0, %2, %3, %0; }"
      : "+r"(sum)
      : "r"(static_cast<unsigned>(condition)), "r"(term), "r"(blockDim.z));
}

}  // namespace gantry::detail
