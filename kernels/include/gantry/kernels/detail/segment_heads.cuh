#pragma once

// Folding and scanning a warp's tile in which some items start a new segment.

#include <cstdint>

#include <gantry/kernels/detail/scan_kernel.cuh>
#include <gantry/kernels/detail/warp_tile.cuh>

namespace gantry::detail {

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

/// One bit for each item of a warp's tile, set where a segment starts.
class heads_t {
 public:
  /// A lane's bits fit one register pair.
  static constexpr int most_run = 63;

  GANTRY_DEVICE heads_t() {
    __shared__ std::uint32_t words[tuning::block_threads(1) / warp_size][2 * warp_size + 2];
    words_ = words[warp_id()];
    __syncwarp();
    words_[lane_id()] = words_[lane_id() + warp_size] = 0;
    __syncwarp();
  }

  /// `index` may be one past the tile's last item.
  GANTRY_DEVICE void mark(int index) const { atomicOr(words_ + index / 32, 1U << index % 32); }

  /// These need a `__syncwarp` after the last `mark`.
  GANTRY_DEVICE bool is_marked(int index) const { return (words_[index / 32] >> index % 32 & 1) != 0; }

  /// This lane's carry, where each segment starts from `init`.
  template <class T, class Init, class Op>
  GANTRY_DEVICE partial_t<carry_t<T>> fold(const warp_tile_t<T>& tile, int run, const Init& init, Op& op) {
    const std::uint32_t* const words = words_ + lane_id() * run / 32;
    const int shift = lane_id() * run % 32;
    mine_ = std::uint64_t{__funnelshift_r(words[1], words[2], shift)} << 32 |
            __funnelshift_r(words[0], words[1], shift);
    mine_ &= (std::uint64_t{1} << tile.mine()) - 1;

    partial_t<T> total;
    std::uint64_t heads = mine_;
    tile.for_each([&](const T& item) {
      restart_at_head(total, heads, init);
      total.append(op, item);
    });
    return {carry_t<T>{total, mine_ != 0}, total.present};
  }

  /// After `fold`, scans this lane's run on from `running`.
  template <class T, class Init, class Op>
  GANTRY_DEVICE void scan(warp_tile_t<T>& tile, partial_t<T> running, const Init& init, Op& op) const {
    std::uint64_t heads = mine_;
    tile.update([&](const T& item) {
      restart_at_head(running, heads, init);
      return scan_step<Init>(running, item, op);
    });
  }

 private:
  template <class T, class Init>
  GANTRY_DEVICE static void restart_at_head(partial_t<T>& running, std::uint64_t& heads, const Init& init) {
    if ((heads & 1) != 0) {
      if constexpr (std::is_same_v<Init, T>) {
        running.reset(init);
      } else {
        running.present = false;
      }
    }
    heads >>= 1;
  }

  std::uint32_t* words_;
  std::uint64_t mine_ = 0;
};

}  // namespace gantry::detail
