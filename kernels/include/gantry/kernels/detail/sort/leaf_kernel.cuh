#pragma once

// Gathers each leaf, sorts it in shared memory, and writes it to its place in the output.

#include <cstdint>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/sort/block_sort.cuh>
#include <gantry/kernels/detail/sort/gather.cuh>
#include <gantry/kernels/detail/sort/tuning.hpp>
#include <gantry/kernels/detail/sort/window_leaves.cuh>

namespace gantry::detail {

template <class Key, class Value, class Compare>
struct leaf_job_t {
  using sorter_t = block_sort_t<Key, Value, Compare>;
  static constexpr int most_threads = tuning::leaf_threads(sizeof(Key), row_bytes<Key, Value>);
  static constexpr int fewest_blocks = 1;

  /// The sort's words or the gather's room come first, where their addresses are constants, and then the
  /// columns.
  static constexpr int keys_offset(int capacity, int threads) {
    const int whole_warps = std::max(threads, warp_size);
    const int bytes =
        std::max(sorter_t::word_bytes(capacity, whole_warps), whole_warps * gather_thread_bytes);
    return (bytes + line_bytes - 1) & -line_bytes;
  }
  static constexpr int shared_bytes(int capacity, int threads) {
    return keys_offset(capacity, threads) + column_bytes<Key>(capacity) + column_bytes<Value>(capacity);
  }

  rows_t<Key, Value> in;
  rows_t<Key, Value> out;
  level_t level;  ///< The last, if there is one.
  leaves_t leaves;
  typename sorter_t::order_t order;
  count_t count;
  /// With no list of leaves, the rows of the output for which a block finds its own: among the bins of the
  /// level's one segment, or with no level, where they lie.
  int window_rows;
  /// With 2, a window's lesser leaves go to a second block, which starts as soon as any other has ended.
  int window_blocks;
  int prefetch_leaves;
  int keys_at;               ///< The `keys_offset`.
  std::uint32_t most_crowd;  ///< As for the interpolation sort.

  GANTRY_DEVICE void run() {
    // The sort needs every register, so the next turn waits here.
    __shared__ turn_t next;
    for (turn_t turn{static_cast<int>(blockIdx.x), all_parts};;) {
      const int rows = window_rows > 0 ? static_cast<int>(count.read()) : 0;
      const int windows = window_rows > 0 ? ceil_div(rows, window_rows) : 0;
      const int total = window_rows > 0 ? windows * window_blocks : leaves.counts->leaves;
      chunk_t leaf{};
      if (window_rows == 0) {
        leaf = listed_leaf(turn.index, total);
        turn.parts = 0;
      } else if (turn.index < total) {
        leaf = own_leaf(turn.index, windows, rows, turn.parts);
      }
      if (turn.index >= total) return;
      if (turn.parts == 0) turn = {turn.index + static_cast<int>(gridDim.x), all_parts};
      if (threadIdx.x == 0) next = turn.index < total ? turn : turn_t{};
      sort(leaf);
      __syncthreads();
      turn = next;
      if (turn.parts == 0) return;
      __syncthreads();
    }
  }

 private:
  static constexpr unsigned all_parts = ~0U;

  struct turn_t {
    int index;       ///< Of a listed leaf, or of a window's block.
    unsigned parts;  ///< A bit for each of its leaves that is still to come.
  };

  GANTRY_DEVICE void sort(const chunk_t& leaf) {
    // These live through the sort, which needs every register. A fold tells ptxas that one copy serves a
    // warp.
    const auto shared_by_warp = [](unsigned word) { return warp_fold<warp_fold_t::max>(word); };
    const auto size = static_cast<int>(shared_by_warp(leaf.size));
    const bool is_sorted = shared_by_warp(leaf.segment) != 0;
    const std::int64_t to = std::int64_t{shared_by_warp(leaf.to >> 32)} << 32 | shared_by_warp(leaf.to);
    if (size == 0) return;
    auto* const words = shared_at<std::uint32_t>(0);
    const rows_t<Key, Value> staged =
        gather_chunk(leaf, level.table, in, shared_at<char>(keys_at),
                     shared_at<char>(keys_at + column_bytes<Key>(leaves.capacity)), words);
    await_async_copies();
    __syncthreads();
    sorter_t::sort(staged, words, size, is_sorted, out.after(to), order, most_crowd);
  }

  GANTRY_DEVICE chunk_t listed_leaf(int index, int total) const {
    // These are read before it is known that they exist, so that all three loads are in flight together.
    const chunk_t leaf = leaves.chunks[min(index, leaves.most - 1)];
    const int later_index = min(index + prefetch_leaves, leaves.most - 1);
    const chunk_t later = prefetch_leaves > 0 ? leaves.chunks[later_index] : chunk_t{};
    if (prefetch_leaves > 0 && later_index < total) {
      prefetch_entries(later.from, level.table);
      // A segment's leaves read, between them, just the places that they write.
      if (threadIdx.x == blockDim.x - 1) {
        prefetch_rows(in, later.to, later.size);
        prefetch_line(leaves.chunks + min(later_index + prefetch_leaves, leaves.most - 1));
      }
    }
    return leaf;
  }

  GANTRY_DEVICE chunk_t own_leaf(int index, int windows, int rows, unsigned& parts) const {
    const bool is_second = index >= windows;
    const int start = (is_second ? index - windows : index) * window_rows;
    if (level.segments == nullptr) {
      parts = 0;
      return {{start}, 0, start, min(rows - start, window_rows), 0};
    }
    if (window_blocks > 1) parts &= is_second ? ~window_leaves_t::main_part : window_leaves_t::main_part;
    return window_leaves_t(level, start, min(start + window_rows, rows)).take(leaves, parts);
  }
};

}  // namespace gantry::detail
