#pragma once

#include <string_view>

#include <gantry/kernels/detail/core/entry.cuh>
#include <gantry/kernels/detail/segmented/reduce_kernel.cuh>
#include <gantry/kernels/offsets.cuh>

namespace gantry {
namespace detail {

template <class Input, class Offsets, class Out, class Init, class Op>
void reduce_segments(std::string_view name, Input input, const count_t& count, Offsets offsets,
                     const count_t& segments, Out out, const Init& init, Op op, context_t& context) {
  const call_name_t named(name);
  using T = accumulator_t<Init, typename Input::item_t, Out>;
  if constexpr (check_item_type<T>()) {
    if constexpr (check_output<Out, T>()) {
      const extent_t written = extent("the output", out, segments.bound());
      check_apart(written, {extent(input, count), extent(count)});
      const auto given = segmentation(count, offsets, segments, written);
      using job_t =
          segmented_reduce_job_t<T, Input, decltype(given.offsets), Out, decltype(fold_operator(op))>;
      enter({name, count.bound(),
             bytes_of_pass<Input>(count.bound()) + given.bytes() + bytes_at<Out>(segments.bound())},
            job_t{input, count, given, out, start_value<T>(init), fold_operator(op)}, context);
    }
  }
}

}  // namespace detail

/// `out[s]` gets the fold of `init` and the items from `offsets[s]` up to `offsets[s + 1]`.
template <class In, class Offsets, class Out, class Init, class Op>
void segmented_reduce(In in, count_t count, Offsets offsets, count_t segments, Out out, Init init, Op op,
                      context_t& context) {
  detail::reduce_segments("segmented_reduce", detail::read_from(in), count, offsets, segments,
                          detail::unwrap(out), init, op, context);
}

/// As `segmented_reduce`, over `f(0), f(1), ...`.
template <class F, class Offsets, class Out, class Init, class Op>
void transform_segmented_reduce(F f, count_t count, Offsets offsets, count_t segments, Out out, Init init,
                                Op op, context_t& context) {
  detail::reduce_segments("transform_segmented_reduce", detail::call_with_index(f), count, offsets, segments,
                          detail::unwrap(out), init, op, context);
}

/// As `segmented_reduce`, over `g(index, segment, rank)` for each item. `rank` counts from the segment's
/// start.
template <class G, class Offsets, class Out, class Init, class Op>
void lbs_segmented_reduce(G g, count_t count, Offsets offsets, count_t segments, Out out, Init init, Op op,
                          context_t& context) {
  detail::reduce_segments("lbs_segmented_reduce",
                          detail::ranked_input_t<decltype(detail::portable(g))>{detail::portable(g)}, count,
                          offsets, segments, detail::unwrap(out), init, op, context);
}

/// `out` has one item fewer than `offsets`.
template <buffer In, offsets_buffer Offsets, buffer Out, class Init, class Op>
void segmented_reduce(const In& in, const Offsets& offsets, Out&& out, Init init, Op op, context_t& context) {
  const detail::call_name_t named("segmented_reduce");
  const std::int64_t count = detail::reachable_size(in, context);
  const std::int64_t segments =
      detail::segment_count(count, offsets, detail::reachable_size(out, context), context);
  gantry::segmented_reduce(in.data(), count, detail::offsets_of(offsets), segments, out.data(), init, op,
                           context);
}

}  // namespace gantry
