#pragma once

#include <string_view>

#include <gantry/context/buffer.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/entry.cuh>
#include <gantry/kernels/detail/core/order_checks.cuh>
#include <gantry/kernels/detail/scan/by_key_kernel.cuh>

namespace gantry {
namespace detail {

template <class Keys, class Values, class Out, class Init, class Op>
void scan_by_key(std::string_view name, Keys keys, Values values, const count_t& count, Out out,
                 const Init& init, Op op, context_t& context) {
  const call_name_t named(name);
  using T = accumulator_t<Init, typename Values::item_t, Out>;
  if constexpr (check_item_type<typename Keys::item_t>() && check_equality<typename Keys::item_t>() &&
                check_item_type<T>()) {
    if constexpr (check_output<Out, T>()) {
      check_apart(check_itemwise(values, count, out), {extent("the keys", pointer_of(keys), count.bound())});
      auto start = start_value<T>(init);
      using job_t = scan_by_key_job_t<T, decltype(start), Keys, Values, Out, decltype(fold_operator(op))>;
      enter({name, count.bound(),
             bytes_of_pass<Keys>(count.bound()) + bytes_of_pass<Values, Out>(count.bound())},
            job_t{{}, keys, values, count, out, start, fold_operator(op)}, context);
    }
  }
}

}  // namespace detail

/// Scans the values of each run of equal keys by themselves. The output may be the values.
template <class Keys, class Values, class Out, class Op>
void inclusive_scan_by_key(Keys keys, Values values, count_t count, Out out, Op op, context_t& context) {
  detail::scan_by_key("inclusive_scan_by_key", detail::read_from(keys), detail::read_from(values), count,
                      detail::unwrap(out), detail::no_init_t{}, op, context);
}

/// Each run starts from `init`.
template <class Keys, class Values, class Out, class Init, class Op>
void exclusive_scan_by_key(Keys keys, Values values, count_t count, Out out, Init init, Op op,
                           context_t& context) {
  detail::scan_by_key("exclusive_scan_by_key", detail::read_from(keys), detail::read_from(values), count,
                      detail::unwrap(out), init, op, context);
}

template <buffer Keys, buffer Values, buffer Out, class Op>
void inclusive_scan_by_key(const Keys& keys, const Values& values, Out&& out, Op op, context_t& context) {
  const detail::call_name_t named("inclusive_scan_by_key");
  gantry::inclusive_scan_by_key(
      keys.data(), values.data(),
      detail::common_size(context, {{"keys", keys}, {"values", values}, {"out", out}}), out.data(), op,
      context);
}

template <buffer Keys, buffer Values, buffer Out, class Init, class Op>
void exclusive_scan_by_key(const Keys& keys, const Values& values, Out&& out, Init init, Op op,
                           context_t& context) {
  const detail::call_name_t named("exclusive_scan_by_key");
  gantry::exclusive_scan_by_key(
      keys.data(), values.data(),
      detail::common_size(context, {{"keys", keys}, {"values", values}, {"out", out}}), out.data(), init, op,
      context);
}

}  // namespace gantry
