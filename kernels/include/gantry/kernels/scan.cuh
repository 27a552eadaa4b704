#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>

#include <gantry/context/buffer.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/entry.cuh>
#include <gantry/kernels/detail/scan/kernel.cuh>

namespace gantry {
namespace detail {

/// A null `T*` stands for no total, so that both forms share one kernel.
template <class T, class Total>
using total_or_null_t = std::conditional_t<std::is_null_pointer_v<Total>, T*, Total>;

template <class Input, class Out, class Total>
void check_scan(const Input& input, const count_t& count, const Out& out, const Total& total,
                context_t& context) {
  check_apart(result_extent("the total", total, nullptr, context),
              {extent(input, count), check_itemwise(input, count, out), extent(count)});
}

/// `Init` is `no_init_t` for an inclusive scan, and `Total` is `std::nullptr_t` where no total is wanted.
template <class Input, class Out, class Init, class Op, class Total>
void scan(std::string_view name, Input input, const count_t& count, Out out, const Init& init, Op op,
          Total total, context_t& context) {
  const call_name_t named(name);
  using T = accumulator_t<Init, typename Input::item_t, Out, Total>;
  if constexpr (check_item_type<T>()) {
    using total_t = total_or_null_t<T, Total>;
    if constexpr (check_output<Out, T>() && check_output<total_t, T>()) {
      check_scan(input, count, out, total, context);
      auto start = start_value<T>(init);
      using job_t = scan_job_t<T, decltype(start), Input, Out, total_t, decltype(fold_operator(op))>;
      enter({name, count.bound(), bytes_of_pass<Input, Out>(count.bound())},
            job_t{{}, input, count, out, total, start, fold_operator(op)}, context);
    }
  }
}

}  // namespace detail

/// `out[i] = in[0] op ... op in[i]`. The output may be the input. `*total` gets the last of those, and is
/// left as it was if there are no items.
template <class In, class Out, class Op, class Total>
void inclusive_scan(In in, count_t count, Out out, Op op, Total total, context_t& context) {
  detail::scan("inclusive_scan", detail::read_from(in), count, detail::unwrap(out), detail::no_init_t{}, op,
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
  detail::scan("exclusive_scan", detail::read_from(in), count, detail::unwrap(out), init, op,
               detail::unwrap(total), context);
}

template <class In, class Out, class Init, class Op>
void exclusive_scan(In in, count_t count, Out out, Init init, Op op, context_t& context) {
  gantry::exclusive_scan(in, count, out, init, op, nullptr, context);
}

/// As `inclusive_scan`, over `f(0), f(1), ...`.
template <class F, class Out, class Op, class Total>
void transform_inclusive_scan(F f, count_t count, Out out, Op op, Total total, context_t& context) {
  detail::scan("transform_inclusive_scan", detail::call_with_index(f), count, detail::unwrap(out),
               detail::no_init_t{}, op, detail::unwrap(total), context);
}

template <class F, class Out, class Op>
void transform_inclusive_scan(F f, count_t count, Out out, Op op, context_t& context) {
  gantry::transform_inclusive_scan(f, count, out, op, nullptr, context);
}

/// As `exclusive_scan`, over `f(0), f(1), ...`.
template <class F, class Out, class Init, class Op, class Total>
void transform_exclusive_scan(F f, count_t count, Out out, Init init, Op op, Total total,
                              context_t& context) {
  detail::scan("transform_exclusive_scan", detail::call_with_index(f), count, detail::unwrap(out), init, op,
               detail::unwrap(total), context);
}

template <class F, class Out, class Init, class Op>
void transform_exclusive_scan(F f, count_t count, Out out, Init init, Op op, context_t& context) {
  gantry::transform_exclusive_scan(f, count, out, init, op, nullptr, context);
}

template <buffer In, buffer Out, class Op>
void inclusive_scan(const In& in, Out&& out, Op op, context_t& context) {
  const detail::call_name_t named("inclusive_scan");
  gantry::inclusive_scan(in.data(), detail::common_size(context, {{"in", in}, {"out", out}}), out.data(), op,
                         context);
}

template <buffer In, buffer Out>
void inclusive_scan(const In& in, Out&& out, context_t& context) {
  gantry::inclusive_scan(in, out, cuda::std::plus<>{}, context);
}

template <buffer In, buffer Out, class Init, class Op>
void exclusive_scan(const In& in, Out&& out, Init init, Op op, context_t& context) {
  const detail::call_name_t named("exclusive_scan");
  gantry::exclusive_scan(in.data(), detail::common_size(context, {{"in", in}, {"out", out}}), out.data(),
                         init, op, context);
}

template <buffer In, buffer Out, class Init>
void exclusive_scan(const In& in, Out&& out, Init init, context_t& context) {
  gantry::exclusive_scan(in, out, init, cuda::std::plus<>{}, context);
}

template <buffer In, buffer Out>
void exclusive_scan(const In& in, Out&& out, context_t& context) {
  using zero_t = detail::accumulator_t<void, detail::buffer_item_t<In>, decltype(out.data())>;
  gantry::exclusive_scan(in, out, zero_t{}, context);
}

}  // namespace gantry
