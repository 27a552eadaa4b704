#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <gantry/kernels/detail/core/entry.cuh>
#include <gantry/kernels/detail/host/merge_sort.cuh>
#include <gantry/kernels/detail/sort/columns.cuh>
#include <gantry/kernels/detail/sort/counting_sort.cuh>
#include <gantry/kernels/detail/sort/radix_sort.cuh>
#include <gantry/kernels/detail/sort/sample_sort.cuh>
#include <gantry/kernels/detail/sort/wide_rows.cuh>

namespace gantry::detail {

template <class Key, class Value, class Compare>
void sort_on_host(rows_t<Key, Value> in, std::int64_t count, rows_t<Key, Value> out, Compare compare) {
  if constexpr (has_values<Value>) {
    std::vector<std::pair<Key, Value>> rows(count);
    for (std::int64_t i = 0; i < count; ++i) rows[i] = {in.keys[i], in.values[i]};
    host::merge_sort(rows.data(), count,
                     [&](const auto& a, const auto& b) { return compare(a.first, b.first); });
    for (std::int64_t i = 0; i < count; ++i) std::tie(out.keys[i], out.values[i]) = rows[i];
  } else {
    if (in.keys != out.keys) std::copy_n(in.keys, count, out.keys);
    host::merge_sort(out.keys, count, compare);
  }
}

template <class Key, class Value, class Compare>
void sort_on_device(rows_t<Key, Value> in, const count_t& count, rows_t<Key, Value> out, Compare compare,
                    context_t& context) {
  // One radix pass is quicker for bytes.
  if constexpr (is_radix_order<Compare> && sizeof(Key) > 1 && !is_wide_row<Key, Value>) {
    place_by_counting_job_t<Key, Value, Compare> job{in, out, {compare}, count, overwrites(out, in)};
    if (job.launch(context)) return;
  }
  if constexpr (is_wide_row<Key, Value>) {
    sort_wide_rows(in, count, out, compare, context);
  } else if constexpr (is_radix_order<Compare> && sizeof(Key) <= 2) {
    radix_sort<Compare>(in, count, out, context);
  } else {
    sample_sort_t<Key, Value, Compare>(count, nullptr, context).run(in, out, compare);
  }
}

/// A stable sort. Each column of `out` is that of `in`, or apart from it. The entry has refused a comparator
/// that the context cannot run.
template <class Key, class Value, class Compare>
void sort_rows(rows_t<Key, Value> in, const count_t& count, rows_t<Key, Value> out, Compare compare,
               context_t& context) {
  if (!context.is_host()) {
    sort_on_device(in, count, out, compare, context);
  } else if constexpr (host_can_call<Compare, Key, Key>) {
    sort_on_host(in, count.read(), out, compare);
  }
}

/// Checks the arguments of a sort, and calls `work(in, out, order)` with them as rows. `also_read` is any
/// other input.
template <class Keys, class Values, class KeysOut, class ValuesOut, class Compare, class Work>
void with_rows_to_sort(std::string_view name, Keys keys, Values values, count_t items, KeysOut keys_out,
                       ValuesOut values_out, Compare compare, const extent_t& also_read, context_t& context,
                       Work work) {
  const std::int64_t count = items.bound();
  const extent_t keys_read = extent("the input of keys", keys, count);
  const extent_t values_read = values_extent("the input of values", values, count);
  const extent_t keys_written = extent("the output of keys", keys_out, count);
  const extent_t values_written = values_extent("the output of values", values_out, count);
  check_apart_or_in_place(keys_written, keys_read);
  check_apart_or_in_place(values_written, values_read);
  check_apart(keys_written, {values_read, values_written, also_read, extent(items)});
  check_apart(values_written, {keys_read, also_read, extent(items)});

  using key_t = item_of_t<Keys>;
  const auto sort = [&] {
    if (count == 0) return;
    const table_t<Keys, Values> in(keys, values, items, context);
    const table_t<KeysOut, ValuesOut, key_t, item_of_t<Values>> out(keys_out, values_out, items, context);
    work(in.load(), out.rows(), moved_ordering<key_t>(compare));
    out.store();
  };
  enter({name, count, bytes_at<Keys, Values, KeysOut, ValuesOut>(count)},
        composite<host_can_order<key_t, Compare>>(sort), context);
}

}  // namespace gantry::detail
