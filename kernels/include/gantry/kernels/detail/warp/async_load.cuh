#pragma once

#include <cstdint>

#include <gantry/kernels/detail/warp/collectives.cuh>
#include <gantry/kernels/detail/warp/ptx.cuh>

namespace gantry::detail {

/// A warp's copy from any global address to an aligned place in shared memory. Only aligned vectors are quick
/// to copy, so those are, and they are then shifted into place. No byte outside the range is read, and none
/// from L1.
class async_load_t {
 public:
  /// Returns where the bytes will be: within a cache line past `room`, which starts one. The lanes copy
  /// them, unless a `loader` is given.
  GANTRY_DEVICE char* start(char* room, const void* global, int bytes, const bulk_loader_t& loader) {
    const auto* const from = static_cast<const char*>(global);
    head_ = min(bytes, (vector_bytes - misalignment(from, vector_bytes)) % vector_bytes);
    const int body = (bytes - head_) & -vector_bytes;
    // Both sides of each of the warp's accesses start on a cache line.
    const int skew = misalignment(from + head_, line_bytes) & -vector_bytes;
    char* const to = room + skew;
    const int start = lane_id() * vector_bytes - skew;
    // One lane for each byte before the first vector and after the last.
    edge_at_ = lane_id() < head_ ? lane_id() : lane_id() + body;
    if (edge_at_ < bytes) edge_ = __ldcg(from + edge_at_);
    loader_ = loader;
    if (loader) {
      loader.start(to, from + head_, body);
      return to;
    }
    if (start >= 0 && start < body) copy_async(to + start, from + head_ + start);
#pragma unroll 4
    for (int at = start + warp_size * vector_bytes; at < body; at += warp_size * vector_bytes) {
      copy_async(to + at, from + head_ + at);
    }
    return to;
  }

  /// Harmless if nothing was started.
  GANTRY_DEVICE void finish(char* to, int bytes) const {
    loader_ ? loader_.await() : await_async_copies();
    __syncwarp();
    if (head_ > 0) shift_up(reinterpret_cast<uint4*>(to), (bytes - 1) / vector_bytes);
    if (edge_at_ < bytes) to[edge_at_] = edge_;
    __syncwarp();
  }

 private:
  /// Moves the bytes of vectors 0 to `last` up by `head_`, from the top down.
  GANTRY_DEVICE void shift_up(uint4* vectors, int last) const {
    const int skipped = vector_bytes - head_;
    for (int i = (last & -warp_size) + lane_id(); i >= 0; i -= warp_size) {
      const uint4 low = vectors[min(max(i - 1, 0), last)];
      const uint4 high = vectors[min(i, last)];
      std::uint32_t words[]{low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
      for (int w = 0; w < 6; ++w) words[w] = (skipped & 8) != 0 ? words[w + 2] : words[w];
#pragma unroll
      for (int w = 0; w < 5; ++w) words[w] = (skipped & 4) != 0 ? words[w + 1] : words[w];
#pragma unroll
      for (int w = 0; w < 4; ++w) words[w] = __funnelshift_r(words[w], words[w + 1], skipped * 8);
      __syncwarp();
      if (i <= last) vectors[i] = {words[0], words[1], words[2], words[3]};
    }
    __syncwarp();
  }

  bulk_loader_t loader_;
  int head_ = 0;
  int edge_at_ = INT32_MAX;
  char edge_ = 0;
};

}  // namespace gantry::detail
