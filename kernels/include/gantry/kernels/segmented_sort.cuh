#pragma once

#include <cstdint>

#include <gantry/context/abstract_context.hpp>
#include <gantry/kernels/detail/sort_segments.cuh>

namespace gantry {

/// As `sort_pairs`, within each segment. Items outside all segments are copied as they are, and with bad
/// offsets the output is the input in some order. Outside a capture, a sort of numbers under `less` or
/// `greater` waits for the stream.
template <class Keys, class Values, class Offsets, class KeysOut, class ValuesOut, class Compare>
void segmented_sort_pairs(Keys keys, Values values, std::int64_t count, Offsets offsets,
                          std::int64_t segments, KeysOut keys_out, ValuesOut values_out, Compare compare,
                          context_t& context) {
  if (count_t(segments).bound() >= UINT32_MAX) {
    detail::refuse("a segmented sort takes fewer than 2^32 - 1 segments");
  }
  const auto starts = detail::read_from(offsets).items;
  const detail::segments_to_sort_t<std::remove_const_t<decltype(starts)>> layout{starts, segments, count};
  detail::with_rows_to_sort(
      detail::unwrap(keys), detail::unwrap(values), count, detail::unwrap(keys_out),
      detail::unwrap(values_out), compare,
      detail::extent("the offsets", starts, segments > 0 ? segments + 1 : 0), context,
      [&](auto in, auto out, auto order) { detail::sort_segments(in, layout, out, order, context); });
}

template <class In, class Offsets, class Out, class Compare>
void segmented_sort(In in, std::int64_t count, Offsets offsets, std::int64_t segments, Out out,
                    Compare compare, context_t& context) {
  gantry::segmented_sort_pairs(in, detail::no_values, count, offsets, segments, out, detail::no_values,
                               compare, context);
}

}  // namespace gantry
