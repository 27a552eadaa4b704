#pragma once

#include <cstdint>
#include <string_view>

#include <gantry/context/buffer.hpp>
#include <gantry/kernels/detail/core/order_checks.cuh>
#include <gantry/kernels/detail/segmented_sort/dispatch.cuh>
#include <gantry/kernels/offsets.cuh>

namespace gantry {
namespace detail {

template <class Keys, class Values, class Offsets, class KeysOut, class ValuesOut, class Compare>
void sort_each_segment(std::string_view name, Keys keys, Values values, const count_t& count, Offsets offsets,
                       const count_t& segments, KeysOut keys_out, ValuesOut values_out,
                       const Compare& compare, context_t& context) {
  const call_name_t named(name);
  if constexpr (check_sort<Keys, Values, KeysOut, ValuesOut, Compare>()) {
    segmentation(count, offsets, segments, values_extent("the output of values", values_out, count.bound()));
    const auto given =
        segmentation(count, offsets, segments, extent("the output of keys", keys_out, count.bound()));
    with_rows_to_sort(
        name, keys, values, count, keys_out, values_out, compare, {}, context,
        [&](auto in, auto out, auto order) {
          if (!context.is_host()) {
            sort_segments_on_device(in, count, given, out, order, context);
          } else if constexpr (!decltype(given.offsets)::on_host) {
            refuse(
                "this call cannot run on a host context: its offsets are not known to work there. Opt their "
                "type in with gantry::runs_on_host");
          } else if constexpr (host_can_order<item_of_t<Keys>, Compare>) {
            sort_segments_on_host(in, count, given, out, order, context);
          }
        });
  }
}

}  // namespace detail

/// As `sort_pairs`, within each segment. Items outside all segments are copied as they are, and with bad
/// offsets the output is the input in some order.
template <class Keys, class Values, class Offsets, class KeysOut, class ValuesOut, class Compare>
void segmented_sort_pairs(Keys keys, Values values, count_t count, Offsets offsets, count_t segments,
                          KeysOut keys_out, ValuesOut values_out, Compare compare, context_t& context) {
  detail::sort_each_segment("segmented_sort_pairs", detail::unwrap(keys), detail::unwrap(values), count,
                            offsets, segments, detail::unwrap(keys_out), detail::unwrap(values_out), compare,
                            context);
}

template <class In, class Offsets, class Out, class Compare>
void segmented_sort(In in, count_t count, Offsets offsets, count_t segments, Out out, const Compare& compare,
                    context_t& context) {
  detail::sort_each_segment("segmented_sort", detail::unwrap(in), detail::no_values, count, offsets, segments,
                            detail::unwrap(out), detail::no_values, compare, context);
}

/// Sorts the segments of a whole buffer in place.
template <buffer Keys, offsets_buffer Offsets, class Compare>
void segmented_sort(Keys&& keys, const Offsets& offsets, const Compare& compare, context_t& context) {
  const detail::call_name_t named("segmented_sort");
  const std::int64_t count = detail::reachable_size(keys, context);
  gantry::segmented_sort(keys.data(), count, detail::offsets_of(offsets),
                         detail::segment_count(count, offsets, context), keys.data(), compare, context);
}

template <buffer Keys, offsets_buffer Offsets>
void segmented_sort(Keys&& keys, const Offsets& offsets, context_t& context) {
  gantry::segmented_sort(keys, offsets, cuda::std::less<>{}, context);
}

template <buffer Keys, buffer Values, offsets_buffer Offsets, class Compare>
void segmented_sort_pairs(Keys&& keys, Values&& values, const Offsets& offsets, Compare compare,
                          context_t& context) {
  const detail::call_name_t named("segmented_sort_pairs");
  const std::int64_t count = detail::common_size(context, {{"keys", keys}, {"values", values}});
  gantry::segmented_sort_pairs(keys.data(), values.data(), count, detail::offsets_of(offsets),
                               detail::segment_count(count, offsets, context), keys.data(), values.data(),
                               compare, context);
}

template <buffer Keys, buffer Values, offsets_buffer Offsets>
void segmented_sort_pairs(Keys&& keys, Values&& values, const Offsets& offsets, context_t& context) {
  gantry::segmented_sort_pairs(keys, values, offsets, cuda::std::less<>{}, context);
}

}  // namespace gantry
