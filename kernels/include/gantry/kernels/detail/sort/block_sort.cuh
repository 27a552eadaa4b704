#pragma once

// A thread block's stable sort of keys in shared memory: by interpolation for numbers that are spread well
// enough, and by merging for all else.

#include <cstddef>
#include <cstdint>

#include <gantry/kernels/detail/sort/block_merge_sort.cuh>
#include <gantry/kernels/detail/sort/interpolation_sort.cuh>

namespace gantry::detail {

template <class Key, class Compare>
struct block_sort_t {
  using order_t = key_order_t<Key, Compare>;
  /// Keys for each thread.
  static constexpr int run = sizeof(Key) <= 8 ? 18 : 2 * (64 / static_cast<int>(sizeof(Key)) | 1);
  /// The words that a sort needs beyond one for each key of its whole runs.
  static constexpr int spare_words = 12;

  /// Finds the order of `size` keys, from 1 to `run` for each thread, which a barrier has made visible. Each
  /// of the `words`, which are aligned to 16 bytes, then has in its `index_mask` the index of the key that
  /// belongs in its place. It ends with a barrier.
  GANTRY_DEVICE static exact_proxies_t<radix_word_t<Key>> find_order(const Key* keys, std::uint32_t* words,
                                                                     int size, order_t& order,
                                                                     bool is_sorted = false) {
    exact_proxies_t<radix_word_t<Key>> exact;
    proxies_t proxies = is_sorted ? proxies_t::equal : proxies_t::unsorted;
    if constexpr (order_t::is_radix) {
      if (!is_sorted) proxies = interpolation_sort_t<Key, order_t>(keys, words, size).sort(exact);
    }
    if (proxies == proxies_t::equal) {
#pragma unroll 2
      for (int place = threadIdx.x; place < size; place += blockDim.x) words[place] = place;
      __syncthreads();
    } else if (proxies != proxies_t::sorted) {
      block_merge_sort_t<run, Key, order_t>(keys, words, size, order)
          .sort(proxies == proxies_t::tied ? index_mask(size) : 0);
    }
    return exact;
  }

  /// Neighbouring lanes have neighbouring places.
  template <class Visit>
  GANTRY_DEVICE static void for_each_place(int size, Visit visit) {
    const int first = warp_id() * warp_size * run + lane_id();
    if ((warp_id() + 1) * warp_size * run <= size) {
#pragma unroll 9
      for (int i = 0; i < run; ++i) visit(first + i * warp_size);
    } else {
#pragma unroll 4
      for (int place = first; place < size; place += warp_size) visit(place);
    }
  }
};

}  // namespace gantry::detail
