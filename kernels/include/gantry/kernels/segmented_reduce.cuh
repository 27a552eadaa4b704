#pragma once

#include <gantry/kernels/detail/host.cuh>
#include <gantry/kernels/detail/segmented_reduce_kernel.cuh>
#include <gantry/kernels/offsets.cuh>

namespace gantry {
namespace detail {

template <class Source, class Offsets, class Out, class Init, class Op>
void reduce_segments(Source source, const count_t& count, Offsets offsets, const count_t& segments, Out out,
                     const Init& init, Op op, context_t& context) {
  using T = accumulator_t<Init, typename Source::item_t, Out>;
  if constexpr (check_accumulator<T>() && check_output<Out, T>()) {
    const extent_t written = extent("the output", out, segments.bound());
    check_apart(written, {extent("the input", pointer_of(source), count.bound()), extent(count)});
    const auto given = segmentation(offsets, segments, written);
    using offsets_t = decltype(given.offsets);
    const auto start = static_cast<T>(init);

    if (!context.is_host()) {
      if (segments.bound() == 0) return;
      segmented_reduce_on_device(
          segmented_reduce_job_t<T, Source, offsets_t, Out, Op>{source, count, given, out, start, op},
          context);
    } else if constexpr (host_can_fold<Source, T, Op>() && offsets_t::on_host && host_can_write<Out, T>) {
      segments_t(given, count.read())
          .for_each([&](std::int64_t segment, std::int64_t first, std::int64_t last) {
            detail::write(out, segment, host::fold(source, first, last, start, op));
          });
    } else {
      refuse_on_host("segmented_reduce");
    }
  }
}

}  // namespace detail

/// `out[s]` gets the fold of `init` and the items from `offsets[s]` up to `offsets[s + 1]`.
template <class In, class Offsets, class Out, class Init, class Op>
void segmented_reduce(In in, count_t count, Offsets offsets, count_t segments, Out out, Init init, Op op,
                      context_t& context) {
  detail::reduce_segments(detail::read_from(in), count, offsets, segments, detail::unwrap(out), init,
                          detail::portable(op), context);
}

/// As `segmented_reduce`, over `f(0), f(1), ...`.
template <class F, class Offsets, class Out, class Init, class Op>
void transform_segmented_reduce(F f, count_t count, Offsets offsets, count_t segments, Out out, Init init,
                                Op op, context_t& context) {
  detail::reduce_segments(detail::call_with_index(f), count, offsets, segments, detail::unwrap(out), init,
                          detail::portable(op), context);
}

}  // namespace gantry
