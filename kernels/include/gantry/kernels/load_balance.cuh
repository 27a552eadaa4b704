#pragma once

#include <cstdint>

#include <gantry/kernels/detail/load_balance_kernel.cuh>
#include <gantry/kernels/offsets.cuh>
#include <gantry/kernels/ranges.cuh>

namespace gantry {

/// Calls `g(index, segment, rank)` once for each item of each segment, in no set order. `rank` counts from
/// the segment's first item. The load is even, whatever the segments' sizes.
template <class G, class Offsets>
void transform_lbs(G g, count_t count, Offsets offsets, count_t segments, context_t& context) {
  using std::int64_t;
  const auto given = detail::segmentation(offsets, segments);
  if (!context.is_host()) {
    if (count.bound() > 0 && segments.bound() > 0)
      detail::load_balance_on_device(detail::portable(g), count, given, context);
  } else if constexpr (detail::host_can_call<G, int64_t, int64_t, int64_t> &&
                       decltype(given.offsets)::on_host) {
    if constexpr (requires(int64_t index) { g(index, index, index); }) {
      detail::segments_t(given, count.read()).for_each([&](int64_t segment, int64_t first, int64_t last) {
        for (int64_t index = first; index < last; ++index) g(index, segment, index - first);
      });
    }
  } else {
    detail::refuse_on_host("transform_lbs");
  }
}

namespace detail {

struct index_itself_t {
  static constexpr bool runs_on_host = true;
  GANTRY_HOST_DEVICE std::int64_t operator()(std::int64_t index) const { return index; }
};

template <class Values, class Out>
struct expand_t {
  static constexpr bool runs_on_host = Values::on_host && host_can_write<Out, typename Values::item_t>;
  Values values;
  Out out;

  GANTRY_HOST_DEVICE void operator()(std::int64_t index, std::int64_t segment, std::int64_t /*rank*/) {
    detail::write(out, index, values(segment));
  }
};

template <class Values, class Offsets, class Out>
void expand(Values values, count_t count, Offsets offsets, count_t segments, Out out, context_t& context) {
  if constexpr (check_output<Out, typename Values::item_t>()) {
    const extent_t written = extent("the output", out, count.bound());
    check_apart(written, {extent("the values", pointer_of(values), segments.bound()), extent(count)});
    segmentation(offsets, segments, written);
    gantry::transform_lbs(expand_t<Values, Out>{values, out}, count, offsets, segments, context);
  }
}

template <class T, class Sources, class Destinations>
struct move_t {
  static constexpr bool runs_on_host = Sources::on_host && Destinations::on_host;
  const T* in;
  std::uint64_t in_size;
  Sources sources;
  T* out;
  std::uint64_t out_size;
  Destinations destinations;

  GANTRY_HOST_DEVICE void operator()(std::int64_t /*index*/, std::int64_t segment, std::int64_t rank) {
    const std::uint64_t from = static_cast<std::uint64_t>(sources(segment)) + rank;
    const std::uint64_t to = static_cast<std::uint64_t>(destinations(segment)) + rank;
    if (from < in_size && to < out_size) detail::write(out, to, in[from]);
  }
};

}  // namespace detail

/// `out[i]` gets the segment of item `i`.
template <class Offsets, class Out>
void load_balance_search(count_t count, Offsets offsets, count_t segments, Out out, context_t& context) {
  detail::expand(detail::call_with_index(detail::index_itself_t{}), count, offsets, segments,
                 detail::unwrap(out), context);
}

/// `out[i]` gets `values[s]`, where `s` is the segment of item `i`.
template <class Values, class Offsets, class Out>
void interval_expand(Values values, count_t count, Offsets offsets, count_t segments, Out out,
                     context_t& context) {
  detail::expand(detail::read_from(values), count, offsets, segments, detail::unwrap(out), context);
}

/// For each segment `s`, copies as many items as it has from `in[sources[s]]` on to `out[destinations[s]]`
/// on. An item that either buffer does not hold is skipped.
template <buffer In, class Sources, class Offsets, buffer Out, class Destinations>
void interval_move(const In& in, Sources sources, count_t count, Offsets offsets, count_t segments, Out&& out,
                   Destinations destinations, context_t& context) {
  using namespace detail;
  check_reachable(in, context.is_host(), context);
  check_reachable(out, context.is_host(), context);
  auto from = read_from(sources);
  auto to = read_from(destinations);
  const extent_t written = extent("the output", out.data(), out.size());
  check_apart(written, {extent("the input", in.data(), in.size()),
                        extent("the sources", pointer_of(from), segments.bound()),
                        extent("the destinations", pointer_of(to), segments.bound()), extent(count)});
  segmentation(offsets, segments, written);
  const move_t<buffer_item_t<In>, decltype(from), decltype(to)> move{in.data(),  in.size(),  from,
                                                                     out.data(), out.size(), to};
  gantry::transform_lbs(move, count, offsets, segments, context);
}

}  // namespace gantry
