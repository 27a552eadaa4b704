#pragma once

#include <cstddef>
#include <type_traits>

#include <gantry/context/abstract_context.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/host.cuh>
#include <gantry/kernels/detail/scan_kernel.cuh>

namespace gantry {
namespace detail {

/// `Total` is `std::nullptr_t` where no total is wanted.
template <class Source, class Out, class Init, class Op, class Total>
void scan(Source source, const count_t& count, Out out, const Init& init, Op op, Total total,
          context_t& context) {
  using T = accumulator_t<init_type_t<Init>, typename Source::item_t, Out, Total>;
  if constexpr (check_accumulator<T>()) {
    // A null `T*` stands for no total, so that both forms share one kernel.
    using total_t = std::conditional_t<std::is_null_pointer_v<Total>, T*, Total>;
    if constexpr (check_output<Out, T>() && check_output<total_t, T>()) {
      const extent_t in = extent("the input", pointer_of(source), count.bound());
      const extent_t written = check_itemwise(source, count, out);
      check_apart(extent("the total", total, 1), {in, written, extent(count)});

      const total_t sink = total;
      auto start = widen_init<T>(init);
      if (!context.is_host()) {
        if (count.bound() == 0 && (std::is_same_v<Init, no_init_t> || std::is_null_pointer_v<Total>)) return;
        launch_tiles(scan_kernel<T, decltype(start), Source, Out, total_t, Op>,
                     {source, count, out, sink, start, op}, {sizeof(T)}, context);
      } else if constexpr (host_can_fold<Source, T, Op>() && host_can_write<Out, T> &&
                           host_can_write<total_t, T>) {
        host::scan<T>(source, 0, count.read(), out, sink, start, op);
      } else {
        refuse_on_host("scan");
      }
    }
  }
}

}  // namespace detail

/// `out[i] = in[0] op ... op in[i]`. The output may be the input. `*total` gets the last of those, and is
/// left as it was if there are no items.
template <class In, class Out, class Op, class Total>
void inclusive_scan(In in, count_t count, Out out, Op op, Total total, context_t& context) {
  detail::scan(detail::read_from(in), count, detail::unwrap(out), detail::no_init_t{}, detail::portable(op),
               detail::unwrap(total), context);
}

template <class In, class Out, class Op>
void inclusive_scan(In in, count_t count, Out out, Op op, context_t& context) {
  gantry::inclusive_scan(in, count, out, op, nullptr, context);
}

/// `out[i] = init op in[0] op ... op in[i - 1]`. The output may be the input. `*total` gets what `out[count]`
/// would, so a `total` of `out + count` turns counts into offsets.
template <class In, class Out, class Init, class Op, class Total>
void exclusive_scan(In in, count_t count, Out out, Init init, Op op, Total total, context_t& context) {
  detail::scan(detail::read_from(in), count, detail::unwrap(out), init, detail::portable(op),
               detail::unwrap(total), context);
}

template <class In, class Out, class Init, class Op>
void exclusive_scan(In in, count_t count, Out out, Init init, Op op, context_t& context) {
  gantry::exclusive_scan(in, count, out, init, op, nullptr, context);
}

/// As `inclusive_scan`, over `f(0), f(1), ...`.
template <class F, class Out, class Op, class Total>
void transform_inclusive_scan(F f, count_t count, Out out, Op op, Total total, context_t& context) {
  detail::scan(detail::call_with_index(f), count, detail::unwrap(out), detail::no_init_t{},
               detail::portable(op), detail::unwrap(total), context);
}

template <class F, class Out, class Op>
void transform_inclusive_scan(F f, count_t count, Out out, Op op, context_t& context) {
  gantry::transform_inclusive_scan(f, count, out, op, nullptr, context);
}

/// As `exclusive_scan`, over `f(0), f(1), ...`.
template <class F, class Out, class Init, class Op, class Total>
void transform_exclusive_scan(F f, count_t count, Out out, Init init, Op op, Total total,
                              context_t& context) {
  detail::scan(detail::call_with_index(f), count, detail::unwrap(out), init, detail::portable(op),
               detail::unwrap(total), context);
}

template <class F, class Out, class Init, class Op>
void transform_exclusive_scan(F f, count_t count, Out out, Init init, Op op, context_t& context) {
  gantry::transform_exclusive_scan(f, count, out, init, op, nullptr, context);
}

}  // namespace gantry
