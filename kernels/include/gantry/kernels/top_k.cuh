#pragma once

// The first k items of a stable sort, in order, without the sort. Use `greater` for the largest.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include <gantry/context/buffer.hpp>
#include <gantry/kernels/detail/core/entry.cuh>
#include <gantry/kernels/detail/core/order_checks.cuh>
#include <gantry/kernels/detail/top_k/job.cuh>
#include <gantry/kernels/offsets.cuh>

namespace gantry {
namespace detail {

template <class Indices>
auto indices_output(const Indices& indices) {
  if constexpr (std::is_null_pointer_v<Indices>) {
    return static_cast<std::int64_t*>(nullptr);
  } else {
    return unwrap(indices);
  }
}

/// The places of the outputs.
inline std::int64_t top_k_places(std::int64_t segments, std::int64_t k) {
  if (k < 0) refuse("k is " + std::to_string(k), ", which is negative");
  if (segments > 0 && k > INT64_MAX / segments) refuse("k is beyond any memory");
  return segments * k;
}

template <bool flat, class Input, class Offsets, class Values, class Indices, class Compare>
void select_top_k(std::string_view name, Input input, const count_t& count, Offsets offsets,
                  const count_t& segments, std::int64_t k, Values values, Indices indices, Compare compare,
                  context_t& context) {
  const call_name_t named(name);
  // Where a lambda's result is hidden, the output is the best guess at it. The kernel checks the guess.
  using key_t =
      std::conditional_t<std::is_void_v<typename Input::item_t>, stored_by_t<Values>, typename Input::item_t>;
  if constexpr (check_item_type<key_t>()) {
    if constexpr (check_copy<Values, key_t>() && check_order<Compare, key_t>() &&
                  check_output<Indices, std::int64_t>()) {
      const std::int64_t places = top_k_places(segments.bound(), k);
      const extent_t values_written = extent("the output of values", values, places);
      const extent_t indices_written =
          extent("the output of indices", indices, is_wanted(indices) ? places : 0);
      check_apart(values_written, {extent(input, count), extent(count), indices_written});
      check_apart(indices_written, {extent(input, count), extent(count)});
      segmentation(count, offsets, segments, indices_written);
      const auto given = segmentation(count, offsets, segments, values_written);

      using call_t = selection_t<key_t, decltype(ordering<key_t>(compare)), decltype(given.offsets),
                                 winners_t<Values, Indices>>;
      const call_t call{count, given, {values, indices, k}, ordering<key_t>(compare)};
      constexpr bool is_signed = std::is_signed_v<stored_by_t<Indices>>;
      check_holds_count<Indices>(
          is_signed ? "the output of indices" : "the output of indices, whose largest number stands for -1,",
          std::max<std::int64_t>(call.longest() - is_signed, 0));
      enter({name, count.bound(),
             bytes_of_pass<Input>(count.bound()) + given.bytes() + values_written.bytes +
                 indices_written.bytes},
            top_k_job_t<flat, Input, call_t>{input, call}, context);
    }
  }
}

/// What a whole-buffer form takes for its indices.
template <class Indices>
concept indices_buffer = buffer<Indices> || std::is_null_pointer_v<std::remove_cvref_t<Indices>>;

/// The items of an output of a whole-buffer form, which must be `places` for the given `reason`.
template <indices_buffer Out>
auto places_of(const char* name, Out& out, const char* reason, std::int64_t places, context_t& context) {
  if constexpr (buffer<Out>) {
    check_size({name, out}, reason, places, context);
    return out.data();
  } else {
    return nullptr;
  }
}

}  // namespace detail

/// `values` gets the first `k` items of a stable sort, and `indices`, unless it is null, where they were.
/// Places beyond `count` get the index -1, and keep their value.
template <class In, class Values, class Indices, class Compare>
void top_k(In in, count_t count, std::int64_t k, Values values, Indices indices, Compare compare,
           context_t& context) {
  detail::select_top_k<true>("top_k", detail::read_from(in), count, fixed_length(count.bound()), 1, k,
                             detail::unwrap(values), detail::indices_output(indices), compare, context);
}

/// As `top_k`, over `f(0), f(1), ...`.
template <class F, class Values, class Indices, class Compare>
void transform_top_k(F f, count_t count, std::int64_t k, Values values, Indices indices, Compare compare,
                     context_t& context) {
  detail::select_top_k<true>("transform_top_k", detail::call_with_index(f), count,
                             fixed_length(count.bound()), 1, k, detail::unwrap(values),
                             detail::indices_output(indices), compare, context);
}

/// As `top_k` for each segment `s`, into the places from `s * k` on. Indices count from the segment's start.
template <class In, class Offsets, class Values, class Indices, class Compare>
void segmented_top_k(In in, count_t count, Offsets offsets, count_t segments, std::int64_t k, Values values,
                     Indices indices, Compare compare, context_t& context) {
  detail::select_top_k<false>("segmented_top_k", detail::read_from(in), count, offsets, segments, k,
                              detail::unwrap(values), detail::indices_output(indices), compare, context);
}

/// As `segmented_top_k`, over `f(0), f(1), ...`.
template <class F, class Offsets, class Values, class Indices, class Compare>
void transform_segmented_top_k(F f, count_t count, Offsets offsets, count_t segments, std::int64_t k,
                               Values values, Indices indices, Compare compare, context_t& context) {
  detail::select_top_k<false>("transform_segmented_top_k", detail::call_with_index(f), count, offsets,
                              segments, k, detail::unwrap(values), detail::indices_output(indices), compare,
                              context);
}

/// The outputs have `k` items.
template <buffer In, buffer Values, detail::indices_buffer Indices, class Compare>
void top_k(const In& in, std::int64_t k, Values&& values, Indices&& indices, Compare compare,
           context_t& context) {
  const detail::call_name_t named("top_k");
  const std::int64_t places = detail::top_k_places(1, k);
  const char* const reason = "k is";
  gantry::top_k(in.data(), detail::reachable_size(in, context), k,
                detail::places_of("values", values, reason, places, context),
                detail::places_of("indices", indices, reason, places, context), compare, context);
}

/// The outputs have `k` items for each segment.
template <buffer In, offsets_buffer Offsets, buffer Values, detail::indices_buffer Indices, class Compare>
void segmented_top_k(const In& in, const Offsets& offsets, std::int64_t k, Values&& values, Indices&& indices,
                     Compare compare, context_t& context) {
  const detail::call_name_t named("segmented_top_k");
  const std::int64_t count = detail::reachable_size(in, context);
  const std::int64_t segments = detail::segment_count(count, offsets, context);
  const std::int64_t places = detail::top_k_places(segments, k);
  const char* const reason = "k times the number of segments is";
  gantry::segmented_top_k(in.data(), count, detail::offsets_of(offsets), segments, k,
                          detail::places_of("values", values, reason, places, context),
                          detail::places_of("indices", indices, reason, places, context), compare, context);
}

}  // namespace gantry
