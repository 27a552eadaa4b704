#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include <gantry/context/buffer.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/entry.cuh>
#include <gantry/kernels/detail/reduce/kernel.cuh>
#include <gantry/kernels/detail/reduce/wide_kernel.cuh>
#include <gantry/kernels/detail/scan/step.cuh>

namespace gantry {
namespace detail {

/// Leaves the result in `*out`. `returned` is `out` if that is on the host, and otherwise null.
template <class Input, class Out, class Init, class Op>
void reduce_to(std::string_view name, Input input, const count_t& count, Out out, const Init& init, Op op,
               context_t& context, void* returned = nullptr) {
  const call_name_t named(name);
  using T = accumulator_t<Init, typename Input::item_t, Out>;
  if constexpr (check_item_type<T>()) {
    if constexpr (check_output<Out, T>()) {
      check_apart(result_extent("the output", out, returned, context), {extent(input, count), extent(count)});
      using op_t = decltype(fold_operator(op));
      using job_t = std::conditional_t<folds_wide<T, Input, op_t>, wide_reduce_job_t<T, Input, Out, op_t>,
                                       reduce_job_t<T, Input, Out, op_t>>;
      enter({name, count.bound(), bytes_of_pass<Input>(count.bound())},
            job_t{{{}, input, count, out, start_of<T>(start_value<T>(init)), fold_operator(op), returned}},
            context);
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

/// Whether a count is 0. Waits, if it is on the device.
inline bool is_zero(const count_t& count, context_t& context) {
  if (count.place() == nullptr) return count.bound() == 0;
  alignas(std::int64_t) char copy[sizeof(std::int64_t)];
  download_bytes(copy, count.place(), count.place_bytes(), context);
  return count.moved_to(copy).read() == 0;
}

template <class Input, class Op>
auto reduce_if_any(std::string_view name, Input input, const count_t& count, Op op, context_t& context) {
  using T = accumulator_t<no_init_t, typename Input::item_t>;
  if constexpr (check_item_type<T>()) {
    raw_t<T> result;
    reduce_to(name, input, count, &result.value, no_init_t{}, op, context, &result);
    return is_zero(count, context) ? std::nullopt : std::optional<T>(result.value);
  }
}

/// Whether an argument where `init` may stand is something else, as it has nothing to do with the items.
template <class Argument, class Item>
concept no_init_for = !converts_to<Argument, Item> && !converts_to<Item, Argument>;

/// Whether it is then an output. A lambda's `Item` is void where the host cannot see it.
template <class Argument, class Item>
concept output_in_place_of_init = no_init_for<Argument, Item> && requires(Argument out) {
  *out;
  out[0];
};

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

/// With no `init`: leaves `in[0] op in[1] op ...` in `*out`, which stays as it was if there are no items.
template <class In, class Out, class Op>
  requires detail::output_in_place_of_init<Out, detail::item_of_t<In>>
void reduce(In in, count_t count, Out out, Op op, context_t& context) {
  gantry::reduce(in, count, out, detail::no_init_t{}, op, context);
}

/// Waits, and returns that in a `std::optional`, which is empty if there are no items.
template <class In, class Op>
  requires(!buffer<In>)
auto reduce(In in, count_t count, Op op, context_t& context) {
  return detail::reduce_if_any("reduce", detail::read_from(in), count, op, context);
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

template <class F, class Out, class Op>
  requires detail::output_in_place_of_init<Out, detail::visible_result_t<F, std::int64_t>>
void transform_reduce(F f, count_t count, Out out, Op op, context_t& context) {
  gantry::transform_reduce(f, count, out, detail::no_init_t{}, op, context);
}

template <class F, class Op>
auto transform_reduce(F f, count_t count, Op op, context_t& context) {
  return detail::reduce_if_any("transform_reduce", detail::call_with_index(f), count, op, context);
}

/// `out` has one item.
template <buffer In, buffer Out, class Init, class Op>
void reduce(const In& in, Out&& out, Init init, Op op, context_t& context) {
  const detail::call_name_t named("reduce");
  gantry::reduce(in.data(), detail::reachable_size(in, context), detail::only_item("out", out, context), init,
                 op, context);
}

template <buffer In, buffer Out, class Op>
  requires detail::no_init_for<Out, detail::buffer_item_t<In>>
void reduce(const In& in, Out&& out, Op op, context_t& context) {
  gantry::reduce(in, out, detail::no_init_t{}, op, context);
}

template <buffer In, class Init, class Op>
  requires(!(buffer<Init> && detail::no_init_for<Init, detail::buffer_item_t<In>>))
auto reduce(const In& in, Init init, Op op, context_t& context) {
  const detail::call_name_t named("reduce");
  return gantry::reduce(in.data(), detail::reachable_size(in, context), init, op, context);
}

/// The sum from an `init`, or the fold with an operator and no `init`.
template <buffer In, class InitOrOp>
auto reduce(const In& in, InitOrOp argument, context_t& context) {
  const detail::call_name_t named("reduce");
  if constexpr (detail::no_init_for<InitOrOp, detail::buffer_item_t<In>>) {
    return gantry::reduce(in.data(), detail::reachable_size(in, context), argument, context);
  } else {
    return gantry::reduce(in, argument, cuda::std::plus<>{}, context);
  }
}

/// The sum: of bools and integers in 64 bits, of halves in `float`, and otherwise in the items' own type.
template <buffer In>
auto reduce(const In& in, context_t& context) {
  return gantry::reduce(in, detail::sum_t<detail::buffer_item_t<In>>{}, context);
}

}  // namespace gantry
