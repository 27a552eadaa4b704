#pragma once

#include <cub/device/device_merge.cuh>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include <gantry/context/buffer.hpp>
#include <gantry/kernels/detail/sort/rows.cuh>
#include <gantry/kernels/with_scratch.hpp>

namespace gantry {
namespace detail {

template <class Key, class Value, class Compare>
void merge_on_device(rows_t<Key, Value> a, std::int64_t a_count, rows_t<Key, Value> b, std::int64_t b_count,
                     rows_t<Key, Value> out, Compare compare, context_t& context) {
  if constexpr (is_wide_row<Key, Value>) {  // A stable sort of one after the other gives the same.
    copy_rows(out, a, a_count, context);
    copy_rows({out.keys + a_count, has_values<Value> ? out.values + a_count : nullptr}, b, b_count, context);
    sort_on_device(out, a_count + b_count, out, compare, context);
  } else {
    gantry::with_scratch(
        [&](void* scratch, std::size_t& bytes, cudaStream_t stream) {
          return cub::DeviceMerge::MergePairs(scratch, bytes, a.keys, a.values, a_count, b.keys, b.values,
                                              b_count, out.keys, out.values, compare, stream);
        },
        context);
  }
}

template <class Key, class Value, class Compare>
void merge_rows(rows_t<Key, Value> a, std::int64_t a_count, rows_t<Key, Value> b, std::int64_t b_count,
                rows_t<Key, Value> out, Compare compare, context_t& context) {
  if (!context.is_host()) {
    merge_on_device(a, a_count, b, b_count, out, compare, context);
  } else if constexpr (host_can_call<Compare, Key, Key>) {
    for (std::int64_t i = 0, j = 0; i + j < a_count + b_count;) {
      const bool from_b = i == a_count || (j < b_count && compare(b.keys[j], a.keys[i]));
      out.keys[i + j] = from_b ? b.keys[j] : a.keys[i];
      if constexpr (has_values<Value>) out.values[i + j] = from_b ? b.values[j] : a.values[i];
      ++(from_b ? j : i);
    }
  }
}

template <class AKeys, class AValues, class BKeys, class BValues, class KeysOut, class ValuesOut,
          class Compare>
void merge_tables(std::string_view name, AKeys a_keys, AValues a_values, std::int64_t a_count, BKeys b_keys,
                  BValues b_values, std::int64_t b_count, KeysOut keys_out, ValuesOut values_out,
                  Compare compare, context_t& context) {
  using key_t = item_of_t<AKeys>;
  using value_t = item_of_t<AValues>;
  static_assert(std::is_same_v<key_t, item_of_t<BKeys>> && std::is_same_v<value_t, item_of_t<BValues>>,
                "gantry: both inputs of a merge must have the same types");
  if (count_t(a_count).bound() > INT64_MAX - count_t(b_count).bound()) {
    refuse("the count is beyond any memory");
  }
  const std::int64_t count = a_count + b_count;
  const extent_t keys_written = extent("the output of keys", keys_out, count);
  const extent_t values_written = values_extent("the output of values", values_out, count);
  check_apart(keys_written, {values_written});
  for (const extent_t& written : {keys_written, values_written}) {
    check_apart(written, {extent("the first input of keys", a_keys, a_count),
                          extent("the second input of keys", b_keys, b_count),
                          values_extent("the first input of values", a_values, a_count),
                          values_extent("the second input of values", b_values, b_count)});
  }

  const auto merge = [&] {
    if (count == 0) return;
    const table_t<AKeys, AValues> a(a_keys, a_values, a_count, context);
    const table_t<BKeys, BValues> b(b_keys, b_values, b_count, context);
    const table_t<KeysOut, ValuesOut, key_t, value_t> out(keys_out, values_out, count, context);
    merge_rows(a.load(), a_count, b.load(), b_count, out.rows(), moved_ordering<key_t>(compare), context);
    out.store();
  };
  enter({name, count, bytes_at<AKeys, AValues, KeysOut, ValuesOut>(count)},
        composite<host_can_order<key_t, Compare>>(merge), context);
}

}  // namespace detail

/// Merges two inputs that are sorted by `compare`, and moves each key's value with it. Among equal keys,
/// those of `a` come first. No output may overlap an input.
template <class AKeys, class AValues, class BKeys, class BValues, class KeysOut, class ValuesOut,
          class Compare>
void merge_pairs(AKeys a_keys, AValues a_values, std::int64_t a_count, BKeys b_keys, BValues b_values,
                 std::int64_t b_count, KeysOut keys_out, ValuesOut values_out, Compare compare,
                 context_t& context) {
  using detail::unwrap;
  detail::merge_tables("merge_pairs", unwrap(a_keys), unwrap(a_values), a_count, unwrap(b_keys),
                       unwrap(b_values), b_count, unwrap(keys_out), unwrap(values_out), compare, context);
}

template <class A, class B, class Out, class Compare>
void merge(A a, std::int64_t a_count, B b, std::int64_t b_count, Out out, Compare compare,
           context_t& context) {
  using detail::no_values;
  using detail::unwrap;
  detail::merge_tables("merge", unwrap(a), no_values, a_count, unwrap(b), no_values, b_count, unwrap(out),
                       no_values, compare, context);
}

/// The outputs are as large as both inputs together.
template <buffer AKeys, buffer AValues, buffer BKeys, buffer BValues, buffer KeysOut, buffer ValuesOut,
          class Compare>
void merge_pairs(const AKeys& a_keys, const AValues& a_values, const BKeys& b_keys, const BValues& b_values,
                 KeysOut&& keys_out, ValuesOut&& values_out, Compare compare, context_t& context) {
  const std::int64_t a_count = detail::common_size(context, a_keys, a_values);
  const std::int64_t b_count = detail::common_size(context, b_keys, b_values);
  detail::same_size(a_count + b_count, detail::common_size(context, keys_out, values_out));
  gantry::merge_pairs(a_keys.data(), a_values.data(), a_count, b_keys.data(), b_values.data(), b_count,
                      keys_out.data(), values_out.data(), compare, context);
}

template <buffer A, buffer B, buffer Out, class Compare>
void merge(const A& a, const B& b, Out&& out, Compare compare, context_t& context) {
  const std::int64_t a_count = detail::reachable_size(a, context);
  const std::int64_t b_count = detail::reachable_size(b, context);
  detail::same_size(a_count + b_count, detail::reachable_size(out, context));
  gantry::merge(a.data(), a_count, b.data(), b_count, out.data(), compare, context);
}

}  // namespace gantry
