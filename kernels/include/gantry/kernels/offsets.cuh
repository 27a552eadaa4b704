#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include <gantry/kernels/detail/segmented/merge_path.cuh>
#include <gantry/kernels/reduce.cuh>

namespace gantry {
namespace detail {

/// Checks what the host can of the offsets, given what the call writes.
template <class Offsets>
auto segmentation(const Offsets& offsets, count_t segments, const extent_t& written = {"nothing"}) {
  auto input = read_from(offsets);
  const std::int64_t entries = segments.bound() > 0 ? segments.bound() + 1 : 0;
  check_apart(written, {extent("the offsets", pointer_of(input), entries), extent(segments)});
  return segmentation_t<decltype(input)>{input, segments};
}

/// The segments that a whole buffer of offsets describes.
template <buffer Offsets>
std::int64_t segment_count(const Offsets& offsets, context_t& context) {
  return std::max<std::int64_t>(reachable_size(offsets, context) - 1, 0);
}

/// The same, where other buffers have one item for each of `segments`.
template <buffer Offsets>
std::int64_t segment_count(const Offsets& offsets, std::int64_t segments, context_t& context) {
  if (segment_count(offsets, context) != segments) {
    refuse(std::to_string(segments) + " segments need one more offset than that, and there are " +
           std::to_string(offsets.size()));
  }
  return segments;
}

/// Gives an index back if its offset is bad, and otherwise one beyond all indices.
template <class Offsets>
struct find_bad_offset_t {
  static constexpr bool runs_on_host = Offsets::on_host;
  Offsets offsets;
  std::int64_t count;

  GANTRY_HOST_DEVICE std::int64_t operator()(std::int64_t i) {
    const auto offset = static_cast<std::int64_t>(offsets(i));
    const std::int64_t least = i > 0 ? static_cast<std::int64_t>(offsets(i - 1)) : 0;
    return offset < least || offset > count ? i : INT64_MAX;
  }
};

}  // namespace detail

/// Waits, and throws `std::invalid_argument` naming the first of the `segments + 1` offsets that is negative,
/// above `count` or below the one before it.
template <class Offsets>
void check_offsets(std::int64_t count, Offsets offsets, std::int64_t segments, context_t& context) {
  const auto given = detail::segmentation(offsets, segments);
  const detail::find_bad_offset_t<decltype(given.offsets)> find{given.offsets, count_t(count).bound()};
  const auto work = [&] {
    if (segments == 0) return;
    const std::int64_t bad =
        gantry::transform_reduce(find, segments + 1, INT64_MAX, cuda::minimum<>{}, context);
    if (bad > segments) return;
    const auto value =
        gantry::reduce(offsets + bad, 1, detail::item_of_t<Offsets>{}, cuda::std::plus<>{}, context);
    const auto wide = static_cast<std::int64_t>(value);
    detail::refuse(
        "offsets[" + std::to_string(bad) + "] is " + std::to_string(value) + ", which is " +
        (wide < 0 || wide > count ? "outside 0 to " + std::to_string(count) : "below the offset before it"));
  };
  detail::enter({"check_offsets", segments, given.bytes()},
                detail::composite<decltype(find)::runs_on_host>(work), context);
}

template <buffer Offsets>
void check_offsets(std::int64_t count, const Offsets& offsets, context_t& context) {
  gantry::check_offsets(count, offsets.data(), detail::segment_count(offsets, context), context);
}

}  // namespace gantry
