#pragma once

// Two ways to sort segments. CUB's is the quicker for numbers in segments of modest length, but it waits for
// the stream, gives a segment one block however long it is, and trusts the offsets and the absence of NaNs.
// One merge sort by segment and then key has none of those limits.

#include <cub/device/device_segmented_sort.cuh>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <gantry/context/capture.hpp>
#include <gantry/kernels/detail/sort/rows.cuh>
#include <gantry/kernels/reduce.cuh>

namespace gantry::detail {

template <class Offsets>
struct segments_to_sort_t {
  Offsets offsets;
  std::int64_t segments;
  std::int64_t count;

  GANTRY_HOST_DEVICE std::int64_t offset(std::int64_t i) { return static_cast<std::int64_t>(offsets[i]); }
};

template <class Key>
struct tagged_key_t {
  std::uint32_t segment;  // Counted from 1.
  Key key;
};

template <class Key, class Offsets>
struct tag_key_t {
  static constexpr bool runs_on_host = host_can_use<Offsets>;
  segments_to_sort_t<Offsets> layout;
  const Key* keys;
  tagged_key_t<Key>* tagged;

  GANTRY_HOST_DEVICE void operator()(std::int64_t i) {
    const std::int64_t started = partition_index(0, layout.segments > 0 ? layout.segments + 1 : 0,
                                                 [&](std::int64_t s) { return layout.offset(s) <= i; });
    tagged[i] = {static_cast<std::uint32_t>(started), keys[i]};
  }
};

template <class Key>
struct untag_key_t {
  static constexpr bool runs_on_host = true;
  const tagged_key_t<Key>* tagged;
  Key* keys;

  GANTRY_HOST_DEVICE void operator()(std::int64_t i) const { keys[i] = tagged[i].key; }
};

template <class Key, class Compare>
struct tagged_order_t {
  static constexpr bool runs_on_host = host_can_call<Compare, Key, Key>;
  Compare compare;
  std::int64_t segments;

  template <class Tagged>
  GANTRY_HOST_DEVICE bool operator()(const Tagged& a, const Tagged& b) {
    if (a.segment != b.segment) return a.segment < b.segment;
    return a.segment - 1 < segments && compare(a.key, b.key);  // Keys outside all segments stay as they are.
  }
};

template <class Key, class Value, class Offsets, class Compare>
void sort_segments_as_one(rows_t<Key, Value> in, segments_to_sort_t<Offsets> layout, rows_t<Key, Value> out,
                          Compare compare, context_t& context) {
  const mem_t<tagged_key_t<Key>> tagged(layout.count, context);
  gantry::transform(tag_key_t<Key, Offsets>{layout, in.keys, tagged.data()}, layout.count, context);
  sort_rows(rows_t{tagged.data(), in.values}, layout.count, rows_t{tagged.data(), out.values},
            tagged_order_t<Key, Compare>{compare, layout.segments}, context);
  gantry::transform(untag_key_t<Key>{tagged.data(), out.keys}, layout.count, context);
}

/// Whether segment `i` or key `i` rules out CUB's way.
template <class Key, class Offsets>
struct rules_out_cub_t {
  segments_to_sort_t<Offsets> layout;
  const Key* keys;
  std::int64_t longest;

  GANTRY_HOST_DEVICE int operator()(std::int64_t i) {
    bool found = false;
    if constexpr (!std::is_integral_v<Key>) found = i < layout.count && isnan(static_cast<double>(keys[i]));
    if (i < layout.segments) {
      const std::int64_t begin = layout.offset(i);
      const std::int64_t end = layout.offset(i + 1);
      found |= begin < 0 || end < begin || end - begin > longest || (i == 0 && begin != 0) ||
               (i + 1 == layout.segments && end != layout.count);
    }
    return static_cast<int>(found);
  }
};

template <class Key, class Offsets>
bool suits_cub(const Key* keys, segments_to_sort_t<Offsets> layout, context_t& context) {
  if (context.is_host() || layout.segments == 0 || is_capturing(context.stream())) return false;
  // One block takes about as long over a segment as the whole card over a merge sort 32 times its size.
  const std::int64_t longest = std::max<std::int64_t>(1 << 14, layout.count / 32);
  const std::int64_t checks = std::max(layout.segments, std::is_integral_v<Key> ? 0 : layout.count);
  return gantry::transform_reduce(rules_out_cub_t<Key, Offsets>{layout, keys, longest}, checks, 0,
                                  cuda::std::bit_or<>{}, context) == 0;
}

template <class Order, class Key, class Value, class Offsets>
void sort_segments_apart(rows_t<Key, Value> in, segments_to_sort_t<Offsets> layout, rows_t<Key, Value> out,
                         context_t& context) {
  const bool in_place = shares_a_column(in, out);
  const spare_rows_t<Key, Value> spare(in_place ? layout.count : 0, context);
  if (in_place) copy_rows(spare.rows(), std::exchange(in, spare.rows()), layout.count, context);
  const auto call = [](auto&&... arguments) {
    if constexpr (Order::descends) {
      return cub::DeviceSegmentedSort::StableSortPairsDescending(arguments...);
    } else {
      return cub::DeviceSegmentedSort::StableSortPairs(arguments...);
    }
  };
  with_scratch(
      [&](void* scratch, std::size_t& bytes, cudaStream_t stream) {
        return call(scratch, bytes, in.keys, out.keys, in.values, out.values, layout.count, layout.segments,
                    layout.offsets, layout.offsets + 1, stream);
      },
      context);
}

template <bool may_wait, class Key, class Value, class Offsets, class Compare>
void sort_segments(rows_t<Key, Value> in, segments_to_sort_t<Offsets> layout, rows_t<Key, Value> out,
                   Compare compare, context_t& context) {
  if constexpr (may_wait && is_radix_order<Compare> && sizeof(Value) <= 8) {
    if (suits_cub(in.keys, layout, context)) return sort_segments_apart<Compare>(in, layout, out, context);
  }
  sort_segments_as_one(in, layout, out, compare, context);
}

}  // namespace gantry::detail
