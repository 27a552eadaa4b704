#pragma once

#include <string_view>

#include <gantry/kernels/detail/core/entry.cuh>
#include <gantry/kernels/detail/segmented/scan_kernel.cuh>
#include <gantry/kernels/offsets.cuh>

namespace gantry {
namespace detail {

template <class Input, class Offsets, class Out, class Init, class Op>
void scan_segments(std::string_view name, Input input, const count_t& count, Offsets offsets,
                   const count_t& segments, Out out, const Init& init, Op op, context_t& context) {
  const call_name_t named(name);
  using T = accumulator_t<Init, typename Input::item_t, Out>;
  if constexpr (check_item_type<T>()) {
    if constexpr (check_output<Out, T>()) {
      const extent_t written = check_itemwise(input, count, out);
      const auto given = segmentation(count, offsets, segments, written);
      auto start = start_value<T>(init);
      using job_t = segmented_scan_job_t<T, decltype(start), Input, decltype(given.offsets), Out,
                                         decltype(fold_operator(op))>;
      enter({name, count.bound(), bytes_of_pass<Input, Out>(count.bound()) + given.bytes()},
            job_t{{}, input, count, given, out, start, fold_operator(op)}, context);
    }
  }
}

}  // namespace detail

/// Scans each segment by itself. The output may be the input.
template <class In, class Offsets, class Out, class Op>
void segmented_inclusive_scan(In in, count_t count, Offsets offsets, count_t segments, Out out, Op op,
                              context_t& context) {
  detail::scan_segments("segmented_inclusive_scan", detail::read_from(in), count, offsets, segments,
                        detail::unwrap(out), detail::no_init_t{}, op, context);
}

/// Each segment starts from `init`.
template <class In, class Offsets, class Out, class Init, class Op>
void segmented_exclusive_scan(In in, count_t count, Offsets offsets, count_t segments, Out out, Init init,
                              Op op, context_t& context) {
  detail::scan_segments("segmented_exclusive_scan", detail::read_from(in), count, offsets, segments,
                        detail::unwrap(out), init, op, context);
}

/// As `segmented_inclusive_scan`, over `f(0), f(1), ...`.
template <class F, class Offsets, class Out, class Op>
void transform_segmented_inclusive_scan(F f, count_t count, Offsets offsets, count_t segments, Out out, Op op,
                                        context_t& context) {
  detail::scan_segments("transform_segmented_inclusive_scan", detail::call_with_index(f), count, offsets,
                        segments, detail::unwrap(out), detail::no_init_t{}, op, context);
}

/// As `segmented_exclusive_scan`, over `f(0), f(1), ...`.
template <class F, class Offsets, class Out, class Init, class Op>
void transform_segmented_exclusive_scan(F f, count_t count, Offsets offsets, count_t segments, Out out,
                                        Init init, Op op, context_t& context) {
  detail::scan_segments("transform_segmented_exclusive_scan", detail::call_with_index(f), count, offsets,
                        segments, detail::unwrap(out), init, op, context);
}

template <buffer In, offsets_buffer Offsets, buffer Out, class Op>
void segmented_inclusive_scan(const In& in, const Offsets& offsets, Out&& out, Op op, context_t& context) {
  const detail::call_name_t named("segmented_inclusive_scan");
  const std::int64_t count = detail::common_size(context, {{"in", in}, {"out", out}});
  gantry::segmented_inclusive_scan(in.data(), count, detail::offsets_of(offsets),
                                   detail::segment_count(count, offsets, context), out.data(), op, context);
}

template <buffer In, offsets_buffer Offsets, buffer Out, class Init, class Op>
void segmented_exclusive_scan(const In& in, const Offsets& offsets, Out&& out, Init init, Op op,
                              context_t& context) {
  const detail::call_name_t named("segmented_exclusive_scan");
  const std::int64_t count = detail::common_size(context, {{"in", in}, {"out", out}});
  gantry::segmented_exclusive_scan(in.data(), count, detail::offsets_of(offsets),
                                   detail::segment_count(count, offsets, context), out.data(), init, op,
                                   context);
}

}  // namespace gantry
