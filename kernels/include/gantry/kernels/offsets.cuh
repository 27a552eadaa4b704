#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <type_traits>

#include <gantry/kernels/detail/segmented/merge_path.cuh>
#include <gantry/kernels/fixed_length.cuh>
#include <gantry/kernels/reduce.cuh>

namespace gantry {
namespace detail {

/// Checks what the host can of the offsets, given what the call writes.
template <class Offsets>
auto segmentation(const count_t& /*count*/, const Offsets& offsets, const count_t& segments,
                  const extent_t& written = {"nothing"}) {
  static_assert(!std::is_integral_v<Offsets>,
                "gantry: a number stands where the offsets belong: write fixed_length(n)");
  auto input = read_from(offsets);
  const std::int64_t entries = segments.bound() > 0 ? segments.bound() + 1 : 0;
  check_apart(written, {extent("the offsets", pointer_of(input), entries), extent(segments)});
  return segmentation_t<decltype(input)>{input, segments};
}

/// `sized` names the buffer whose size gave `segments`, if one did.
[[noreturn, gnu::cold]] inline void refuse_rows(std::int64_t count, fixed_length_t rows,
                                                std::int64_t segments, const char* sized = "") {
  refuse(std::to_string(count) + " items do not make " + std::to_string(segments) + " segments of " +
             std::to_string(rows.length),
         *sized != 0 ? ", one for each item of " : "", sized);
}

inline segmentation_t<fixed_offsets_t> segmentation(const count_t& count, fixed_length_t rows,
                                                    const count_t& segments,
                                                    const extent_t& written = {"nothing"}) {
  check_apart(written, {extent(segments)});
  const bool known = count.place() == nullptr && segments.place() == nullptr;
  if (count_t(rows.length).bound() > 0 &&
      segments.bound() > (known ? count.bound() : INT64_MAX) / rows.length)
    refuse_rows(count.bound(), rows, segments.bound());
  return {{rows.length}, segments};
}

/// The offsets of a whole-buffer form, as the other form takes them.
template <buffer Offsets>
auto offsets_of(const Offsets& offsets) {
  return offsets.data();
}
inline fixed_length_t offsets_of(fixed_length_t rows) { return rows; }

/// The segments into which a whole-buffer form's offsets divide `count` items.
template <buffer Offsets>
std::int64_t segment_count(std::int64_t /*count*/, const Offsets& offsets, context_t& context) {
  return std::max<std::int64_t>(reachable_size(offsets, context) - 1, 0);
}
inline std::int64_t segment_count(std::int64_t count, fixed_length_t rows, context_t& /*context*/) {
  const std::int64_t segments = rows.length > 0 ? count / rows.length : 0;
  if (segments * rows.length != count)
    refuse(std::to_string(count) + " items are no whole number of segments of " +
           std::to_string(rows.length));
  return segments;
}

/// The same, where the buffer called `name` has one item for each of `segments`.
template <buffer Offsets>
std::int64_t segment_count(std::int64_t count, const Offsets& offsets, std::int64_t segments,
                           context_t& context, const char* name = "out") {
  if (segment_count(count, offsets, context) != segments) {
    refuse("the size of " + std::string(name) + " is " + std::to_string(segments) + ", and that of offsets " +
               std::to_string(offsets.size()),
           ", but there must be one more offset than segments");
  }
  return segments;
}
inline std::int64_t segment_count(std::int64_t count, fixed_length_t rows, std::int64_t segments,
                                  context_t& context, const char* name = "out") {
  if (segment_count(count, rows, context) != segments && rows.length > 0)
    refuse_rows(count, rows, segments, name);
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
  const detail::call_name_t named("check_offsets");
  const auto given = detail::segmentation(count, offsets, segments);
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

/// Fixed lengths are checked on the host, with no wait.
inline void check_offsets(std::int64_t count, fixed_length_t rows, std::int64_t segments,
                          context_t& /*context*/) {
  const detail::call_name_t named("check_offsets");
  detail::segmentation(count, rows, segments);
}

template <offsets_buffer Offsets>
void check_offsets(std::int64_t count, const Offsets& offsets, context_t& context) {
  const detail::call_name_t named("check_offsets");
  gantry::check_offsets(count, detail::offsets_of(offsets), detail::segment_count(count, offsets, context),
                        context);
}

}  // namespace gantry
