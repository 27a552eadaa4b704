#pragma once

// How a warp or a block finds its share of the work: by merge path (Green, McColl and Bader, "GPU Merge
// Path", 2012) over the items and the segments' ends. Nothing here trusts the offsets: whatever they hold,
// every loop ends and every position stays within the items and the segments.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/inputs.cuh>
#include <gantry/kernels/detail/warp/collectives.cuh>
#include <gantry/kernels/detail/warp/ptx.cuh>
#include <gantry/kernels/fixed_length.cuh>

namespace gantry::detail {

/// The first index in [low, high) at which `is_before` is false. Each run of `lanes` lanes makes one search,
/// with as many probes at a time. The whole warp calls it. It may stop up to `leeway` short, to save a trip.
template <int lanes, int leeway = 0, class IsBefore>
GANTRY_DEVICE std::int64_t partition_point(std::int64_t low, std::int64_t high, IsBefore is_before) {
  const int lane = lane_id() % lanes;
  while (__any_sync(all_lanes, low + leeway < high)) {
    const auto step = static_cast<std::int64_t>(static_cast<std::uint64_t>(high - low + lanes - 1) / lanes);
    const std::int64_t probe = low + (lane + 1) * step - 1;
    const int passed =
        min(leading_lanes(low < high && probe < high && is_before(probe), lane_id() - lane), lanes);
    if (low < high) {
      low += passed * step;
      high = min(high, low + step - 1);
    }
  }
  return low;
}

/// A share of the work: some items, and the segments that end among them.
struct stretch_t {
  /// No stretch has more work than this, so places within one are 32-bit.
  static constexpr int most_work = 1 << 30;

  std::int64_t first_item;
  std::int64_t first_segment;
  int items;
  int segments;
};

GANTRY_DEVICE stretch_t stretch_between(std::int64_t item, std::int64_t segment, std::int64_t last_item,
                                        std::int64_t last_segment) {
  return {item, segment, clamp_to(last_item - item, stretch_t::most_work),
          clamp_to(last_segment - segment, stretch_t::most_work)};
}

/// The work of the items and the segments' ends together. An end costs about as much as four items.
GANTRY_HOST_DEVICE constexpr std::int64_t work_of(std::int64_t items, std::int64_t segments) {
  return items + 4 * segments;
}

/// The items of one segment.
struct interval_t {
  std::int64_t first = 0;
  std::int64_t size = 0;
};

/// The arguments that describe segments.
template <class Offsets>
struct segmentation_t {
  static_assert(std::is_integral_v<typename Offsets::item_t>, "gantry: offsets must be integers");

  Offsets offsets;
  count_t segments;

  std::size_t bytes() const { return bytes_of_pass<Offsets>(segments.bound()); }

  /// The most items that a segment can have, of `count` in all.
  std::int64_t longest(std::int64_t count) const {
    if constexpr (is_fixed<Offsets>) count = std::min(count, offsets.length);
    return count;
  }
};

template <class Offsets>
class segments_t {
 public:
  GANTRY_HOST_DEVICE segments_t(const segmentation_t<Offsets>& given, std::int64_t items)
      : segments_t(given.offsets, given.segments.read(), items) {}
  GANTRY_HOST_DEVICE segments_t(const Offsets& offsets, std::int64_t count, std::int64_t items)
      : offsets_(offsets), count_(count) {
    if (count_ == 0) return;
    begin_ = clamp(static_cast<std::int64_t>(offsets_(0)), 0, items);
    end_ = clamp(static_cast<std::int64_t>(offsets_(count_)), begin_, items);
  }

  GANTRY_HOST_DEVICE std::int64_t count() const { return count_; }
  /// The items that belong to a segment. Any others are left alone.
  GANTRY_HOST_DEVICE std::int64_t begin() const { return begin_; }
  GANTRY_HOST_DEVICE std::int64_t end() const { return end_; }
  GANTRY_HOST_DEVICE std::int64_t work() const { return work_of(end_ - begin_, count_); }
  GANTRY_HOST_DEVICE std::int64_t offset(std::int64_t index) {
    const auto given = static_cast<std::int64_t>(offsets_(index));
    // A count on the device may cut fixed lengths short.
    return is_fixed<Offsets> && given > end_ ? end_ : given;
  }

