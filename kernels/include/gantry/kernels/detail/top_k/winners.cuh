#pragma once

// What all the ways to find the top k share: their arguments, and how results are written.

#include <cstdint>

#include <gantry/kernels/detail/core/checks.cuh>
#include <gantry/kernels/detail/segmented/merge_path.cuh>

namespace gantry::detail {

/// The outputs, which have `k` places for each segment.
template <class Values, class Indices>
struct winners_t {
  Values values;
  Indices indices;  ///< A null pointer if they are not wanted.
  std::int64_t k;

  template <class Key>
  GANTRY_HOST_DEVICE void put(std::int64_t segment, std::int64_t rank, const Key& key, std::int64_t index) {
    detail::write(values, segment * k + rank, key);
    put_index(segment, rank, index);
  }

  /// For a place beyond the segment's items.
  GANTRY_HOST_DEVICE void put_none(std::int64_t segment, std::int64_t rank) { put_index(segment, rank, -1); }

 private:
  GANTRY_HOST_DEVICE void put_index(std::int64_t segment, std::int64_t rank, std::int64_t index) {
    if (is_wanted(indices)) detail::write(indices, segment * k + rank, index);
  }
};

/// All of a call but its input.
template <class Key, class Compare, class Offsets, class Winners>
struct selection_t {
  using key_t = Key;
  using compare_t = Compare;
  using offsets_t = Offsets;

  count_t count;
  segmentation_t<Offsets> segmentation;
  Winners winners;
  Compare compare;

  GANTRY_HOST_DEVICE segments_t<Offsets> segments() const { return {segmentation, count.read()}; }

  std::int64_t longest() const { return segmentation.longest(count.bound()); }

  /// Whether every segment is known to have the same length.
  bool is_uniform() const {
    return is_fixed<Offsets> && count.place() == nullptr && segmentation.segments.place() == nullptr;
  }
};

}  // namespace gantry::detail
