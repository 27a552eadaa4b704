#pragma once

// Batcher's odd-even merge networks ("Sorting networks and their applications", 1968), in a thread's
// registers.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include <gantry/kernels/detail/core/compiler.cuh>

namespace gantry::detail {

/// The exchanges that sort `size` words, of which the first `split` and the rest may each be sorted already.
/// They are those of a network for a power of two, up to 32, in which the split is the middle, less those
/// that reach outside.
struct network_t {
  int exchanges = 0;
  int low[192]{};
  int high[192]{};

  constexpr network_t(int size, int split, bool parts_are_sorted) {
    const auto half = static_cast<int>(std::bit_ceil(1U * std::max(split, size - split)));
    const int first = half - split;
    for (int width = parts_are_sorted ? half : 1; width <= half; width *= 2) {
      for (int distance = width; distance > 0; distance /= 2) {
        for (int i = first; i + distance < first + size; ++i) {
          const bool is_low = (i / distance % 2 == 0) == (distance == width);
          if (!is_low || i / (2 * width) != (i + distance) / (2 * width)) continue;
          low[exchanges] = i - first;
          high[exchanges++] = i + distance - first;
        }
      }
    }
  }
};

template <int size, int split, bool parts_are_sorted>
struct network_of_t {
  static constexpr network_t network{size, split, parts_are_sorted};
  static constexpr int exchanges = network.exchanges;
  template <int i>
  static constexpr int low = network.low[i];
  template <int i>
  static constexpr int high = network.high[i];
};

GANTRY_HOST_DEVICE void compare_exchange(std::uint32_t& low, std::uint32_t& high) {
  const std::uint32_t least = low < high ? low : high;
  high = low < high ? high : low;
  low = least;
}

template <class Network, class Item, int size, class Exchange, int... i>
GANTRY_HOST_DEVICE void run_network(Item (&items)[size], Exchange exchange,
                                    std::integer_sequence<int, i...> /*all*/) {
  (exchange(items[Network::template low<i>], items[Network::template high<i>]), ...);
}

/// `exchange(a, b)` puts two items in order.
template <int split, bool parts_are_sorted, class Item, int size, class Exchange>
GANTRY_HOST_DEVICE void sort_by_network(Item (&items)[size], Exchange exchange) {
  using sorter_t = network_of_t<size, split, parts_are_sorted>;
  run_network<sorter_t>(items, exchange, std::make_integer_sequence<int, sorter_t::exchanges>{});
}

template <int split, bool parts_are_sorted, int size>
GANTRY_HOST_DEVICE void sort_words(std::uint32_t (&words)[size]) {
  sort_by_network<split, parts_are_sorted>(
      words, [](std::uint32_t& a, std::uint32_t& b) { compare_exchange(a, b); });
}

}  // namespace gantry::detail
