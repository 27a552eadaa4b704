#pragma once

#include <gantry/kernels/detail/core/order.cuh>
#include <gantry/kernels/detail/warp/block_scan.cuh>
#include <gantry/kernels/detail/warp/warp_tile.cuh>

namespace gantry::detail {

/// One store for both outputs keeps the lanes together.
template <class T, class... Other>
GANTRY_DEVICE T* destination([[maybe_unused]] bool keeps, T* kept, Other*... other) {
  ((kept = keeps ? kept : other), ...);
  return kept;
}

/// Closes up the items of a tile that pass `test(pack, j, first)`, in order, where the item is `pack.get(j)`
/// and the pack starts at `tile[first]`. The others go to `rest`, if there is one.
template <class T, class Test, class... Rest>
GANTRY_DEVICE void keep_if(warp_tile_t<T>& tile, Test test, Rest&... rest) {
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
        keeps[row][j] = j < tile.count() - first && test(packs[row], j, first);
        if (keeps[row][j]) counts.append(plus, 1U << row * 16);
      }
    }
    const unsigned mine = *counts;
    if (sizeof...(Rest) == 0 && __any_sync(all_lanes, static_cast<int>(mine)) == 0) continue;
    counts.reset(warp_running_sum(mine));
    const unsigned totals = detail::shuffle(*counts, warp_size - 1);
    __syncwarp();
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const int first = start + (row * warp_size + lane_id()) * N;
      int place = kept + ((*counts - mine) >> row * 16 & 0xffff);
#pragma unroll
      for (int j = 0; j < N; ++j) {
        if (keeps[row][j] || (sizeof...(Rest) > 0 && j < tile.count() - first))
          to_words(packs[row].get(j))
              .store(destination(keeps[row][j], tile.data() + place, (rest.data() + (first + j - place))...));
        place += static_cast<int>(keeps[row][j]);
      }
      kept += totals >> row * 16 & 0xffff;
    }
    __syncwarp();
  }
  (rest.truncate(tile.count() - kept), ...);
  tile.truncate(kept);
}

/// Closes up the first key of each run, given `key_before_tile`.
template <class Key>
GANTRY_DEVICE void keep_heads(warp_tile_t<Key>& tile, const partial_t<Key>& before_tile) {
  const auto starts_run = [](const partial_t<Key>& previous, const Key& key) {
    return !previous.present || !equal_keys_t<Key>{}(*previous, key);
  };
  keep_if(tile, [&](const auto& pack, int j, int at) {
    if (j > 0) return starts_run({pack.get(j - 1), true}, pack.get(j));
    return starts_run(at > 0 ? partial_t<Key>{tile[at - 1], true} : before_tile, pack.get(0));
  });
}

}  // namespace gantry::detail
