#pragma once

// Gathers each leaf, sorts it in shared memory, and writes it to its place in the output.

#include <cstdint>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/sort/block_sort.cuh>
#include <gantry/kernels/detail/sort/gather.cuh>
#include <gantry/kernels/detail/sort/tuning.hpp>

namespace gantry::detail {

template <class Key, class Value, class Compare>
struct leaf_job_t {
  using sorter_t = block_sort_t<Key, Compare>;
  static constexpr int most_threads = tuning::leaf_threads(sizeof(Key), row_bytes<Key, Value>);
  static constexpr int fewest_blocks = 1;

  /// The columns, and then the sort's words or a batch of pieces.
  GANTRY_HOST_DEVICE static constexpr int words_offset(int capacity) {
    return column_bytes<Key>(capacity) + column_bytes<Value>(capacity);
  }
  static constexpr int shared_bytes(int capacity) {
    return words_offset(capacity) + std::max(4 * (capacity + sorter_t::spare_words),
                                             capacity / sorter_t::run * piece_batch_t::thread_bytes);
  }

  rows_t<Key, Value> in;
  rows_t<Key, Value> out;
  piece_table_t source;
  leaves_t leaves;
  typename sorter_t::order_t order;
  count_t count;  ///< Of the whole input, where that is the one leaf.
  int prefetch_leaves;

  GANTRY_DEVICE void run() {
    const bool is_whole = leaves.chunks == nullptr;
    const int total = is_whole ? 1 : leaves.counts->leaves;
    for (int index = blockIdx.x;; index += gridDim.x) {
      // These are read before it is known that they exist, so that all three loads are in flight together.
      const chunk_t leaf = is_whole ? chunk_t{{0}, 0, 0, static_cast<int>(count.read()), 0}
                                    : leaves.chunks[min(index, leaves.most - 1)];
      const int later_index = min(index + prefetch_leaves, leaves.most - 1);
      const chunk_t later = prefetch_leaves > 0 ? leaves.chunks[later_index] : chunk_t{};
      if (index >= total || leaf.size == 0) return;
      if (prefetch_leaves > 0 && later_index < total) {
        prefetch_entries(later.from, source);
        // A segment's leaves read, between them, just the places that they write.
        if (threadIdx.x == blockDim.x - 1) {
          prefetch_rows(in, later.to, later.size);
          prefetch_line(leaves.chunks + min(later_index + prefetch_leaves, leaves.most - 1));
        }
      }
      auto* const words = reinterpret_cast<std::uint32_t*>(dynamic_shared() + words_offset(leaves.capacity));
      const rows_t<Key, Value> staged = gather_chunk<5>(
          leaf, source, in, dynamic_shared(), dynamic_shared() + column_bytes<Key>(leaves.capacity), words);
      await_async_copies();
      __syncthreads();

      sort(staged, words, leaf, out.after(leaf.to));
      if (total - index <= static_cast<int>(gridDim.x)) return;
      __syncthreads();
    }
  }

 private:
  GANTRY_DEVICE void sort(rows_t<Key, Value> staged, std::uint32_t* words, const chunk_t& leaf,
                          rows_t<Key, Value> to) {
    [[maybe_unused]] const auto exact =
        sorter_t::find_order(staged.keys, words, leaf.size, order, leaf.segment != 0);
    const std::uint32_t mask = index_mask(leaf.size);
    const auto store = [&](auto key_of) {
      sorter_t::for_each_place(leaf.size, [&](int place) {
        const std::uint32_t word = words[place];
        to.keys[place] = key_of(word);
        if constexpr (has_values<Value>) to.values[place] = staged.values[word & mask];
      });
    };
    // Shared memory limits this kernel, so an integer is computed where it can be.
    if constexpr (is_radix_order<Compare> && std::is_integral_v<Key>) {
      if (exact.shift > 0)
        return store(
            [&](std::uint32_t word) { return from_ordered_bits<Compare, Key>(exact.rank_of(word)); });
    }
    store([&](std::uint32_t word) { return staged.keys[word & mask]; });
  }
};

}  // namespace gantry::detail
