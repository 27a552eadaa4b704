#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include <gantry/context/buffer.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/entry.cuh>
#include <gantry/kernels/detail/core/order_checks.cuh>
#include <gantry/kernels/detail/merge/kernel.cuh>

namespace gantry {
namespace detail {

/// The memory of a column's two inputs and its output.
struct merged_extents_t {
  extent_t a{""};
  extent_t b{""};
  extent_t out{""};
};

template <class Keys, class Values, class Compare>
void merge_columns(std::string_view name, Keys keys, Values values, const count_t& a_count,
                   const count_t& b_count, Compare compare, context_t& context) {
  const call_name_t named(name);
  if (a_count.bound() > INT64_MAX - b_count.bound()) refuse("the count is beyond any memory");
  const std::int64_t count = a_count.bound() + b_count.bound();
  const merged_extents_t of_keys{extent("the first input of keys", keys.a.items, a_count.bound()),
                                 extent("the second input of keys", keys.b.items, b_count.bound()),
                                 extent("the output of keys", keys.out, count)};
  merged_extents_t of_values;
  if constexpr (!std::is_same_v<Values, no_column_t>) {
    of_values = {extent("the first input of values", values.a.items, a_count.bound()),
                 extent("the second input of values", values.b.items, b_count.bound()),
                 extent("the output of values", values.out, count)};
  }
  check_apart(of_keys.out, {of_values.out});
  for (const extent_t& written : {of_keys.out, of_values.out})
    check_apart(written, {of_keys.a, of_keys.b, of_values.a, of_values.b, extent(a_count), extent(b_count)});

  auto order = ordering<typename Keys::item_t>(compare);
  enter({name, count, Keys::bytes(count) + Values::bytes(count)},
        merge_columns_job_t<Keys, Values, decltype(order)>{keys, values, a_count, b_count, order}, context);
}

template <class A, class B, class Out>
auto merged_column(const A& a, const B& b, const Out& out) {
  return merged_column_t<decltype(read_from(a)), decltype(read_from(b)), decltype(unwrap(out))>{
      read_from(a), read_from(b), unwrap(out)};
}

template <class A, class B, class Out>
constexpr bool check_merge() {
  constexpr bool alike = std::is_same_v<item_of_t<A>, item_of_t<B>>;
  static_assert(alike, "gantry: both inputs of a merge must have the same types");
  return alike && check_copy<decltype(unwrap(std::declval<Out>())), item_of_t<A>>();
}

}  // namespace detail

/// Merges two inputs that are sorted by `compare`, and moves each key's value with it. Among equal keys,
/// those of `a` come first. No output may overlap an input.
template <class AKeys, class AValues, class BKeys, class BValues, class KeysOut, class ValuesOut,
          class Compare>
void merge_pairs(AKeys a_keys, AValues a_values, count_t a_count, BKeys b_keys, BValues b_values,
                 count_t b_count, KeysOut keys_out, ValuesOut values_out, Compare compare,
                 context_t& context) {
  if constexpr (detail::check_merge<AKeys, BKeys, KeysOut>() &&
                detail::check_merge<AValues, BValues, ValuesOut>() &&
                detail::check_order<Compare, detail::item_of_t<AKeys>>()) {
    detail::merge_columns("merge_pairs", detail::merged_column(a_keys, b_keys, keys_out),
                          detail::merged_column(a_values, b_values, values_out), a_count, b_count, compare,
                          context);
  }
}

template <class A, class B, class Out, class Compare>
void merge(A a, count_t a_count, B b, count_t b_count, Out out, Compare compare, context_t& context) {
  if constexpr (detail::check_merge<A, B, Out>() && detail::check_order<Compare, detail::item_of_t<A>>()) {
    detail::merge_columns("merge", detail::merged_column(a, b, out), detail::no_column_t{}, a_count, b_count,
                          compare, context);
  }
}

/// The outputs are as large as both inputs together.
template <buffer AKeys, buffer AValues, buffer BKeys, buffer BValues, buffer KeysOut, buffer ValuesOut,
          class Compare>
void merge_pairs(const AKeys& a_keys, const AValues& a_values, const BKeys& b_keys, const BValues& b_values,
                 KeysOut&& keys_out, ValuesOut&& values_out, Compare compare, context_t& context) {
  const detail::call_name_t named("merge_pairs");
  const std::int64_t a_count = detail::common_size(context, {{"a_keys", a_keys}, {"a_values", a_values}});
  const std::int64_t b_count = detail::common_size(context, {{"b_keys", b_keys}, {"b_values", b_values}});
  detail::check_size({"keys_out", keys_out}, "a_keys and b_keys together have", a_count + b_count, context);
  detail::common_size(context, {{"keys_out", keys_out}, {"values_out", values_out}});
  gantry::merge_pairs(a_keys.data(), a_values.data(), a_count, b_keys.data(), b_values.data(), b_count,
                      keys_out.data(), values_out.data(), compare, context);
}

template <buffer A, buffer B, buffer Out, class Compare>
void merge(const A& a, const B& b, Out&& out, Compare compare, context_t& context) {
  const detail::call_name_t named("merge");
  const std::int64_t a_count = detail::reachable_size(a, context);
  const std::int64_t b_count = detail::reachable_size(b, context);
  detail::check_size({"out", out}, "a and b together have", a_count + b_count, context);
  gantry::merge(a.data(), a_count, b.data(), b_count, out.data(), compare, context);
}

}  // namespace gantry
