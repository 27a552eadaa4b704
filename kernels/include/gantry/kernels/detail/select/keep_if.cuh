#pragma once

#include <gantry/kernels/detail/warp/warp_tile.cuh>

namespace gantry::detail {

/// Closes up the items of a tile that satisfy `predicate`, in order, and drops the rest.
template <class T, class Predicate>
GANTRY_DEVICE void keep_if(warp_tile_t<T>& tile, Predicate& predicate) {
  // Lanes take neighbouring packs, from two rows at a time whose counts share one scan.
  constexpr int N = warp_tile_t<T>::pack_items;
  constexpr int rows = sizeof(T) <= vector_bytes ? 2 : 1;
  cuda::std::plus<> plus;
  int kept = 0;
  for (int start = 0; start < tile.count(); start += rows * warp_size * N) {
    pack_t<T, N> packs[rows];
    bool keeps[rows][N];
    partial_t<unsigned> counts{0, true};
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const int first = start + (row * warp_size + lane_id()) * N;
      if (first < tile.count()) packs[row].load(tile.data() + first);
#pragma unroll
      for (int j = 0; j < N; ++j) {
        T item = packs[row].get(j);
        keeps[row][j] = j < tile.count() - first && static_cast<bool>(predicate(item));
        if (keeps[row][j]) counts.append(plus, 1U << row * 16);
      }
    }
    const unsigned mine = *counts;
    warp_scan(counts, plus);
    const unsigned totals = detail::shuffle(*counts, warp_size - 1);
    __syncwarp();
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      T* place = tile.data() + (kept + ((*counts - mine) >> row * 16 & 0xffff));
#pragma unroll
      for (int j = 0; j < N; ++j) {
        if (keeps[row][j]) to_words(packs[row].get(j)).store(place++);
      }
      kept += totals >> row * 16 & 0xffff;
    }
  }
  tile.truncate(kept);
}

}  // namespace gantry::detail
