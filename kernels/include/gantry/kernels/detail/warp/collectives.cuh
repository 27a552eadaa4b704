#pragma once

// Collectives that keep operand order and show an operator only the lanes that hold data. CUB's warp scan
// runs the operator on every lane, and so needs an identity or padding.

#include <gantry/kernels/detail/core/values.cuh>
#include <gantry/kernels/detail/warp/pack.cuh>

namespace gantry::detail {

inline constexpr int warp_size = 32;
inline constexpr unsigned all_lanes = 0xffffffff;

GANTRY_DEVICE int lane_id() { return static_cast<int>(threadIdx.x % warp_size); }
GANTRY_DEVICE int warp_id() { return static_cast<int>(threadIdx.x / warp_size); }
GANTRY_DEVICE int block_warps() { return static_cast<int>(blockDim.x / warp_size); }

/// The warp's number in the grid, and how many there are.
GANTRY_DEVICE std::int64_t grid_warp_id() { return std::int64_t{blockIdx.x} * block_warps() + warp_id(); }
GANTRY_DEVICE std::int64_t grid_warps() { return std::int64_t{gridDim.x} * block_warps(); }

/// The block's one `T` in shared memory, unconstructed: nvcc warns of any item with a default constructor.
template <class T>
GANTRY_DEVICE T& block_shared() {
  alignas(T) __shared__ unsigned char bytes[sizeof(T)];
  return *reinterpret_cast<T*>(bytes);
}

/// The item of lane `lane`, taken modulo 32.
template <class T>
GANTRY_DEVICE T shuffle(const T& item, int lane) {
  pack_t<T> pack = to_words(item);
  GANTRY_UNROLL_FOR(T)
  for (int i = 0; i < pack.size; ++i) {  // NOLINT(*-loop-convert): that would use local memory.
    pack.words[i] = __shfl_sync(all_lanes, pack.words[i], lane);
  }
  return pack.get();
}

/// The same place in shared memory, which all lanes must give. The compiler would otherwise work it out anew
/// at each use, from a special register that is slow to read.
template <class T>
GANTRY_DEVICE T* held_in_register(T* shared) {
  const auto address = static_cast<std::uint32_t>(__cvta_generic_to_shared(shared));
  return static_cast<T*>(__cvta_shared_to_generic(__shfl_sync(all_lanes, address, 0)));
}

/// Turns each lane's item into the fold of the items up to it. The lanes with an item come first, and are
/// no more than `most_lanes`. A lane's fold takes in only the `reach` lanes before it, where that is given.
template <int most_lanes = warp_size, class T, class Op>
GANTRY_DEVICE void warp_scan(partial_t<T>& mine, Op& op, int reach = lane_id()) {
  const int lane = lane_id();
  GANTRY_UNROLL_FOR(T)
  for (int distance = 1; distance < most_lanes; distance *= 2) {
    const T before = detail::shuffle(*mine, lane - distance);
    if (mine.present && reach >= distance) mine.raw.set(detail::combine(op, before, *mine));
  }
}

/// How many lanes hold an item.
template <class T>
GANTRY_DEVICE int lanes_with(const partial_t<T>& mine) {
  return __popc(__ballot_sync(all_lanes, mine.present));
}

/// How many lanes in a row, from `first` on, vote true.
GANTRY_DEVICE int leading_lanes(bool vote, int first = 0) {
  return __clz(static_cast<int>(__brev(~__ballot_sync(all_lanes, static_cast<int>(vote)) >> first)));
}

/// One fold for each warp of a block, in shared memory.
template <class T, int most_warps>
struct warp_totals_t {
  raw_t<T> totals[most_warps];
  bool present[most_warps];

  /// Takes the fold of the last lane that has one. A barrier must follow.
  GANTRY_DEVICE void put(const partial_t<T>& scanned) {
    if (lane_id() != max(lanes_with(scanned) - 1, 0)) return;
    present[warp_id()] = scanned.present;
    if (scanned.present) totals[warp_id()].set(*scanned);
  }

  /// Gives lane `w` of the calling warp the fold of warps 0 to `w`.
  template <class Op>
  GANTRY_DEVICE partial_t<T> scan(Op& op) const {
    partial_t<T> mine;
    if (lane_id() < block_warps() && present[lane_id()]) mine.reset(totals[lane_id()].value);
    warp_scan<most_warps>(mine, op);
    return mine;
  }
};

/// The fold of the last lane that has one, in every lane.
template <class T>
GANTRY_DEVICE partial_t<T> last_of(const partial_t<T>& scanned) {
  const int lanes = lanes_with(scanned);
  return {detail::shuffle(*scanned, lanes - 1), lanes > 0};
}

}  // namespace gantry::detail
