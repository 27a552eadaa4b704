#pragma once

#include <cstdint>
#include <string>

#include <gantry/kernels/detail/segments.cuh>
#include <gantry/kernels/reduce.cuh>

namespace gantry {
namespace detail {

/// Checks what the host can of the offsets, given what the call writes.
template <class Offsets>
auto segmentation(const Offsets& offsets, count_t segments, const extent_t& written = {"nothing"}) {
  auto source = read_from(offsets);
  const std::int64_t entries = segments.bound() > 0 ? segments.bound() + 1 : 0;
  check_apart(written, {extent("the offsets", pointer_of(source), entries), extent(segments)});
  return segmentation_t<decltype(source)>{source, segments};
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
  const auto source = detail::segmentation(offsets, segments).offsets;
  if (segments == 0) return;
  const detail::find_bad_offset_t<std::remove_const_t<decltype(source)>> find{source, count_t(count).bound()};
  const std::int64_t bad =
      gantry::transform_reduce(find, segments + 1, INT64_MAX, cuda::minimum<>{}, context);
  if (bad > segments) return;
  const auto value =
      gantry::reduce(offsets + bad, 1, detail::item_of_t<Offsets>{}, cuda::std::plus<>{}, context);
  const auto wide = static_cast<std::int64_t>(value);
  detail::refuse(
      "offsets[" + std::to_string(bad) + "] is " + std::to_string(value) + ", which is " +
      (wide < 0 || wide > count ? "outside 0 to " + std::to_string(count) : "below the offset before it"));
}

}  // namespace gantry
