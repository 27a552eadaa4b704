#pragma once

// Decoupled look-back (Merrill and Garland, "Single-pass Parallel Prefix Scan with Decoupled Look-back",
// 2016), in a form that is repeatable. It gives each thread the fold of everything before it.
//
// Tiles form groups of 32, and groups form rows of 32. A tile's prefix is always
//   (all earlier rows, earlier groups of its row) + (earlier tiles of its group),
// each folded in a fixed tree, so timing never changes the bits. Only rows wait for each other in a chain.
// With no more tiles than a block has threads, a warp folds each earlier group from its tiles directly, which
// saves a trip through memory.

#include <cstddef>
#include <cstdint>

#include <gantry/kernels/detail/grid/slots.cuh>
#include <gantry/kernels/detail/warp/collectives.cuh>

namespace gantry::detail {

/// For a look-back with nothing to do meanwhile.
struct nothing_t {
  GANTRY_DEVICE void operator()() const {}
};

template <class T, int most_warps>
class look_back_t {
 public:
  static constexpr std::int64_t most_tiles = INT32_MAX;

  /// One tile needs no slots.
  static constexpr std::int64_t slots_for(std::int64_t tiles) {
    return tiles > 1 ? (tiles / warp_size + 2) * group_slots : 0;
  }

  GANTRY_DEVICE explicit look_back_t(const slots_t<T>& slots)
      : slots_(slots), shared_(*held_in_register(&block_shared<shared_t>())) {}

