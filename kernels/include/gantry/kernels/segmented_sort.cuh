#pragma once

#include <cstdint>
#include <string_view>

#include <gantry/context/buffer.hpp>
#include <gantry/kernels/detail/sort/segments.cuh>
#include <gantry/kernels/offsets.cuh>

namespace gantry {

/// Lets a segmented sort wait for the stream, which CUB's must. That one is several times quicker on numbers
/// in short segments.
struct may_wait_t {};
inline constexpr may_wait_t may_wait;

namespace detail {

template <bool waits, class Keys, class Values, class Offsets, class KeysOut, class ValuesOut, class Compare>
void sort_each_segment(std::string_view name, Keys keys, Values values, std::int64_t count, Offsets offsets,
                       std::int64_t segments, KeysOut keys_out, ValuesOut values_out, Compare compare,
                       context_t& context) {
  if (count_t(segments).bound() >= UINT32_MAX) refuse("a segmented sort takes fewer than 2^32 - 1 segments");
  const auto starts = read_from(offsets).items;
  const segments_to_sort_t<std::remove_const_t<decltype(starts)>> layout{starts, segments, count};
  with_rows_to_sort(
      name, unwrap(keys), unwrap(values), count, unwrap(keys_out), unwrap(values_out), compare,
      extent("the offsets", starts, segments > 0 ? segments + 1 : 0), context,
      [&](auto in, auto out, auto order) { sort_segments<waits>(in, layout, out, order, context); });
}

}  // namespace detail

/// As `sort_pairs`, within each segment. Items outside all segments are copied as they are, and with bad
/// offsets the output is the input in some order.
template <class Keys, class Values, class Offsets, class KeysOut, class ValuesOut, class Compare>
void segmented_sort_pairs(Keys keys, Values values, std::int64_t count, Offsets offsets,
                          std::int64_t segments, KeysOut keys_out, ValuesOut values_out, Compare compare,
                          context_t& context) {
  detail::sort_each_segment<false>("segmented_sort_pairs", keys, values, count, offsets, segments, keys_out,
                                   values_out, compare, context);
}

template <class Keys, class Values, class Offsets, class KeysOut, class ValuesOut, class Compare>
void segmented_sort_pairs(Keys keys, Values values, std::int64_t count, Offsets offsets,
                          std::int64_t segments, KeysOut keys_out, ValuesOut values_out, Compare compare,
                          may_wait_t /*tag*/, context_t& context) {
  detail::sort_each_segment<true>("segmented_sort_pairs", keys, values, count, offsets, segments, keys_out,
                                  values_out, compare, context);
}

template <class In, class Offsets, class Out, class Compare>
void segmented_sort(In in, std::int64_t count, Offsets offsets, std::int64_t segments, Out out,
                    Compare compare, context_t& context) {
  detail::sort_each_segment<false>("segmented_sort", in, detail::no_values, count, offsets, segments, out,
                                   detail::no_values, compare, context);
}

template <class In, class Offsets, class Out, class Compare>
void segmented_sort(In in, std::int64_t count, Offsets offsets, std::int64_t segments, Out out,
                    Compare compare, may_wait_t /*tag*/, context_t& context) {
  detail::sort_each_segment<true>("segmented_sort", in, detail::no_values, count, offsets, segments, out,
                                  detail::no_values, compare, context);
}

/// Sorts the segments of a whole buffer in place.
template <buffer Keys, buffer Offsets, class Compare>
void segmented_sort(Keys&& keys, const Offsets& offsets, Compare compare, context_t& context) {
  gantry::segmented_sort(keys.data(), detail::reachable_size(keys, context), offsets.data(),
                         detail::segment_count(keys.size(), offsets, context), keys.data(), compare, context);
}

template <buffer Keys, buffer Values, buffer Offsets, class Compare>
void segmented_sort_pairs(Keys&& keys, Values&& values, const Offsets& offsets, Compare compare,
                          context_t& context) {
  gantry::segmented_sort_pairs(keys.data(), values.data(), detail::common_size(context, keys, values),
                               offsets.data(), detail::segment_count(keys.size(), offsets, context),
                               keys.data(), values.data(), compare, context);
}

}  // namespace gantry
