#pragma once

#include <gantry/context/abstract_context.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/host.cuh>
#include <gantry/kernels/detail/reduce_kernel.cuh>

namespace gantry {
namespace detail {

/// Leaves the result in `*out`, which is on the host if `returned` is set.
template <class Source, class Out, class Init, class Op>
void reduce_to(Source source, const count_t& count, Out out, const Init& init, Op op, bool returned,
               context_t& context) {
  using T = accumulator_t<Init, typename Source::item_t, Out>;
  if constexpr (check_accumulator<T>() && check_output<Out, T>()) {
    const extent_t result = extent("the output", out, 1);
    check_apart(result, {extent("the input", pointer_of(source), count.bound()), extent(count)});
    if (!context.is_host()) {
      reduce_on_device(reduce_job_t<T, Source, Out, Op>{source, count, out, static_cast<T>(init), op},
                       returned ? const_cast<void*>(result.start) : nullptr, context);
    } else if constexpr (host_can_fold<Source, T, Op>() && host_can_write<Out, T>) {
      detail::write(out, 0, host::reduce(source, count.read(), static_cast<T>(init), op));
    } else {
      refuse_on_host("reduce");
    }
  }
}

template <class Source, class Init, class Op>
auto reduce_and_return(Source source, const count_t& count, const Init& init, Op op, context_t& context) {
  raw_t<accumulator_t<Init, typename Source::item_t>> result;
  reduce_to(source, count, &result.value, init, op, true, context);
  return result.value;
}

}  // namespace detail

/// Leaves `init op in[0] op in[1] op ...` in `*out`, without waiting.
template <class In, class Out, class Init, class Op>
void reduce(In in, count_t count, Out out, Init init, Op op, context_t& context) {
  detail::reduce_to(detail::read_from(in), count, detail::unwrap(out), init, detail::portable(op), false,
                    context);
}

/// Waits for `init op in[0] op in[1] op ...`, and returns it in the common type of `init` and the items.
template <class In, class Init, class Op>
auto reduce(In in, count_t count, Init init, Op op, context_t& context) {
  return detail::reduce_and_return(detail::read_from(in), count, init, detail::portable(op), context);
}

/// As `reduce`, over `f(0), f(1), ...`.
template <class F, class Out, class Init, class Op>
void transform_reduce(F f, count_t count, Out out, Init init, Op op, context_t& context) {
  detail::reduce_to(detail::call_with_index(f), count, detail::unwrap(out), init, detail::portable(op), false,
                    context);
}

template <class F, class Init, class Op>
auto transform_reduce(F f, count_t count, Init init, Op op, context_t& context) {
  return detail::reduce_and_return(detail::call_with_index(f), count, init, detail::portable(op), context);
}

}  // namespace gantry
