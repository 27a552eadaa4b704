#pragma once

#include <string_view>
#include <type_traits>

#include <gantry/context/buffer.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/entry.cuh>
#include <gantry/kernels/detail/reduce/kernel.cuh>

namespace gantry {
namespace detail {

/// Leaves the result in `*out`. `returned` is `out` if that is on the host, and otherwise null.
template <class Input, class Out, class Init, class Op>
void reduce_to(std::string_view name, Input input, const count_t& count, Out out, const Init& init, Op op,
               context_t& context, void* returned = nullptr) {
  using T = accumulator_t<Init, typename Input::item_t, Out>;
  if constexpr (check_item_type<T>()) {
    if constexpr (check_output<Out, T>()) {
      check_apart(extent("the output", out, 1), {extent(input, count), extent(count)});
      using job_t = reduce_job_t<T, Input, Out, decltype(fold_operator(op))>;
      enter({name, count.bound(), bytes_of_pass<Input>(count.bound())},
            job_t{input, count, out, start_value<T>(init), fold_operator(op), returned}, context);
    }
  }
}

template <class Input, class Init, class Op>
auto reduce_and_return(std::string_view name, Input input, const count_t& count, const Init& init, Op op,
                       context_t& context) {
  raw_t<accumulator_t<Init, typename Input::item_t>> result;
  reduce_to(name, input, count, &result.value, init, op, context, &result);
  return result.value;
}

}  // namespace detail

/// Leaves `init op in[0] op in[1] op ...` in `*out`, without waiting.
template <class In, class Out, class Init, class Op>
void reduce(In in, count_t count, Out out, Init init, Op op, context_t& context) {
  detail::reduce_to("reduce", detail::read_from(in), count, detail::unwrap(out), init, op, context);
}

/// Waits for `init op in[0] op in[1] op ...`, and returns it in a type that holds `init` and the items.
template <class In, class Init, class Op>
auto reduce(In in, count_t count, Init init, Op op, context_t& context) {
  return detail::reduce_and_return("reduce", detail::read_from(in), count, init, op, context);
}

/// As `reduce`, over `f(0), f(1), ...`.
template <class F, class Out, class Init, class Op>
void transform_reduce(F f, count_t count, Out out, Init init, Op op, context_t& context) {
  detail::reduce_to("transform_reduce", detail::call_with_index(f), count, detail::unwrap(out), init, op,
                    context);
}

template <class F, class Init, class Op>
auto transform_reduce(F f, count_t count, Init init, Op op, context_t& context) {
  return detail::reduce_and_return("transform_reduce", detail::call_with_index(f), count, init, op, context);
}

/// `out` has one item.
template <buffer In, buffer Out, class Init, class Op>
void reduce(const In& in, Out&& out, Init init, Op op, context_t& context) {
  detail::same_size(1, detail::reachable_size(out, context));
  gantry::reduce(in.data(), detail::reachable_size(in, context), out.data(), init, op, context);
}

template <buffer In, class Init, class Op>
auto reduce(const In& in, Init init, Op op, context_t& context) {
  return gantry::reduce(in.data(), detail::reachable_size(in, context), init, op, context);
}

/// The sum, from `init`.
template <buffer In, class Init>
auto reduce(const In& in, Init init, context_t& context) {
  using item_t = detail::buffer_item_t<In>;
  static_assert(detail::converts_to<Init, item_t> || detail::converts_to<item_t, Init>,
                "gantry: an operator needs an init before it: reduce(x, init, op, context)");
  return gantry::reduce(in, init, cuda::std::plus<>{}, context);
}

/// The sum: of bools and integers in 64 bits, of halves in `float`, and otherwise in the items' own type.
template <buffer In>
auto reduce(const In& in, context_t& context) {
  return gantry::reduce(in, detail::sum_t<detail::buffer_item_t<In>>{}, context);
}

}  // namespace gantry
