#pragma once

// The engine of a single-pass scan: it gives each thread the fold of everything before it.
//
// Tiles form groups of 32, and groups form rows of 32. A tile's prefix is always
//   (all earlier rows, earlier groups of its row) + (earlier tiles of its group),
// each folded in a fixed tree, so timing never changes the bits. Only rows wait for each other in a chain.

#include <cstddef>
#include <cstdint>

#include <gantry/kernels/detail/slots.cuh>
#include <gantry/kernels/detail/warp.cuh>

namespace gantry::detail {

template <class T, int most_warps>
class look_back_t {
 public:
  /// One tile needs no words.
  static constexpr std::size_t words_for(std::int64_t tiles) {
    return tiles > 1 ? slots_t<T>::words_for((tiles / warp_size + 2) * group_slots) : 0;
  }

  GANTRY_DEVICE explicit look_back_t(slots_t<T> slots) : slots_(slots), shared_(block_shared<shared_t>()) {}

  /// Where each block of the grid has one tile, draws its ticket. This alone may come before
  /// `await_predecessor`, if `epoch` is past 1. The counter is not the predecessor's, and whatever used or
  /// cleared it has ended, since a primitive lets its successor start only after its own wait.
  GANTRY_DEVICE void draw_early() {
    drawn_ = true;
    if (threadIdx.x == 0)
      shared_.ticket = slots_.take_ticket([](std::int64_t tile) { return tile + 1 == gridDim.x; });
  }

  /// Shares the tiles of `count` items among the grid, and calls `work(first)` for each. Tiles go by ticket,
  /// so every tile that this one waits for is with a block that has started.
  template <class Work>
  GANTRY_DEVICE void for_each_tile(std::int64_t count, int tile_items, Work work) {
    alone_ = count <= tile_items;
    for (std::int64_t turn = blockIdx.x; turn * tile_items < count; turn += gridDim.x) {
      if (!alone_) {
        if (threadIdx.x == 0 && !drawn_) {
          shared_.ticket =
              slots_.take_ticket([&](std::int64_t tile) { return (tile + 1) * tile_items >= count; });
        }
        __syncthreads();
        tile_ = shared_.ticket;
        const std::int64_t soon = tile_ + warp_size;
        if (threadIdx.x == 0 && soon * tile_items < count) {
          slots_.prefetch(tile_slot(soon));
          slots_.prefetch(group_slot(soon >> 5));
        }
      }
      work(tile_ * tile_items);
    }
  }

  /// Appends to `prefix` the fold of all threads before this one, in this tile and in earlier ones. The whole
  /// block calls it once for each tile; threads with an item come first, and only they get a prefix.
  template <class Op>
  GANTRY_DEVICE void append_prefix(partial_t<T>& prefix, partial_t<T> mine, Op& op) {
    warp_scan(mine, op);
    append_warp_prefix(prefix, mine, op);
    const T before_lane = detail::shuffle(*mine, lane_id() - 1);
    if (mine.present && lane_id() > 0) prefix.append(op, before_lane);
  }

  /// The same for whole warps, where the last lane with an item has the warp's fold.
  template <class Op>
  GANTRY_DEVICE void append_warp_prefix(partial_t<T>& prefix, const partial_t<T>& scanned, Op& op) {
    shared_.warps.put(scanned);
    __syncthreads();
    if (warp_id() == 0) look_within_group(op);
    if (warp_id() == min(1, block_warps() - 1) && group() > 0) look_across_groups(op);
    __syncthreads();

    if (threadIdx.x == 0 && ends_group() && ends_row()) {
      slots_.post(group_slot(group() + 1),
                  detail::combine(op, shared_.before_group.value, shared_.group_total.value));
    }
    if (!scanned.present) return;
    if (group() > 0) prefix.append(op, shared_.before_group.value);
    if (rank() > 0) prefix.append(op, shared_.before_tile.value);
    if (warp_id() > 0) prefix.append(op, shared_.before_warp[warp_id()].value);
  }

 private:
  struct shared_t {
    warp_totals_t<T, most_warps> warps;
    raw_t<T> before_warp[most_warps];  // Within the tile.
    raw_t<T> before_tile;              // Within the group.
    raw_t<T> before_group;
    raw_t<T> group_total;
    std::int64_t ticket;
  };

  // A row's slots are 32 for its groups, then 32 for each group's tiles. Group slot g holds the total of
  // group g - 1, or, at the start of a row, that of all earlier rows.
  static constexpr int group_slots = warp_size + 1;
  static constexpr int row_slots = warp_size * group_slots;

  GANTRY_DEVICE int rank() const { return static_cast<int>(tile_ & 31); }
  GANTRY_DEVICE std::int64_t group() const { return tile_ >> 5; }
  GANTRY_DEVICE bool ends_group() const { return rank() == warp_size - 1; }
  GANTRY_DEVICE bool ends_row() const { return (group() & 31) == warp_size - 1; }
  GANTRY_DEVICE static std::int64_t group_slot(std::int64_t group) {
    return (group >> 5) * row_slots + (group & 31);
  }
  GANTRY_DEVICE static std::int64_t tile_slot(std::int64_t tile) {
    return (tile >> 10) * row_slots + warp_size + (tile & 1023);
  }

  template <class Op>
  GANTRY_DEVICE void look_within_group(Op& op) {
    const int lane = lane_id();
    const partial_t<T> warps = shared_.warps.scan(op);
    if (warps.present && lane + 1 < most_warps) shared_.before_warp[lane + 1].set(*warps);
    if (alone_) return;

    partial_t<T> tiles = last_of(warps);
    if (lane == rank() && !ends_group()) slots_.post(tile_slot(tile_), *tiles);
    __syncwarp();
    if (lane < rank()) tiles.reset(slots_.await(tile_slot(group() * warp_size) + lane));
    tiles.present = lane <= rank();
    warp_scan(tiles, op);
    if (lane == rank() - 1) shared_.before_tile.set(*tiles);
    if (lane == rank() && ends_group()) {
      shared_.group_total.set(*tiles);
      if (!ends_row()) slots_.post(group_slot(group() + 1), *tiles);
    }
  }

  template <class Op>
  GANTRY_DEVICE void look_across_groups(Op& op) {
    const std::int64_t first = group() < warp_size ? 1 : group() & ~std::int64_t{31};
    const std::int64_t mine = first + lane_id();
    partial_t<T> groups;
    if (mine <= group()) groups.reset(slots_.await(group_slot(mine)));
    warp_scan(groups, op);
    if (mine == group()) shared_.before_group.set(*groups);
  }

  slots_t<T> slots_;
  shared_t& shared_;
  std::int64_t tile_ = 0;
  bool alone_ = true;
  bool drawn_ = false;
};

}  // namespace gantry::detail
