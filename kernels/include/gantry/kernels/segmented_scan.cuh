#pragma once

#include <type_traits>

#include <gantry/kernels/detail/host.cuh>
#include <gantry/kernels/detail/segmented_scan_kernel.cuh>
#include <gantry/kernels/offsets.cuh>

namespace gantry {
namespace detail {

template <class Source, class Offsets, class Out, class Init, class Op>
void scan_segments(Source source, const count_t& count, Offsets offsets, const count_t& segments, Out out,
                   const Init& init, Op op, context_t& context) {
  using T = accumulator_t<init_type_t<Init>, typename Source::item_t, Out>;
  if constexpr (check_accumulator<T>()) {
    if constexpr (check_output<Out, T>()) {
      const extent_t written = check_itemwise(source, count, out);
      const auto given = segmentation(offsets, segments, written);
      using offsets_t = decltype(given.offsets);
      auto start = widen_init<T>(init);

      if (!context.is_host()) {
        if (count.bound() == 0 || segments.bound() == 0) return;
        launch_tiles(segmented_scan_kernel<T, decltype(start), Source, offsets_t, Out, Op>,
                     {source, count, given, out, start, op}, {sizeof(T), heads_t::most_run}, context);
      } else if constexpr (host_can_fold<Source, T, Op>() && offsets_t::on_host && host_can_write<Out, T>) {
        segments_t(given, count.read())
            .for_each([&](std::int64_t /*segment*/, std::int64_t first, std::int64_t last) {
              host::scan<T>(source, first, last, out, static_cast<T*>(nullptr), start, op);
            });
      } else {
        refuse_on_host("a segmented scan");
      }
    }
  }
}

}  // namespace detail

/// Scans each segment by itself. The output may be the input.
template <class In, class Offsets, class Out, class Op>
void segmented_inclusive_scan(In in, count_t count, Offsets offsets, count_t segments, Out out, Op op,
                              context_t& context) {
  detail::scan_segments(detail::read_from(in), count, offsets, segments, detail::unwrap(out),
                        detail::no_init_t{}, detail::portable(op), context);
}

/// Each segment starts from `init`.
template <class In, class Offsets, class Out, class Init, class Op>
void segmented_exclusive_scan(In in, count_t count, Offsets offsets, count_t segments, Out out, Init init,
                              Op op, context_t& context) {
  detail::scan_segments(detail::read_from(in), count, offsets, segments, detail::unwrap(out), init,
                        detail::portable(op), context);
}

/// As `segmented_inclusive_scan`, over `f(0), f(1), ...`.
template <class F, class Offsets, class Out, class Op>
void transform_segmented_inclusive_scan(F f, count_t count, Offsets offsets, count_t segments, Out out, Op op,
                                        context_t& context) {
  detail::scan_segments(detail::call_with_index(f), count, offsets, segments, detail::unwrap(out),
                        detail::no_init_t{}, detail::portable(op), context);
}

/// As `segmented_exclusive_scan`, over `f(0), f(1), ...`.
template <class F, class Offsets, class Out, class Init, class Op>
void transform_segmented_exclusive_scan(F f, count_t count, Offsets offsets, count_t segments, Out out,
                                        Init init, Op op, context_t& context) {
  detail::scan_segments(detail::call_with_index(f), count, offsets, segments, detail::unwrap(out), init,
                        detail::portable(op), context);
}

}  // namespace gantry
