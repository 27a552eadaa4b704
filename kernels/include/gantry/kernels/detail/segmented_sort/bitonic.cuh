#pragma once

// Batcher's bitonic merges, on entries in registers, within a thread and across threads. Each merge starts by
// comparing its two halves back to front, so every run ascends, and padding stays at the end.

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/detail/segmented_sort/entries.cuh>
#include <gantry/kernels/detail/segmented_sort/predicated.cuh>
#include <gantry/kernels/detail/sort/network.cuh>
#include <gantry/kernels/detail/warp/collectives.cuh>

namespace gantry::detail {

inline constexpr int log_warp_size = 5;

/// Whether a condition holds in any lane. Behind a branch on that, the compiler needs no second form of each
/// shuffle, for a warp that has diverged.
GANTRY_DEVICE bool any_lane(bool condition) {
  return __any_sync(all_lanes, static_cast<int>(condition)) != 0;
}

/// The item of the lane whose number differs from this one's in the bits of `mask`.
template <class T>
GANTRY_DEVICE T shuffle_xor(const T& item, int mask) {
  pack_t<T> pack = to_words(item);
#pragma unroll
  for (int i = 0; i < pack.size; ++i) {  // NOLINT(*-loop-convert): that would use local memory.
    pack.words[i] = __shfl_xor_sync(all_lanes, pack.words[i], mask);
  }
  return pack.get();
}

/// The first of two entries if `first`, and otherwise the second.
template <class Entry, class Order>
GANTRY_DEVICE Entry one_of_two(Entry mine, const Entry& other, bool first, Order& order) {
  assign_if(order(other, mine) == first, mine, other);
  return mine;
}

template <class Entry, class Order>
GANTRY_DEVICE void put_in_order(Entry& a, Entry& b, Order& order) {
  if constexpr (std::is_same_v<Entry, std::uint32_t>) {
    compare_exchange(a, b);
  } else {
    const bool swaps = order(b, a);
    const Entry first = choose(swaps, b, a);
    assign_if(swaps, b, a);
    a = first;
  }
}

/// Sorts a thread's own entries.
template <int size, class Entry, class Order>
GANTRY_DEVICE void sort_run(Entry (&entries)[size], Order& order) {
  sort_by_network<size / 2, false>(entries, [&](Entry& a, Entry& b) { put_in_order(a, b, order); });
}

/// The same, where they are a bitonic sequence whose length is a power of two.
template <int size, class Entry, class Order>
GANTRY_DEVICE void merge_run(Entry (&entries)[size], Order& order) {
#pragma unroll
  for (int distance = size / 2; distance > 0; distance /= 2) {
#pragma unroll
    for (int i = 0; i < size; ++i) {
      if ((i & distance) == 0) put_in_order(entries[i], entries[i + distance], order);
    }
  }
}

/// Sorts a bitonic sequence that has one entry in each of `lanes` lanes.
template <class Entry, class Order>
GANTRY_DEVICE void merge_lanes(Entry& entry, int lanes, Order& order) {
#pragma unroll
  for (int distance = warp_size / 2; distance > 0; distance /= 2) {
    if (distance < lanes)
      entry = one_of_two(entry, shuffle_xor(entry, distance), (threadIdx.x & distance) == 0, order);
  }
}

/// Sorts the entries of each run of `lanes` lanes, a power of two. The whole warp calls it.
template <class Entry, class Order>
GANTRY_DEVICE void sort_lanes(Entry& entry, int lanes, Order& order) {
#pragma unroll
  for (int half = 1; half < warp_size; half *= 2) {
    if (half >= lanes) break;
    entry = one_of_two(entry, shuffle_xor(entry, 2 * half - 1), (threadIdx.x & half) == 0, order);
    merge_lanes(entry, half, order);
  }
}

}  // namespace gantry::detail
