#pragma once

#include <cstdint>

#include <gantry/kernels/detail/scan/head_flags.cuh>

namespace gantry::detail {

/// The head flags of a warp's whole tile, in shared memory, so that any lane can set any of them.
class head_marks_t {
 public:
  GANTRY_DEVICE head_marks_t() {
    __shared__ std::uint32_t words[tuning::block_threads(1) / warp_size][2 * warp_size + 2];
    words_ = words[warp_id()];
    __syncwarp();
    words_[lane_id()] = words_[lane_id() + warp_size] = 0;
    __syncwarp();
  }

  /// `index` may be one past the tile's last item.
  GANTRY_DEVICE void mark(int index) const { atomicOr(words_ + index / 32, 1U << index % 32); }

  /// These two need a `__syncwarp` after the last `mark`.
  GANTRY_DEVICE bool is_marked(int index) const { return (words_[index / 32] >> index % 32 & 1) != 0; }

  template <class T>
  GANTRY_DEVICE head_flags_t flags_of(const warp_tile_t<T>& tile) const {
    const std::uint32_t* const words = words_ + tile.my_first() / 32;
    const int shift = tile.my_first() % 32;
    const head_flags_t flags = head_flags_t{__funnelshift_r(words[1], words[2], shift)} << 32 |
                               __funnelshift_r(words[0], words[1], shift);
    return flags & ((head_flags_t{1} << tile.mine()) - 1);
  }

 private:
  std::uint32_t* words_;
};

}  // namespace gantry::detail