  /// With bad offsets, the intervals of two segments may overlap.
  GANTRY_HOST_DEVICE interval_t interval(std::int64_t segment) {
    const std::int64_t first = is_fixed<Offsets> ? offset(segment) : clamp(offset(segment), begin_, end_);
    return {first,
            (is_fixed<Offsets> ? offset(segment + 1) : clamp(offset(segment + 1), first, end_)) - first};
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

  /// Stretch `index` of those of `length` work each, in the merge of the items with the ends, where an end
  /// comes before the item at it. Each half of the warp finds one side of it.
  GANTRY_DEVICE stretch_t stretch(std::int64_t index, std::int64_t length) {
    const std::int64_t done = done_at((index + lane_id() / 16) * length);
    const std::int64_t segment = ended_by(done);
    const std::int64_t item = item_at(done, segment);
    return stretch_between(detail::shuffle(item, 0), detail::shuffle(segment, 0), detail::shuffle(item, 16),
                           detail::shuffle(segment, 16));
  }

  /// A place in that merge, after this much work.
  GANTRY_DEVICE std::int64_t done_at(std::int64_t place) const { return begin_ + min(place, work()); }
  /// Whether this many segments have ended by a place.
  GANTRY_DEVICE bool have_ended(std::int64_t segments, std::int64_t done) {
    return offset(segments) <= done - work_of(0, segments);
  }
  /// The next item at a place, by which exactly this many have ended.
  GANTRY_DEVICE std::int64_t item_at(std::int64_t done, std::int64_t segments) {
    return clamp(min(done - work_of(0, segments), offset(min(segments + 1, count_))), begin_, end_);
  }

  /// The offsets from that of `segment` on, by a 32-bit index.
  GANTRY_DEVICE auto from(std::int64_t segment) {
    if constexpr (is_fixed<Offsets>) {
      return [this, segment](int index) { return offset(segment + index); };
    } else {
      return [items = offsets_.items + segment](int index) mutable ->
             typename Offsets::item_t { return items[index]; };
    }
  }

  /// The first segment from `segment` on that ends at `item` or later, or one up to `leeway` before that.
  template <int leeway = 0>
  GANTRY_DEVICE std::int64_t first_reaching(std::int64_t item, std::int64_t segment = 0) {
    if constexpr (is_fixed<Offsets>) {
      return clamp((item - 1) / max(offsets_.length, std::int64_t{1}), segment, count_);
    } else {
      return partition_point<warp_size, leeway>(segment, count_,
                                                [&](std::int64_t s) { return offset(s + 1) < item; });
    }
  }

  /// The segment of an item, if it has one, found by this thread alone. There are 1 to 2^31 - 1 segments.
  GANTRY_DEVICE unsigned owner_of(std::int64_t item) {
    const auto last = static_cast<unsigned>(count_ - 1);
    if constexpr (is_fixed<Offsets>) {
      return min(item / max(offsets_.length, std::int64_t{1}), std::int64_t{last});
    } else {
      constexpr unsigned ways = 4;
      unsigned segment = 0;
#pragma unroll 1
      for (unsigned open = last + 1; open > 1;) {
        open = (open + ways - 1) / ways;
        unsigned passed = 0;
#pragma unroll
        for (unsigned way = 1; way < ways; ++way)
          passed += static_cast<unsigned>(offset(min(segment + way * open, last)) <= item);
        segment = min(segment + passed * open, last);
      }
      return segment;
    }
  }

  GANTRY_DEVICE void prefetch_offsets(std::int64_t first, int count) const {
    if constexpr (std::is_pointer_v<decltype(pointer_of(offsets_))>) {
      if (lane_id() == 0) prefetch(offsets_.items + first, count * Offsets::item_bytes);
    }
  }

 private:
  /// How many segments have ended once this much work is done.
  GANTRY_DEVICE std::int64_t ended_by(std::int64_t done) {
    if constexpr (is_fixed<Offsets>) {
      return min(max(done / work_of(offsets_.length, 1), (done - end_) / work_of(0, 1)), count_);
    } else {
      return partition_point<16>(0, count_, [&](std::int64_t s) { return have_ended(s + 1, done); });
    }
  }

  Offsets offsets_;
  std::int64_t count_;
  std::int64_t begin_ = 0;
  std::int64_t end_ = 0;
};

}  // namespace gantry::detail
