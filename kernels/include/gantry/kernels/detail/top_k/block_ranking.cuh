#pragma once

// How a block orders a few entries. All its threads call these, and their number is a power of two.

#include <gantry/kernels/detail/core/order.cuh>
#include <gantry/kernels/detail/segmented_sort/bitonic.cuh>

namespace gantry::detail {

/// An entry that `wanted` of the threads' nominees reach, and not many more. Each warp sorts its own in
/// `room`. Its share of `wanted` tells which of them are likely, and every warp counts how many of its own
/// reach those. The worst of them is certain to do.
template <class Entry, class Order>
GANTRY_DEVICE Entry reached_by(int wanted, Entry nominee, Entry* room, Order& order) {
  __shared__ int reached[warp_size];
  const int log_warps = __ffs(block_warps()) - 1;
  sort_lanes(nominee, warp_size, order);
  room[threadIdx.x] = nominee;
  if (threadIdx.x < warp_size) reached[threadIdx.x] = 0;
  __syncthreads();

  const auto likely = [&](int lane) {
    const int rank = max(((wanted - 1) >> log_warps) - (lane >> log_warps), 0);
    return room[(lane & (block_warps() - 1)) * warp_size + rank];
  };
  const Entry mine = likely(lane_id());
  const Entry* const own = room + warp_id() * warp_size;
  int count = 0;
#pragma unroll
  for (int step = warp_size / 2; step > 0; step /= 2) count += order(mine, own[count + step - 1]) ? 0 : step;
  atomicAdd(reached + lane_id(), count + static_cast<int>(!order(mine, own[count])));
  __syncthreads();

  int least = (reached[lane_id()] >= wanted ? reached[lane_id()] : 1 << 16) * warp_size + lane_id();
#pragma unroll
  for (int mask = 1; mask < warp_size; mask *= 2) least = min(least, __shfl_xor_sync(all_lanes, least, mask));
  return detail::shuffle(mine, least);
}

/// A bitonic sort in shared memory, whose steps within a warp are done in registers.
template <class Entry, class Order>
GANTRY_DEVICE void sort_in_block(Entry* entries, int count, Order& order) {
  const auto threads = static_cast<int>(blockDim.x);
  const auto in_warps = [&](auto network) {
#pragma unroll 1
    for (int i = static_cast<int>(threadIdx.x); any_lane(i < count); i += threads) {
      Entry entry = Order::padding();
      if (i < count) entry = entries[i];
      network(entry);
      if (i < count) entries[i] = entry;
    }
    __syncthreads();
  };
  in_warps([&](Entry& entry) { sort_lanes(entry, warp_size, order); });
#pragma unroll 1
  for (int half = warp_size; any_lane(half < count); half *= 2) {
#pragma unroll 1
    for (int distance = half; distance >= warp_size; distance /= 2) {
#pragma unroll 1
      for (int pair = static_cast<int>(threadIdx.x); pair + (pair & -distance) < count; pair += threads) {
        const int low = pair + (pair & -distance);
        const int high = low ^ (distance == half ? 2 * half - 1 : distance);
        if (high < count) put_in_order(entries[low], entries[high], order);
      }
      __syncthreads();
    }
    in_warps([&](Entry& entry) { merge_lanes(entry, warp_size, order); });
  }
}

}  // namespace gantry::detail
