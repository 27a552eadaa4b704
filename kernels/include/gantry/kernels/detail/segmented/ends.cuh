#pragma once

// A walk through a stretch, window by window. Items and segments count from the stretch's first.

#include <cstdint>

#include <gantry/kernels/detail/segmented/merge_path.cuh>

namespace gantry::detail {

/// Calls `visit(first, size)` for windows of up to `capacity` items that cover a stretch, and at least once.
/// All but the first start on a multiple of 32 items, which keeps accesses aligned.
template <class Visit>
GANTRY_DEVICE void for_each_window(const stretch_t& stretch, int capacity, Visit visit) {
  int first = 0;
  int last = capacity;
  if (stretch.items > capacity) last -= static_cast<int>(stretch.first_item & (warp_size - 1));
  for (;; first = last, last += capacity) {
    visit(first, min(last, stretch.items) - first);
    if (last >= stretch.items) return;
  }
}

/// The ends of a stretch's segments. Lanes hold `rows` of them each until all are used, since many small
/// reads cost a kernel that mostly writes a quarter of its rate.
template <class Segments, int rows>
class segment_ends_t {
 public:
  GANTRY_DEVICE segment_ends_t(Segments& segments, const stretch_t& stretch)
      : segments_(segments), stretch_(stretch) {
    hold();
  }

  /// The first segment not yet visited.
  GANTRY_DEVICE int next() const { return next_; }

  /// Lanes call `visit(segment, end - first)` for the next segments that end no later than `first + size`.
  template <class Visit>
  GANTRY_DEVICE void visit_up_to(int first, int size, Visit visit) {
    for (;;) {
      const int base = next_ - next_ % held;
#pragma unroll
      for (int row = 0; row < rows; ++row) {
        const int start = base + row * warp_size;
        if (next_ >= start + warp_size) continue;
        const int mine = start + lane_id();
        const int reached = start + leading_lanes(mine < next_ || ends_[row] <= first + size);
        if (mine >= next_ && mine < reached) visit(mine, max(ends_[row] - first, 0));
        next_ = reached;
        if (reached < start + warp_size) return;
      }
      hold();
      segments_.prefetch_offsets(stretch_.first_segment + next_ + held,
                                 clamp_to(stretch_.segments - next_ - held, 2 * held));
    }
  }

 private:
  static constexpr int held = rows * warp_size;

  /// Where one of the stretch's segments ends.
  GANTRY_DEVICE int read(int segment) const {
    const std::int64_t end = segments_.offset(stretch_.first_segment + 1 + segment);
    return clamp_to(max(end, stretch_.first_item) - stretch_.first_item, INT32_MAX);
  }

  GANTRY_DEVICE void hold() {
    if (next_ >= stretch_.segments) {
#pragma unroll
      for (int row = 0; row < rows; ++row) ends_[row] = INT32_MAX;
      return;
    }
    // The reads are not behind branches, so all are in flight together.
#pragma unroll
    for (int row = 0; row < rows; ++row) {
      const int mine = next_ + row * warp_size + lane_id();
      const int end = read(min(mine, stretch_.segments - 1));
      ends_[row] = mine < stretch_.segments ? end : INT32_MAX;
    }
  }

  Segments& segments_;
  const stretch_t& stretch_;
  int next_ = 0;
  int ends_[rows];
};

}  // namespace gantry::detail
