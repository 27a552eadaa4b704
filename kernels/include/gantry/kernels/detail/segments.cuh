#pragma once

// How a warp finds its way among segments. Nothing here trusts the offsets: whatever they hold, every loop
// ends and every position stays within the items and the segments.

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/arch.cuh>
#include <gantry/kernels/detail/sources.cuh>
#include <gantry/kernels/detail/warp.cuh>

namespace gantry::detail {

/// The first index in [low, high) at which `is_before` is false. Each run of `lanes` lanes makes one search,
/// with as many probes at a time. The whole warp calls it.
template <int lanes, class IsBefore>
GANTRY_DEVICE std::int64_t partition_point(std::int64_t low, std::int64_t high, IsBefore is_before) {
  const int lane = lane_id() % lanes;
  while (__any_sync(all_lanes, low < high)) {
    const auto step = static_cast<std::int64_t>(static_cast<std::uint64_t>(high - low + lanes - 1) / lanes);
    const std::int64_t probe = low + (lane + 1) * step - 1;
    const unsigned votes = __ballot_sync(all_lanes, low < high && probe < high && is_before(probe));
    const int passed = min(__clz(static_cast<int>(__brev(~votes >> (lane_id() - lane)))), lanes);
    if (low < high) {
      low += passed * step;
      high = min(high, low + step - 1);
    }
  }
  return low;
}

/// A place in the merge of the items with the segments' ends, where an end comes before the item at it.
struct position_t {
  std::int64_t item;
  std::int64_t segment;
};

struct stretch_t {
  position_t from;
  position_t to;
};

/// The arguments that describe segments.
template <class Offsets>
struct segmentation_t {
  static_assert(std::is_integral_v<typename Offsets::item_t>, "gantry: offsets must be integers");

  Offsets offsets;
  count_t segments;
};

template <class Offsets>
class segments_t {
 public:
  GANTRY_HOST_DEVICE segments_t(const segmentation_t<Offsets>& given, std::int64_t items)
      : offsets_(given.offsets), count_(given.segments.read()) {
    if (count_ == 0) return;
    begin_ = clamp(offset(0), 0, items);
    end_ = clamp(offset(count_), begin_, items);
  }

  GANTRY_HOST_DEVICE std::int64_t count() const { return count_; }
  /// The items that belong to a segment. Any others are left alone.
  GANTRY_HOST_DEVICE std::int64_t begin() const { return begin_; }
  GANTRY_HOST_DEVICE std::int64_t end() const { return end_; }
  /// Each item and each end is one unit of work.
  GANTRY_HOST_DEVICE std::int64_t work() const { return end_ - begin_ + count_; }
  GANTRY_HOST_DEVICE std::int64_t offset(std::int64_t index) {
    return static_cast<std::int64_t>(offsets_(index));
  }

  /// On the host, calls `visit(segment, first, last)` for each segment in turn.
  template <class Visit>
  void for_each(Visit visit) {
    for (std::int64_t segment = 0, first = begin_; segment < count_; ++segment) {
      const std::int64_t last = clamp(offset(segment + 1), first, end_);
      visit(segment, first, last);
      first = last;
    }
  }

  /// Stretch `index` of those of `length` units each. Each half of the warp finds one end of it.
  GANTRY_DEVICE stretch_t stretch(std::int64_t index, std::int64_t length) {
    const std::int64_t done = begin_ + min((index + lane_id() / 16) * length, work());
    const std::int64_t segment =
        partition_point<16>(max(done - end_, std::int64_t{0}), min(done - begin_, count_),
                            [&](std::int64_t s) { return offset(s + 1) < done - s; });
    const position_t mine{done - segment, segment};
    return {shuffle(mine, 0), shuffle(mine, 16)};
  }

  /// The first segment from `segment` on that ends at `item` or later.
  GANTRY_DEVICE std::int64_t first_reaching(std::int64_t item, std::int64_t segment = 0) {
    return partition_point<warp_size>(segment, count_, [&](std::int64_t s) { return offset(s + 1) < item; });
  }

  /// Lanes call `visit(s, end - first)` for the segments from `segment` up to `last` that end no later than
  /// `first + size`. Returns the first other segment. With `skip_empty`, a long run of empty segments is
  /// passed by a search, unvisited.
  template <bool skip_empty = false, class Visit>
  GANTRY_DEVICE std::int64_t for_each_end(std::int64_t segment, std::int64_t last, std::int64_t first,
                                          int size, Visit visit) {
    constexpr int rows = 4;
    for (;;) {
      const int left = clamp_to(last - segment, rows * warp_size);
      if (left == 0) return segment;
      std::int64_t ends[rows];
#pragma unroll
      for (int row = 0; row < rows; ++row)
        ends[row] = offset(segment + 1 + min(row * warp_size + lane_id(), left - 1));
#pragma unroll
      for (int row = 0; row < rows; ++row) {
        const bool inside = row * warp_size + lane_id() < left && ends[row] <= first + size;
        const int taken = __clz(static_cast<int>(__brev(~__ballot_sync(all_lanes, inside))));
        if (lane_id() < taken) visit(segment + lane_id(), static_cast<int>(max(ends[row], first) - first));
        segment += taken;
        if (taken < warp_size) return segment;
      }
      if constexpr (std::is_pointer_v<decltype(pointer_of(offsets_))>) {  // Ends are dense here.
        if (lane_id() == 0)
          prefetch(offsets_.items + segment,
                   clamp_to(last - segment, 4 * rows * warp_size) * Offsets::item_bytes);
      }
      if (skip_empty && __all_sync(all_lanes, ends[0] == ends[rows - 1])) {
        segment = first_reaching(shuffle(ends[0], 0) + 1, segment);
      }
    }
  }

 private:
  GANTRY_HOST_DEVICE static std::int64_t clamp(std::int64_t value, std::int64_t low, std::int64_t high) {
    if (value < low) return low;
    return value < high ? value : high;
  }

  Offsets offsets_;
  std::int64_t count_;
  std::int64_t begin_ = 0;
  std::int64_t end_ = 0;
};

/// Calls `visit(first, size)` for windows of up to `capacity` items that cover a stretch, and at least once.
/// All but the first start on a multiple of 32 items, which keeps accesses aligned.
template <class Visit>
GANTRY_DEVICE void for_each_window(const stretch_t& stretch, int capacity, Visit visit) {
  std::int64_t first = stretch.from.item;
  do {  // NOLINT(*-avoid-do-while)
    const int skew = static_cast<int>(first % warp_size);
    const int size = clamp_to(stretch.to.item - first, capacity - skew);
    visit(first, size);
    first += size;
  } while (first < stretch.to.item);
}

}  // namespace gantry::detail
