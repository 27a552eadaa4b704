#pragma once

// All sorts are stable. Numbers under `less` or `greater` are the quickest.

#include <cstdint>
#include <string_view>

#include <gantry/context/buffer.hpp>
#include <gantry/kernels/detail/core/order_checks.cuh>
#include <gantry/kernels/detail/sort/rows.cuh>

namespace gantry {
namespace detail {

template <class Keys, class Values, class KeysOut, class ValuesOut, class Compare>
void sort_table(std::string_view name, Keys keys, Values values, count_t count, KeysOut keys_out,
                ValuesOut values_out, const Compare& compare, context_t& context) {
  const call_name_t named(name);
  if constexpr (check_sort<Keys, Values, decltype(unwrap(keys_out)), decltype(unwrap(values_out)),
                           Compare>()) {
    with_rows_to_sort(name, unwrap(keys), unwrap(values), count, unwrap(keys_out), unwrap(values_out),
                      compare, {}, context,
                      [&](auto in, auto out, auto order) { sort_rows(in, count, out, order, context); });
  }
}

}  // namespace detail

/// Sorts keys, and moves each one's value with it. Either output may be its input.
template <class Keys, class Values, class KeysOut, class ValuesOut, class Compare>
void sort_pairs(Keys keys, Values values, count_t count, KeysOut keys_out, ValuesOut values_out,
                Compare compare, context_t& context) {
  detail::sort_table("sort_pairs", keys, values, count, keys_out, values_out, compare, context);
}

/// The output may be the input.
template <class In, class Out, class Compare>
void sort(In in, count_t count, Out out, const Compare& compare, context_t& context) {
  detail::sort_table("sort", in, detail::no_values, count, out, detail::no_values, compare, context);
}

/// Sorts a whole buffer in place.
template <buffer Keys, class Compare>
void sort(Keys&& keys, const Compare& compare, context_t& context) {
  const detail::call_name_t named("sort");
  gantry::sort(keys.data(), detail::reachable_size(keys, context), keys.data(), compare, context);
}

template <buffer Keys>
void sort(Keys&& keys, context_t& context) {
  gantry::sort(keys, cuda::std::less<>{}, context);
}

template <buffer Keys, buffer Values, class Compare>
void sort_pairs(Keys&& keys, Values&& values, Compare compare, context_t& context) {
  const detail::call_name_t named("sort_pairs");
  gantry::sort_pairs(keys.data(), values.data(),
                     detail::common_size(context, {{"keys", keys}, {"values", values}}), keys.data(),
                     values.data(), compare, context);
}

template <buffer Keys, buffer Values>
void sort_pairs(Keys&& keys, Values&& values, context_t& context) {
  gantry::sort_pairs(keys, values, cuda::std::less<>{}, context);
}

}  // namespace gantry
