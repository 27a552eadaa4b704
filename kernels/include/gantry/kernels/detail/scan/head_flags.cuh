#pragma once

// Folding and scanning a warp's tile in which some items, the heads, start a new segment.

#include <cstdint>

#include <gantry/kernels/detail/core/order.cuh>
#include <gantry/kernels/detail/scan/step.cuh>
#include <gantry/kernels/detail/warp/warp_tile.cuh>

namespace gantry::detail {

/// One bit for each item of a lane's run, set for a head.
using head_flags_t = std::uint64_t;
inline constexpr int most_flagged_run = 63;

/// What a run of items passes on: the fold since its last segment began, and whether one did.
template <class T>
struct carry_t {
  partial_t<T> fold;
  bool cut = false;
};

/// Joins two carries. It is associative if `op` is.
template <class Op>
struct join_carries_t {
  Op& op;

  template <class T>
  GANTRY_DEVICE carry_t<T> operator()(carry_t<T> before, const carry_t<T>& after) const {
    if (after.cut) return after;
    if (after.fold.present) before.fold.append(op, *after.fold);
    return before;
  }
};

/// In lane 0, the key before a tile that starts at `first`, if there is one. Read it before the tile's
/// `await`, so that they share a trip to memory.
template <class Keys, class Key>
GANTRY_DEVICE partial_t<Key> key_before_tile(Keys& keys, std::int64_t first, const warp_tile_t<Key>& tile) {
  partial_t<Key> key;
  if (lane_id() == 0 && first > 0 && tile.count() > 0) key.reset(keys(first - 1));
  return key;
}

/// Flags each key of this lane's run that differs from the one before it, given `key_before_tile`. Runs are a
/// multiple of `step` keys.
template <int step, class Key>
GANTRY_DEVICE head_flags_t flag_new_keys(const warp_tile_t<Key>& keys, partial_t<Key> previous) {
  if (keys.mine() == 0) return 0;
  if (lane_id() > 0) previous.reset(keys[keys.my_first() - 1]);
  auto heads = static_cast<head_flags_t>(!previous.present);
  if (!previous.present) previous.reset(keys[0]);
  int at = 0;
  keys.template for_each_pack<step>([&]<int N>(const pack_t<Key, N>& pack) {
    unsigned flags = 0;
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (!equal_keys_t<Key>{}(*previous, pack.get(j))) flags |= 1U << j;
      previous.reset(pack.get(j));
    }
    heads |= head_flags_t{flags} << at;
    at += N;
  });
  return heads;
}

/// Takes the next flag off `heads`, and starts `running` again if it is set.
template <class T, class Init>
GANTRY_DEVICE void restart_at_head(partial_t<T>& running, head_flags_t& heads, const Init& init) {
  if ((heads & 1) != 0) {
    if constexpr (std::is_same_v<Init, T>) {
      running.reset(init);
    } else {
      running.present = false;
    }
  }
  heads >>= 1;
}

/// This lane's carry, where each segment starts from `init`.
template <class T, class Init, class Op>
GANTRY_DEVICE partial_t<carry_t<T>> fold_flagged(const warp_tile_t<T>& tile, head_flags_t heads,
                                                 const Init& init, Op& op) {
  const bool cut = heads != 0;
  partial_t<T> total;
  tile.for_each([&](const T& item) {
    restart_at_head(total, heads, init);
    total.append(op, item);
  });
  return {carry_t<T>{total, cut}, total.present};
}

/// Scans this lane's run on from `running`.
template <class T, class Init, class Op>
GANTRY_DEVICE void scan_flagged(warp_tile_t<T>& tile, head_flags_t heads, partial_t<T> running,
                                const Init& init, Op& op) {
  tile.update([&](const T& item) {
    restart_at_head(running, heads, init);
    return scan_step<Init>(running, item, op);
  });
}

/// Scans each segment of a tile, the first of them on from the tiles before. The whole block calls it.
template <class Prefixes, class T, class Init, class Op>
GANTRY_DEVICE void scan_segments_of(Prefixes& prefixes, warp_tile_t<T>& tile, head_flags_t heads,
                                    const Init& init, Op& op) {
  join_carries_t<Op> join{op};
  partial_t<carry_t<T>> before{carry_t<T>{start_of<T>(init)}, true};
  prefixes.append_prefix(before, fold_flagged(tile, heads, init, op), join);
  scan_flagged(tile, heads, (*before).fold, init, op);
}

}  // namespace gantry::detail
