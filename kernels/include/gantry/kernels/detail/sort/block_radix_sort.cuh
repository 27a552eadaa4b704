#pragma once

// A thread block's radix sort, least significant digit first. Its time depends only on the keys' range.

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/detail/sort/multisplit.cuh>
#include <gantry/kernels/detail/sort/radix_key.cuh>

namespace gantry::detail {

inline constexpr int block_digit_bits = 9;
inline constexpr int digit_counter_thread_bytes = (2 << block_digit_bits) / warp_size;

/// Sorts up to `most_run` items for each thread stably, by the 32-bit words that `rank_of` gives. The result
/// is in `sorted`: either `items` itself, or an array of another type, which may overlap them and the
/// `counters`. It ends with a barrier.
template <int most_run, class Item, class Sorted, class RankOf>
GANTRY_DEVICE void order_by_digits(Item* items, int size, RankOf rank_of, void* counters, Sorted* sorted) {
  constexpr int group = 2;
  using split_t = multisplit_t<most_run, group, block_digit_bits, true>;
  std::uint32_t low = ~0U;
  std::uint32_t high = 0;
#pragma unroll 4
  for (int place = threadIdx.x; place < size; place += blockDim.x) {
    const std::uint32_t rank = rank_of(items[place]);
    low = min(low, rank);
    high = max(high, rank);
  }
  const word_range_t<std::uint32_t> range = block_range(low, high);
  const int bits = 32 - range.spare_bits();
  const int digit_bits = max(ceil_div(bits, ceil_div(bits, block_digit_bits)), 3);
  const split_t split(size, group * static_cast<int>((size - 1U) / (group * blockDim.x) + 1), 1 << digit_bits,
                      counters);

#pragma unroll 1
  for (int shift = 0; shift < bits; shift += digit_bits) {
    const auto item = [&](int i) { return items[min(split.origin(i), size - 1)]; };
    typename split_t::slots_t digits{};
    split.for_each_row(
        [&](int i) { digits[i] = (rank_of(item(i)) - range.low) >> shift & ((1U << digit_bits) - 1); });
    typename split_t::places_t places{};
    split.find_places(digits, true, nullptr, places, [](const bin_pair_t& /*pair*/) {});
    Item own[most_run]{};
    split.for_each_row([&](int i) { own[i] = item(i); });
    __syncthreads();
    split.for_each_row([&](int i) {
      if (!split.has_row(i)) return;
      if (std::is_same_v<Item, Sorted> || shift + digit_bits >= bits) {
        sorted[split.place(places, i)] = own[i];
      } else {
        items[split.place(places, i)] = own[i];
      }
    });
    __syncthreads();
  }
}

}  // namespace gantry::detail
