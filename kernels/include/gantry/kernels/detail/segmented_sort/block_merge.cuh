#pragma once

// How a small input's one launch finishes a segment that is too long for a block's registers.

#include <cstdint>

#include <gantry/kernels/detail/core/order.cuh>
#include <gantry/kernels/detail/segmented/merge_path.cuh>
#include <gantry/kernels/detail/sort/columns.cuh>

namespace gantry::detail {

template <class Key, class Value>
GANTRY_DEVICE void copy_row(rows_t<Key, Value> to, std::int64_t row, rows_t<Key, Value> from,
                            std::int64_t source) {
  detail::write(to.keys, row, from.keys[source]);
  if constexpr (has_values<Value>) detail::write(to.values, row, from.values[source]);
}

/// Merges the sorted runs of `width` rows that make up `segment`. The width is a multiple of the block's
/// threads, which all call it, and each of which finds its share of a merge by merge path.
template <class Key, class Value, class Order>
GANTRY_DEVICE void merge_in_block(rows_t<Key, Value> rows, rows_t<Key, Value> spare, interval_t segment,
                                  int width, Order& order) {
  constexpr int share = 8;
  const auto size = static_cast<int>(segment.size);
  const auto threads = static_cast<int>(blockDim.x);
  const auto before = [&](const Key& a, const Key& b) {
    return order.before(Order::rank(a), Order::rank(b));
  };
  rows_t<Key, Value> from = rows;
  rows_t<Key, Value> to = spare;
  for (; width < size; width *= 2) {
    const Key* const keys = from.keys + segment.first;
    for (int first = static_cast<int>(threadIdx.x) * share; first < size; first += threads * share) {
      const int a = first & -(2 * width);
      const int b = min(a + width, size);
      const int end = min(b + width, size);
      int i = partition_index<int>(max(a, first - (end - b)), min(first, b),
                                   [&](int n) { return !before(keys[b + first - 1 - n], keys[n]); });
      int j = b + first - i;
#pragma unroll 1
      for (int row = first; row < min(first + share, end); ++row) {
        const bool from_b = j < end && (i >= b || before(keys[j], keys[i]));
        copy_row(to, segment.first + row, from, segment.first + (from_b ? j++ : i++));
      }
    }
    const rows_t<Key, Value> merged = to;
    to = from;
    from = merged;
    __syncthreads();
  }
  if (from.keys == rows.keys) return;
#pragma unroll 4
  for (int i = static_cast<int>(threadIdx.x); i < size; i += threads)
    copy_row(rows, segment.first + i, spare, segment.first + i);
}

}  // namespace gantry::detail
