#pragma once

#include <gantry/kernels/detail/warp/collectives.cuh>
#include <gantry/kernels/detail/warp/ptx.cuh>

namespace gantry::detail {

/// `warp_id()`, such that the compiler knows that branches on it keep a warp together.
GANTRY_DEVICE int uniform_warp_id() { return __shfl_sync(all_lanes, warp_id(), 0); }

template <class T>
struct block_sum_t {
  T before;  ///< Of the threads before this one.
  T total;
};

template <class T>
GANTRY_DEVICE T warp_running_sum(T item) {
#pragma unroll
  for (int distance = 1; distance < warp_size; distance *= 2) {
    if constexpr (sizeof(T) == 4) {
      add_from_earlier_lane(reinterpret_cast<unsigned&>(item), distance);
    } else {
      const T before = __shfl_up_sync(all_lanes, item, distance);
      if (lane_id() >= distance) item += before;
    }
  }
  return item;
}

enum class warp_fold_t { sum, min, max };

/// The fold of an integer of each lane, in every lane.
template <warp_fold_t fold, class T>
GANTRY_DEVICE T warp_fold(T item) {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(T) == 4) {
    if constexpr (fold == warp_fold_t::sum) return __reduce_add_sync(all_lanes, item);
    return fold == warp_fold_t::min ? __reduce_min_sync(all_lanes, item) : __reduce_max_sync(all_lanes, item);
  } else if constexpr (fold != warp_fold_t::sum && std::is_unsigned_v<T>) {
    const unsigned high = warp_fold<fold>(static_cast<unsigned>(item >> 32));
    const unsigned loser = fold == warp_fold_t::min ? ~0U : 0;
    return T{high} << 32 | warp_fold<fold>(item >> 32 == high ? static_cast<unsigned>(item) : loser);
  } else
#endif
  {
#pragma unroll
    for (int distance = 1; distance < warp_size; distance *= 2) {
      const T other = __shfl_xor_sync(all_lanes, item, distance);
      if constexpr (fold == warp_fold_t::sum) {
        item += other;
      } else {
        item = (item < other) == (fold == warp_fold_t::min) ? item : other;
      }
    }
    return item;
  }
}

/// Sums an integer of each thread of the block. It has one barrier, and another must come before the next
/// call for the same type.
template <class T>
GANTRY_DEVICE block_sum_t<T> block_sum(T item) {
  __shared__ T warp_sums[warp_size];
  const T running = warp_running_sum(item);
  if (lane_id() == warp_size - 1) warp_sums[warp_id()] = running;
  __syncthreads();
  const T own = lane_id() < block_warps() ? warp_sums[lane_id()] : 0;
  return {warp_fold<warp_fold_t::sum>(lane_id() < warp_id() ? own : 0) + running - item,
          warp_fold<warp_fold_t::sum>(own)};
}

}  // namespace gantry::detail
