#pragma once

// Each lane has a list, and the lists lie end to end. These let a warp go through them with neighbouring
// lanes on neighbouring entries, however uneven the lists are.

#include <gantry/kernels/detail/warp/collectives.cuh>

namespace gantry::detail {

/// Stands for the start of an empty list.
inline constexpr int no_start = INT32_MIN / 2;

/// Has bit `i` set if a list of any lane starts at entry `first + i`. The whole warp calls it.
template <int lists>
GANTRY_DEVICE unsigned starts_from(int first, const int (&starts)[lists]) {
  unsigned bits = 0;
#pragma unroll
  for (int i = 0; i < lists; ++i) bits |= __funnelshift_lc(0, 1, starts[i] - first);  // 0 from 32 on.
#if __CUDA_ARCH__ >= 800
  return __reduce_or_sync(all_lanes, bits);
#else
  for (int distance = 1; distance < warp_size; distance *= 2)
    bits |= __shfl_xor_sync(all_lanes, bits, distance);
  return bits;
#endif
}

/// A bit for this lane and for each before it.
GANTRY_DEVICE unsigned lanes_through_mine() { return all_lanes >> (warp_size - 1 - lane_id()); }

/// How many of `bits` belong to earlier lanes, and whether this lane's is set.
GANTRY_DEVICE int set_before_lane(unsigned bits) { return __popc(bits & ((1U << lane_id()) - 1)); }
GANTRY_DEVICE int set_for_lane(unsigned bits) { return static_cast<int>(bits >> lane_id() & 1); }

/// The lane of set bit number `rank`, where each lane asks for its own.
GANTRY_DEVICE int lane_of_set(unsigned bits, int rank) {
  int lane = 0;
#pragma unroll
  for (int step = warp_size / 2; step > 0; step /= 2) {
    if (__popc(bits << (warp_size - lane - step)) <= rank) lane += step;
  }
  return lane;
}

}  // namespace gantry::detail
