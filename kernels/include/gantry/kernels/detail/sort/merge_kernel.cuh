#pragma once

// Merges the sorted leaves of each bin that was too large for one. That is rare, so it is simple: in each
// pass, a row finds its rank in the neighbouring run by binary search.
//
// A task is one leaf in one pass. Blocks draw tasks by ticket, so one waits only for those that have started.

#include <cstdint>

#include <gantry/kernels/detail/sort/children.cuh>
#include <gantry/kernels/detail/sort/columns.cuh>
#include <gantry/kernels/detail/sort/radix_key.cuh>

namespace gantry::detail {

template <class Key, class Value, class Compare>
struct merge_leaves_job_t {
  using order_t = key_order_t<Key, Compare>;
  static constexpr int most_threads = sizeof(Key) <= 16 ? 1024 : 256;
  static constexpr int fewest_blocks = 1;

  rows_t<Key, Value> out;
  rows_t<Key, Value> spare;
  leaves_t leaves;
  order_t order;

  GANTRY_DEVICE void run() {
    leaf_counts_t& counts = *leaves.counts;
    const unsigned long long tasks = counts.unmerged;
    if (tasks == 0) return;
    __shared__ unsigned long long ticket;
    while (true) {
      if (threadIdx.x == 0) {
        ticket = atomicAdd(&counts.tickets, 1);
        const unsigned long long earlier = ticket / tasks * tasks;
        while (earlier < counts.merge_passes * tasks &&
               *static_cast<volatile unsigned long long*>(&counts.merged) < earlier)
          __nanosleep(200);
        __threadfence();
      }
      __syncthreads();
      const auto pass = static_cast<int>(ticket / tasks);
      if (pass >= counts.merge_passes) return;
      const unmerged_t leaf = leaves.unmerged[ticket % tasks];
      if (pass < merge_passes(leaf.bin.size, leaves.capacity)) merge(leaf, pass);
      __syncthreads();
      if (threadIdx.x == 0) {
        __threadfence();
        atomicAdd(&counts.merged, 1);
      }
    }
  }

 private:
  GANTRY_DEVICE void merge(const unmerged_t& leaf, int pass) {
    const rows_t<Key, Value> from = pass % 2 == 0 ? out : spare;
    const rows_t<Key, Value> to = pass % 2 == 0 ? spare : out;
    const std::int64_t width = std::int64_t{leaves.capacity} << pass;
    const std::int64_t run = leaf.offset / width;
    const bool is_first = run % 2 == 0;
    const Key* const other = from.keys + leaf.bin.start + (run ^ 1) * width;
    const std::int64_t other_size = clamp(leaf.bin.size - (run ^ 1) * width, 0, width);
    const int size = clamp_to(leaf.bin.size - leaf.offset, leaves.capacity);
    for (int i = threadIdx.x; i < size; i += blockDim.x) {
      const std::int64_t row = leaf.bin.start + leaf.offset + i;
      const Key key = from.keys[row];
      const auto rank = order_t::rank(key);
      const std::int64_t place =
          row - (is_first ? 0 : width) + partition_index(0, other_size, [&](std::int64_t j) {
            return order.goes_first(order_t::rank(other[j]), rank, !is_first);
          });
      to.keys[place] = key;
      if constexpr (has_values<Value>) to.values[place] = from.values[row];
    }
  }
};

}  // namespace gantry::detail