  /// Shares the tiles of `count` items among the grid, and calls `work(first)` for each. Tiles go by ticket,
  /// so every tile that this one waits for is with a block that has started.
  template <class Work>
  GANTRY_DEVICE void for_each_tile(std::int64_t count, int tile_items, Work work) {
    const auto first_of = [&](unsigned tile) {
      return std::int64_t{tile} * static_cast<unsigned>(tile_items);
    };
    alone_ = count <= tile_items;
    direct_ = count <= first_of(blockDim.x);
    for (unsigned turn = blockIdx.x; first_of(turn) < count; turn += gridDim.x) {
      if (!alone_) {
        if (threadIdx.x == 0) {
          unsigned turns = slots_.known_turns;
          if (turns == 0) [[unlikely]]
            turns = ceil_div(count, tile_items);
          shared_.ticket = slots_.ticket_of(slots_.draw(turn, turns), turns);
        }
        // Turns are the tickets in another order, and are known sooner.
        const unsigned soon = direct_ ? turn : turn + warp_size;
        if (threadIdx.x + 1 == blockDim.x && first_of(soon) < count) {
          slots_.prefetch(tile_slot(soon));
          slots_.prefetch(group_slot(soon / warp_size));
        }
        const bool moves =
            slots_.overflow_slots > 0 && turn == blockIdx.x && count > first_of(standing_tiles);
        __syncthreads();
        tile_ = shared_.ticket.number;
        epoch_ = shared_.ticket.epoch;
        if (moves) [[unlikely]]
          slots_.move_to_overflow(shared_.ticket);
      }
      work(first_of(tile_));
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

  /// The same for whole warps, where the last lane with an item has the warp's fold. Each warp calls
  /// `meanwhile()` once the tile's fold is on its way to the later tiles, for work that needs no prefix.
  template <class Op, class Meanwhile = nothing_t>
  GANTRY_DEVICE void append_warp_prefix(partial_t<T>& prefix, const partial_t<T>& scanned, Op& op,
                                        Meanwhile meanwhile = {}) {
    shared_.warps.put(scanned);
    __syncthreads();
    const unsigned parts = direct_ ? group() : min(group(), 1U);
    const unsigned part = block_warps() > 1 ? warp_id() - 1 : 0;
    partial_t<T> own;
    if (warp_id() == 0) post_tile(own, op);
    meanwhile();
    if (warp_id() == 0 && !alone_) look_within_group(own, op);
    if (part < parts) look_across_groups(part, op);
    __syncthreads();

    if (threadIdx.x == 0 && ends_group() && ends_row()) {
      slots_.post(group_slot(group() + 1),
                  detail::combine(op, shared_.before_group[0].value, shared_.group_total.value), epoch_);
    }
    if (!scanned.present) return;
    if (parts > 0) prefix.append(op, shared_.before_group[0].value);
    if (parts > 1) {
      GANTRY_UNROLL_FOR(T)
      for (int i = 1; i < most_warps - 1; ++i)
        if (i < parts) prefix.append(op, shared_.before_group[i].value);
    }
    if (rank() > 0) prefix.append(op, shared_.before_tile.value);
    if (warp_id() > 0) prefix.append(op, shared_.before_warp[warp_id()].value);
  }

 private:
  struct shared_t {
    warp_totals_t<T, most_warps> warps;
    raw_t<T> before_warp[most_warps];       // Within the tile.
    raw_t<T> before_tile;                   // Within the group.
    raw_t<T> before_group[most_warps - 1];  // In parts: one for all earlier groups, or one for each.
    raw_t<T> group_total;
    ticket_t ticket;
  };

  // A row's slots are 32 for its groups, then 32 for each group's tiles. Group slot g holds the total of
  // group g - 1, or, at the start of a row, that of all earlier rows.
  static constexpr int group_slots = warp_size + 1;
  static constexpr int row_slots = warp_size * group_slots;
  static constexpr int standing_tiles = (slots_t<T>::standing_slots / group_slots - 2) * warp_size;

  GANTRY_DEVICE int rank() const { return static_cast<int>(tile_ & 31); }
  GANTRY_DEVICE unsigned group() const { return tile_ >> 5; }
  GANTRY_DEVICE bool ends_group() const { return rank() == warp_size - 1; }
  GANTRY_DEVICE bool ends_row() const { return (group() & 31) == warp_size - 1; }
  GANTRY_DEVICE static unsigned group_slot(unsigned group) { return (group >> 5) * row_slots + (group & 31); }
  GANTRY_DEVICE static unsigned tile_slot(unsigned tile) {
    return (tile >> 10) * row_slots + warp_size + (tile & 1023);
  }

  /// Leaves the tile's fold in `own`, in every lane, unless the tile is alone.
  template <class Op>
  GANTRY_DEVICE void post_tile(partial_t<T>& own, Op& op) {
    const partial_t<T> warps = shared_.warps.scan(op);
    if (warps.present && lane_id() + 1 < most_warps) shared_.before_warp[lane_id() + 1].set(*warps);
    if (alone_) return;
    const int last = lanes_with(warps) - 1;
    if (lane_id() == last) slots_.post(tile_slot(tile_), *warps, epoch_);
    own.reset(detail::shuffle(*warps, last));
  }

  template <class Op>
  GANTRY_DEVICE void look_within_group(partial_t<T>& tiles, Op& op) {
    const int lane = lane_id();
    const unsigned slot = tile_slot(group() * warp_size) + lane;
    if (lane < rank()) tiles.reset(slots_.await(slot, epoch_));
    tiles.present = lane <= rank();
    warp_scan(tiles, op);
    if (lane == rank() - 1) shared_.before_tile.set(*tiles);
    if (lane == rank() && ends_group()) {
      shared_.group_total.set(*tiles);
      if (!ends_row()) slots_.post(group_slot(group() + 1), *tiles, epoch_);
    }
  }

  template <class Op>
  GANTRY_DEVICE void look_across_groups(unsigned part, Op& op) {
    const unsigned first = group() < warp_size ? 1 : group() & ~31U;
    const int last_lane = direct_ ? warp_size - 1 : static_cast<int>(group() - first);
    const unsigned slot = (direct_ ? tile_slot(part * warp_size) : group_slot(first)) + lane_id();
    partial_t<T> before;
    if (lane_id() <= last_lane) before.reset(slots_.await(slot, epoch_));
    warp_scan(before, op);
    if (lane_id() == last_lane) shared_.before_group[part].set(*before);
  }

  slots_t<T> slots_;
  shared_t& shared_;
  unsigned tile_ = 0;
  std::uint32_t epoch_ = 0;
  bool alone_ = true;
  bool direct_ = true;
};

}  // namespace gantry::detail
