#pragma once

// A segmented scan of one carry for each thread of a block. The cuts go by ballot, so only items are
// shuffled.

#include <cstdint>

#include <gantry/kernels/detail/scan/head_flags.cuh>
#include <gantry/kernels/detail/warp/collectives.cuh>

namespace gantry::detail {

/// What a part of a merge path leaves to be completed.
template <class T>
struct edges_t {
  std::int64_t first_segment;
  partial_t<T> opening;  ///< The fold of that segment's items in the part, if it ends there.
  carry_t<T> carry;
};

/// Turns each lane's item into the fold since the last lane that is `cut` or has none. Returns whether that
/// fold goes on from before the warp.
template <int most_lanes, class T, class Op>
GANTRY_DEVICE bool scan_lanes(partial_t<T>& mine, bool cut, Op& op) {
  const unsigned present = __ballot_sync(all_lanes, mine.present);
  const unsigned joined = __ballot_sync(all_lanes, !cut) & present & (present << 1 | 1);
  const int lane = lane_id();
  const int joins = __clz(static_cast<int>(~(joined << (warp_size - 1 - lane))));
  const int reach = min(joins, lane);
  GANTRY_UNROLL_FOR(T)
  for (int distance = 1; distance < most_lanes; distance *= 2) {
    const T before = detail::shuffle(*mine, lane - distance);
    if (distance <= reach) mine.raw.set(detail::combine(op, before, *mine));
  }
  return joins > lane;
}

/// The fold of the carries before this thread's, since the last that is cut or has no item. It has a barrier,
/// and another must come before the next call.
template <int most_warps, class T, class Op>
GANTRY_DEVICE partial_t<T> fold_before(const carry_t<T>& mine, Op& op) {
  auto& totals = block_shared<carry_t<T>[most_warps]>();
  partial_t<T> lanes = mine.fold;
  const bool open = scan_lanes<warp_size>(lanes, mine.cut, op);
  if (lane_id() == warp_size - 1) ::new (&totals[warp_id()]) carry_t<T>{lanes, !open};
  const T before_lane = detail::shuffle(*lanes, lane_id() - 1);
  const bool follows_item = (__ballot_sync(all_lanes, lanes.present) << 1 >> lane_id() & 1) != 0;
  const bool follows_open = ((__ballot_sync(all_lanes, open) << 1 | 1) >> lane_id() & 1) != 0;
  __syncthreads();

  carry_t<T> warps = totals[min(lane_id(), block_warps() - 1)];
  warps.fold.present &= lane_id() < warp_id();
  scan_lanes<most_warps - 1>(warps.fold, warps.cut, op);
  const bool has_warp = (__ballot_sync(all_lanes, warps.fold.present) << 1 >> warp_id() & 1) != 0;
  partial_t<T> before{detail::shuffle(*warps.fold, warp_id() - 1), has_warp && follows_open};
  if (follows_item) before.append(op, before_lane);
  return before;
}

}  // namespace gantry::detail
