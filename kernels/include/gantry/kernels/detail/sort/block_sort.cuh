#pragma once

// A thread block's stable sort of rows in shared memory: a few by counting, numbers that are spread well
// enough by interpolation, other numbers of up to 32 bits by their digits, and all else by merging.

#include <algorithm>
#include <cstdint>

#include <gantry/kernels/detail/sort/block_merge_sort.cuh>
#include <gantry/kernels/detail/sort/block_radix_sort.cuh>
#include <gantry/kernels/detail/sort/columns.cuh>
#include <gantry/kernels/detail/sort/interpolation_sort.cuh>
#include <gantry/kernels/detail/sort/key_of_bits.cuh>
#include <gantry/kernels/detail/sort/tuning.hpp>

namespace gantry::detail {

/// A sort has up to `most_run` rows for each thread.
template <class Key, class Value, class Compare, int most_run = tuning::leaf_run(sizeof(Key))>
struct block_sort_t {
  using order_t = key_order_t<Key, Compare>;
  static constexpr int run = tuning::leaf_run(sizeof(Key));
  static constexpr bool goes_by_digits = order_t::is_radix && sizeof(Key) <= 4;

  /// The room for the words of a sort of up to `capacity` rows, in whole runs.
  static constexpr int word_bytes(int capacity, int threads) {
    constexpr int spare_words = 12;
    return std::max(4 * (capacity + spare_words),
                    goes_by_digits ? digit_counter_thread_bytes * threads + 2 * capacity : 0);
  }

  /// Writes `size` rows to `to` in their order. There is at least one, and a barrier has made them visible.
  /// The `words` are aligned to 16 bytes.
  GANTRY_DEVICE static void sort(rows_t<Key, Value> rows, std::uint32_t* words, int size, bool is_sorted,
                                 rows_t<Key, Value> to, order_t& order,
                                 std::uint32_t most_crowd = UINT32_MAX) {
    [[maybe_unused]] exact_proxies_t<radix_word_t<Key>> exact;
    proxies_t proxies = is_sorted ? proxies_t::equal : proxies_t::unsorted;
    if (!is_sorted && size <= min(tuning::most_counted_keys, static_cast<int>(blockDim.x))) {
      order_by_counting(rows.keys, words, size, order);
      proxies = proxies_t::sorted;
    } else if constexpr (order_t::is_radix) {
      // A block of one warp may have room for fewer keys than its runs.
      if (!is_sorted && blockDim.x > warp_size)
        proxies = interpolation_sort_t<has_values<Value>, Key, order_t>(rows.keys, words, size)
                      .sort(exact, most_crowd);
    }
    const std::uint32_t mask = index_mask(size);
    if (proxies == proxies_t::tied || proxies == proxies_t::unsorted)
      sort_any_keys(rows.keys, words, size, proxies, order);
    if (proxies == proxies_t::equal || (moves_keys && proxies != proxies_t::sorted)) {
#pragma unroll 4
      for (int place = threadIdx.x; place < size; place += blockDim.x) {
        to.keys[place] = rows.keys[place];
        if constexpr (has_values<Value>) to.values[place] = rows.values[place];
      }
      return;
    }

    // Each word has in its mask the index of the row that belongs in its place, or else is an exact proxy.
    const auto store = [&](auto key_of) {
      for_each_place(size, [&](int place) {
        const std::uint32_t word = words[place];
        to.keys[place] = key_of(word);
        if constexpr (has_values<Value>) to.values[place] = rows.values[word & mask];
      });
    };
    // Shared memory limits this kernel, so a number is computed where it can be.
    if constexpr (order_t::is_radix) {
      if (exact.shift >= 0)
        return store(
            [&](std::uint32_t word) { return key_of_bits_t<Compare, Key>::key_of(exact.rank_of(word)); });
    }
    store([&](std::uint32_t word) { return rows.keys[word & mask]; });
  }

 private:
  /// Small keys are as quick to move as indices, and need no looking up.
  static constexpr bool moves_keys = !has_values<Value> && sizeof(Key) <= 4;

  /// The way for keys of any spread.
  GANTRY_DEVICE static void sort_any_keys(Key* keys, std::uint32_t* words, int size,
                                          [[maybe_unused]] proxies_t proxies,
                                          [[maybe_unused]] order_t& order) {
    [[maybe_unused]] const auto key_rank = [](const Key& key) { return order_t::rank(key); };
    [[maybe_unused]] const auto index_rank = [keys](std::uint32_t index) {
      return order_t::rank(keys[index]);
    };
    if constexpr (moves_keys && goes_by_digits) {
      order_by_digits<most_run>(keys, size, key_rank, words, keys);
    } else if constexpr (moves_keys) {
      block_merge_sort_t<run, Key, decltype(key_rank), order_t>(keys, size, key_rank, order).sort();
    } else if constexpr (goes_by_digits) {
      auto* const indices =
          reinterpret_cast<std::uint16_t*>(words) + blockDim.x * digit_counter_thread_bytes / 2;
      for (int place = threadIdx.x; place < size; place += blockDim.x) indices[place] = place;
      __syncthreads();
      order_by_digits<most_run>(indices, size, index_rank, words, words);
    } else {
      for (int place = threadIdx.x; place < size; place += blockDim.x)
        words[place] = proxies == proxies_t::tied ? words[place] & index_mask(size) : place;
      __syncthreads();
      block_merge_sort_t<run, std::uint32_t, decltype(index_rank), order_t>(words, size, index_rank, order)
          .sort();
    }
  }

  /// Neighbouring lanes have neighbouring places. For numbers, each warp has a stretch, which unrolls.
  template <class Visit>
  GANTRY_DEVICE static void for_each_place(int size, Visit visit) {
    [[maybe_unused]] const int first = warp_id() * warp_size * run + lane_id();
    if constexpr (!order_t::is_radix) {
#pragma unroll 4
      for (int place = threadIdx.x; place < size; place += blockDim.x) visit(place);
    } else if ((warp_id() + 1) * warp_size * run <= size) {
#pragma unroll 9
      for (int i = 0; i < run; ++i) visit(first + i * warp_size);
    } else {
#pragma unroll 4
      for (int place = first; place < size; place += warp_size) visit(place);
    }
  }
};

}  // namespace gantry::detail
