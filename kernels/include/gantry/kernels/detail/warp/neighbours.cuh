#pragma once

// How a warp reads an input that runs the user's code for each index. Where that code branches, as `a[i] ||
// b[i]` does, the compiler cannot overlap its loads, and each call waits for memory in turn. So a lane takes
// several neighbouring indices: its first call brings their cache lines in, and the others find them there.

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/detail/warp/warp_tile.cuh>

namespace gantry::detail {

template <class Input>
inline constexpr bool reads_memory = std::is_pointer_v<decltype(pointer_of(std::declval<Input>()))>;

/// Gives packs of another input's neighbouring items, and reads each item once. A tile is loaded from it
/// `depth` packs of `pack_items` at a time.
template <class Input, int pack_items = 4, int depth = 4>
struct neighbours_input_t {
  static constexpr bool packs = false;

  Input& input;

  template <int N, int U>
  GANTRY_DEVICE auto fetch(std::int64_t first, int stride) {
    struct batch_t {
      raw_t<decltype(input(first))> items[U][N];
      GANTRY_DEVICE auto operator()(int u, int j) const { return items[u][j].value; }
    } batch;
#pragma unroll
    for (int u = 0; u < U; ++u) {
#pragma unroll
      for (int j = 0; j < N; ++j) batch.items[u][j].set(input(first + (u * stride + j)));
    }
    return batch;
  }
};

template <class Input>
inline constexpr bool is_by_neighbours = false;
template <class Input, int N, int U>
inline constexpr bool is_by_neighbours<neighbours_input_t<Input, N, U>> = true;

/// `sweep`, for an input that gives one item at a time.
template <int N, int U, class Input, class Visit>
GANTRY_DEVICE void sweep_neighbours(Input& input, std::int64_t first, int packs, Visit visit) {
  neighbours_input_t<Input> neighbours{input};
  sweep<N, U>(neighbours, first, packs, visit);
}

/// `tile.load` in the same way, for items of up to 8 bytes.
template <class T, class Input, int N, int U>
GANTRY_DEVICE void load_neighbours(warp_tile_t<T>& tile, neighbours_input_t<Input, N, U>& neighbours,
                                   std::int64_t first) {
  const int packs = tile.count() / N;
  sweep<N, U>(neighbours, first, packs, [&](int p, auto item) {
    pack_t<T, N> pack;
#pragma unroll
    for (int j = 0; j < N; ++j) pack.set(j, detail::convert<T>(item(j)));
    pack.store(tile.data() + p * N);
  });
  T* items = tile.data();
  const int odd = packs * N + lane_id();
  if (odd < tile.count()) detail::write(items, odd, neighbours.input(first + odd));
}

}  // namespace gantry::detail
