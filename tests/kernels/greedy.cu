#include "kernels/greedy.cuh"

namespace gantry::test {

__device__ std::uint64_t greedy(std::int64_t index, int rounds) {
  constexpr int count = 80;
  std::uint64_t live[count];
#pragma unroll
  for (int i = 0; i < count; ++i) live[i] = index + i;
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < count; ++i) live[i] = live[i] * live[(i + 7) % count] + 1;
  }
  std::uint64_t sum = 0;
#pragma unroll
  for (int i = 0; i < count; ++i) sum += live[i] - i;
  return sum / count;
}

}  // namespace gantry::test
