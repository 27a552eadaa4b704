#pragma once

// Merges a few sorted runs in one pass. A row's place is the sum of its ranks in all runs, which it finds by
// binary searches. That is more work than merging in pairs, but a small input leaves the card idle anyway.

#include <cstdint>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/sort/columns.cuh>
#include <gantry/kernels/detail/sort/radix_key.cuh>

namespace gantry::detail {

/// A block takes one row for each lane of a team of warps, which share out the runs. It has an `int` of
/// shared memory for each thread.
template <class Key, class Value, class Compare>
struct merge_runs_job_t {
  using order_t = key_order_t<Key, Compare>;
  using rank_t = typename order_t::rank_t;
  static constexpr int most_threads = sizeof(Key) <= 16 ? 512 : 256;
  static constexpr int fewest_blocks = 1;
  static constexpr int searches = sizeof(Key) <= 16 ? 4 : 1;  ///< That a thread has under way together.

  rows_t<Key, Value> in;
  rows_t<Key, Value> out;
  order_t order;
  count_t count;
  int run_rows;
  int block_rows;  ///< Whole warps, which divide the block.

  GANTRY_DEVICE void run() {
    auto* const shares = reinterpret_cast<int*>(dynamic_shared());
    const auto rows = static_cast<int>(count.read());
    const int team = blockDim.x / block_rows;
    const int member = threadIdx.x / block_rows;
    for (int first = blockIdx.x * block_rows; first < rows; first += gridDim.x * block_rows) {
      const int given = first + threadIdx.x - member * block_rows;
      const int row = min(given, rows - 1);
      const Key key = in.keys[row];
      const Value value = has_values<Value> && member == 0 ? in.values[row] : Value{};
      int place = 0;
      for (int start = member * searches * run_rows; start < rows; start += team * searches * run_rows)
        place += rows_before(order_t::rank(key), row, start, rows);
      shares[threadIdx.x] = place;
      __syncthreads();
      if (member == 0 && given < rows) {
        for (int other = 1; other < team; ++other) place += shares[threadIdx.x + other * block_rows];
        out.keys[place] = key;
        if constexpr (has_values<Value>) out.values[place] = value;
      }
      __syncthreads();
    }
  }

 private:
  /// How many rows go before this one, in the runs from `start` on that a thread searches together.
  GANTRY_DEVICE int rows_before(const rank_t& rank, int row, int start, int rows) {
    // Of each run: the last row that is known to go before, and the last that might.
    int known[searches];
    int last[searches];
    bool is_earlier[searches];
    int before = 0;
#pragma unroll
    for (int i = 0; i < searches; ++i) {
      const int begin = min(start + i * run_rows, rows);
      const int end = min(begin + run_rows, rows);
      const bool is_own = begin <= row && row < end;
      is_earlier[i] = end <= row;
      known[i] = (is_own ? row : begin) - 1;
      last[i] = (is_own ? row : end) - 1;
      before -= begin - 1;
    }
#pragma unroll 1
    for (int step = 1 << (31 - __clz(run_rows)); step > 0; step /= 2) {
      raw_t<rank_t> met[searches];
#pragma unroll
      for (int i = 0; i < searches; ++i)
        met[i].set(order_t::rank(in.keys[static_cast<unsigned>(max(min(known[i] + step, last[i]), 0))]));
#pragma unroll
      for (int i = 0; i < searches; ++i) {
        if (order.goes_first(met[i].value, rank, is_earlier[i])) known[i] = min(known[i] + step, last[i]);
      }
    }
#pragma unroll
    for (int i = 0; i < searches; ++i) before += known[i];
    return before;
  }
};

}  // namespace gantry::detail
