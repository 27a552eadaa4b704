#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <gantry/kernels/detail/core/entry.cuh>
#include <gantry/kernels/detail/segmented/intervals.cuh>
#include <gantry/kernels/detail/segmented/load_balance_kernel.cuh>
#include <gantry/kernels/offsets.cuh>

namespace gantry {
namespace detail {

/// `bytes` are those that `g` is known to move.
template <class G, class Offsets>
void load_balance(std::string_view name, G g, const count_t& count, const segmentation_t<Offsets>& given,
                  std::size_t bytes, context_t& context) {
  enter({name, count.bound(), bytes + given.bytes()}, load_balance_job_t<G, Offsets>{g, count, given},
        context);
}

template <class Values, class Offsets, class Out>
void expand(std::string_view name, Values values, count_t count, Offsets offsets, count_t segments, Out out,
            context_t& context) {
  if constexpr (check_output<Out, typename Values::item_t>()) {
    const extent_t written = extent("the output", out, count.bound());
    check_apart(written, {extent("the values", pointer_of(values), segments.bound()), extent(count)});
    load_balance(name, expand_t<Values, Out>{values, out}, count,
                 segmentation(count, offsets, segments, written),
                 bytes_of_pass<Values>(segments.bound()) + bytes_at<Out>(count.bound()), context);
  }
}

}  // namespace detail

/// Calls `g(index, segment, rank)` once for each item of each segment, in no set order. `rank` counts from
/// the segment's first item. The load is even, whatever the segments' sizes.
template <class G, class Offsets>
void transform_lbs(G g, count_t count, Offsets offsets, count_t segments, context_t& context) {
  const detail::call_name_t named("transform_lbs");
  detail::load_balance("transform_lbs", detail::portable(g), count,
                       detail::segmentation(count, offsets, segments), 0, context);
}

/// `out[i]` gets the segment of item `i`.
template <class Offsets, class Out>
void load_balance_search(count_t count, Offsets offsets, count_t segments, Out out, context_t& context) {
  const detail::call_name_t named("load_balance_search");
  detail::check_holds_count<Out>("the output", std::max<std::int64_t>(segments.bound() - 1, 0));
  detail::expand("load_balance_search", detail::call_with_index(detail::index_itself_t{}), count, offsets,
                 segments, detail::unwrap(out), context);
}

/// `out[i]` gets `values[s]`, where `s` is the segment of item `i`.
template <class Values, class Offsets, class Out>
void interval_expand(Values values, count_t count, Offsets offsets, count_t segments, Out out,
                     context_t& context) {
  const detail::call_name_t named("interval_expand");
  if constexpr (detail::check_copy<decltype(detail::unwrap(out)), detail::item_of_t<Values>>()) {
    detail::expand("interval_expand", detail::read_from(values), count, offsets, segments,
                   detail::unwrap(out), context);
  }
}

/// For each segment `s`, copies as many items as it has from `in[sources[s]]` on to `out[destinations[s]]`
/// on. An item that either buffer does not hold is skipped.
template <buffer In, class Sources, class Offsets, buffer Out, class Destinations>
void interval_move(const In& in, Sources sources, count_t count, Offsets offsets, count_t segments, Out&& out,
                   Destinations destinations, context_t& context) {
  const detail::call_name_t named("interval_move");
  using namespace detail;
  auto from = read_from(sources);
  auto to = read_from(destinations);
  const extent_t written = extent("the output", out.data(), reachable_size(out, context));
  check_apart(written, {extent("the input", in.data(), reachable_size(in, context)),
                        extent("the sources", pointer_of(from), segments.bound()),
                        extent("the destinations", pointer_of(to), segments.bound()), extent(count)});
  const move_t<buffer_item_t<In>, decltype(from), decltype(to)> move{in.data(),  in.size(),  from,
                                                                     out.data(), out.size(), to};
  auto given = segmentation(count, offsets, segments, written);
  if (in.size() == 0) given.segments = 0;  // Every item would be skipped.
  load_balance("interval_move", move, count, given,
               bytes_at<decltype(in.data()), decltype(out.data())>(count.bound()), context);
}

template <class G, offsets_buffer Offsets>
void transform_lbs(G g, count_t count, const Offsets& offsets, context_t& context) {
  const detail::call_name_t named("transform_lbs");
  gantry::transform_lbs(g, count, detail::offsets_of(offsets),
                        detail::segment_count(count.bound(), offsets, context), context);
}

template <offsets_buffer Offsets, buffer Out>
void load_balance_search(const Offsets& offsets, Out&& out, context_t& context) {
  const detail::call_name_t named("load_balance_search");
  const std::int64_t count = detail::reachable_size(out, context);
  gantry::load_balance_search(count, detail::offsets_of(offsets),
                              detail::segment_count(count, offsets, context), out.data(), context);
}

/// `values` has one item fewer than `offsets`.
template <buffer Values, offsets_buffer Offsets, buffer Out>
void interval_expand(const Values& values, const Offsets& offsets, Out&& out, context_t& context) {
  const detail::call_name_t named("interval_expand");
  const std::int64_t count = detail::reachable_size(out, context);
  const std::int64_t segments =
      detail::segment_count(count, offsets, detail::reachable_size(values, context), context, "values");
  gantry::interval_expand(values.data(), count, detail::offsets_of(offsets), segments, out.data(), context);
}

/// `sources` and `destinations` have one item fewer than `offsets`.
template <buffer In, buffer Sources, offsets_buffer Offsets, buffer Out, buffer Destinations>
void interval_move(const In& in, const Sources& sources, count_t count, const Offsets& offsets, Out&& out,
                   const Destinations& destinations, context_t& context) {
  const detail::call_name_t named("interval_move");
  const std::int64_t segments = detail::segment_count(
      count.bound(), offsets,
      detail::common_size(context, {{"sources", sources}, {"destinations", destinations}}), context,
      "sources");
  gantry::interval_move(in, sources.data(), count, detail::offsets_of(offsets), segments, out,
                        destinations.data(), context);
}

}  // namespace gantry
