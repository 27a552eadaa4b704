#pragma once

// How a block orders a few entries. All its threads call these.

#include <cstdint>

#include <gantry/kernels/detail/core/order.cuh>
#include <gantry/kernels/detail/segmented_sort/bitonic.cuh>
#include <gantry/kernels/detail/top_k/tuning.hpp>
#include <gantry/kernels/detail/warp/block_scan.cuh>

namespace gantry::detail {

/// An entry that `wanted` of the threads' nominees reach, and not many more. Each warp sorts `each` runs of
/// them in `room`, and the block has a power of two of runs, up to 32. A run's share of `wanted` tells which
/// of its entries are likely, and every warp counts how many of its own reach those. The worst of them is
/// certain to do.
template <int each, class Entry, class Order>
GANTRY_DEVICE Entry reached_by(int wanted, const Entry (&nominees)[each], Entry* room, Order& order) {
  __shared__ int reached[warp_size];
  const int runs = each * block_warps();
  const int log_runs = __ffs(runs) - 1;
  Entry* const own = room + warp_id() * each * warp_size;
  Entry sorted[each];
#pragma unroll
  for (int i = 0; i < each; ++i) {
    sorted[i] = nominees[i];
    sort_lanes(sorted[i], warp_size, order);
  }
#pragma unroll
  for (int i = 0; i < each; ++i) own[i * warp_size + lane_id()] = sorted[i];
  if (threadIdx.x < warp_size) reached[threadIdx.x] = 0;
  __syncthreads();

  const int share = (wanted - 1) >> log_runs;
  const int guess = lane_id() >> log_runs;
  // Very few may well be all one run's.
  const int rank = share == 0 && guess == 1 ? wanted - 1 : max(share - guess, 0);
  const Entry mine = room[(lane_id() & (runs - 1)) * warp_size + rank];
  int sum = 0;
#pragma unroll
  for (int i = 0; i < each; ++i) {
    const Entry* const run = own + i * warp_size;
    int count = 0;
#pragma unroll
    for (int step = warp_size / 2; step > 0; step /= 2)
      count += order(mine, run[count + step - 1]) ? 0 : step;
    sum += count + static_cast<int>(!order(mine, run[count]));
  }
  atomicAdd(reached + lane_id(), sum);
  __syncthreads();

  const int total = reached[lane_id()];
  return detail::shuffle(
      mine, warp_fold<warp_fold_t::min>((total >= wanted ? total : 1 << 16) * warp_size + lane_id()));
}

/// Ranks no more entries than there are threads by comparing each pair. A few neighbouring lanes share an
/// entry's comparisons. Of equal entries, one stays, and others leave their places as they were.
template <class Entry, class Order>
GANTRY_DEVICE void sort_by_counting(Entry* entries, int count, Order& order) {
  const int spare_bits = __clz(max(count - 1, 1)) - __clz(static_cast<int>(blockDim.x)) - 1;
  const int log_lanes = min(max(spare_bits, 0), 3);
  const int lanes = 1 << log_lanes;
  const int mine = static_cast<int>(threadIdx.x) >> log_lanes;
  __syncthreads();
  const Entry entry = entries[mine < count ? mine : 0];
  std::uint32_t rank = 0;
  if (any_lane(mine < count)) {
    constexpr int batch = 7;  // Being odd, it keeps the lanes in different banks.
    const auto count_batch = [&](int first, int size) {
      Entry others[batch];
#pragma unroll
      for (int i = 0; i < batch; ++i) others[i] = entries[first + min(i, size - 1)];
#pragma unroll
      for (int i = 0; i < batch; ++i) add_if(i < size && order(others[i], entry), rank, 1);
    };
    int first = (lane_id() & (lanes - 1)) * batch;
#pragma unroll 1
    for (; first + batch <= count; first += lanes * batch) count_batch(first, batch);
    if (first < count) count_batch(first, count - first);
    __syncwarp();
#pragma unroll 1
    for (int mask = 1; mask < lanes; mask *= 2) rank += shuffle_xor(rank, mask);
  }
  __syncthreads();
  if (mine < count && (lane_id() & (lanes - 1)) == 0) entries[rank] = entry;
  __syncthreads();
}

/// A bitonic sort in shared memory, whose steps within a warp are done in registers. It needs no barrier
/// before it, if each thread wrote the entries at its own number and a block's threads apart.
template <class Entry, class Order>
GANTRY_DEVICE void sort_in_block(Entry* entries, int count, Order& order) {
  const auto threads = static_cast<int>(blockDim.x);
  // Counting is quicker for a few, but would lose entries to a comparator that is no order.
  if constexpr (Order::is_radix) {
    if (any_lane(count <= min(threads, tuning::most_counted_entries)))
      return sort_by_counting(entries, count, order);
  }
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
