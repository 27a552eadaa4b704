#pragma once

#include <cub/device/device_radix_sort.cuh>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <gantry/kernels/detail/core/entry.cuh>
#include <gantry/kernels/detail/sort/columns.cuh>
#include <gantry/kernels/detail/sort/merge_kernel.cuh>
#include <gantry/kernels/detail/sort/wide_rows.cuh>
#include <gantry/kernels/with_scratch.hpp>

namespace gantry::detail {

template <class Key, class Value>
bool shares_a_column(rows_t<Key, Value> in, rows_t<Key, Value> out) {
  return in.keys == out.keys || (has_values<Value> && in.values == out.values);
}

/// `arrays` are two inputs and two outputs, or two double buffers. CUB is tuned for 32-bit counts, so it gets
/// one where that fits.
template <class Order, class Key, class... Arrays>
void call_radix_sort(std::int64_t count, context_t& context, Arrays&... arrays) {
  constexpr int bits = 8 * sizeof(Key);
  const auto call = [&](void* scratch, std::size_t& bytes, auto n, cudaStream_t stream) {
    if constexpr (Order::descends) {
      return cub::DeviceRadixSort::SortPairsDescending(scratch, bytes, arrays..., n, 0, bits, stream);
    } else {
      return cub::DeviceRadixSort::SortPairs(scratch, bytes, arrays..., n, 0, bits, stream);
    }
  };
  gantry::with_scratch(
      [&](void* scratch, std::size_t& bytes, cudaStream_t stream) {
        return count <= INT32_MAX ? call(scratch, bytes, static_cast<int>(count), stream)
                                  : call(scratch, bytes, count, stream);
      },
      context);
}

template <class Order, class Key, class Value>
void radix_sort(rows_t<Key, Value> in, std::int64_t count, rows_t<Key, Value> out, context_t& context) {
  if (!shares_a_column(in, out)) {
    call_radix_sort<Order, Key>(count, context, in.keys, out.keys, in.values, out.values);
    return;
  }
  const spare_rows_t<Key, Value> spare(count, context);
  copy_rows(out, in, count, context);
  cub::DoubleBuffer<Key> keys(out.keys, spare.rows().keys);
  cub::DoubleBuffer<Value> values(out.values, spare.rows().values);
  call_radix_sort<Order, Key>(count, context, keys, values);
  copy_rows(out, {keys.Current(), values.Current()}, count, context);
}

template <class Key, class Value, class Compare>
void sort_on_host(rows_t<Key, Value> in, std::int64_t count, rows_t<Key, Value> out, Compare compare) {
  if constexpr (has_values<Value>) {
    std::vector<std::pair<Key, Value>> rows(count);
    for (std::int64_t i = 0; i < count; ++i) rows[i] = {in.keys[i], in.values[i]};
    std::stable_sort(rows.begin(), rows.end(),
                     [&](const auto& a, const auto& b) { return compare(a.first, b.first); });
    for (std::int64_t i = 0; i < count; ++i) std::tie(out.keys[i], out.values[i]) = rows[i];
  } else {
    if (in.keys != out.keys) std::copy_n(in.keys, count, out.keys);
    std::stable_sort(out.keys, out.keys + count, compare);
  }
}

template <class Key, class Value, class Compare>
void sort_on_device(rows_t<Key, Value> in, std::int64_t count, rows_t<Key, Value> out, Compare compare,
                    context_t& context) {
  if constexpr (is_wide_row<Key, Value>) {
    const mem_t<std::uint64_t> numbers(count, context);
    gantry::transform(write_number_t{numbers.data()}, count, context);
    if constexpr (is_wide_key<Key>) {
      const rows_t rows{numbers.data(), no_values};
      sort_on_device(rows, count, rows, by_number_t<Key, Compare>{in.keys, compare}, context);
      detail::gather(in.keys, numbers, out.keys, context);
    } else {
      sort_on_device(rows_t{in.keys, numbers.data()}, count, rows_t{out.keys, numbers.data()}, compare,
                     context);
    }
    if constexpr (has_values<Value>) detail::gather(in.values, numbers, out.values, context);
  } else if constexpr (is_radix_order<Compare>) {
    radix_sort<Compare>(in, count, out, context);
  } else {
    merge_sort(in, count, out, compare, context);
  }
}

/// A stable sort. Each column of `out` is that of `in`, or apart from it. The entry has refused a comparator
/// that the context cannot run.
template <class Key, class Value, class Compare>
void sort_rows(rows_t<Key, Value> in, std::int64_t count, rows_t<Key, Value> out, Compare compare,
               context_t& context) {
  if (!context.is_host()) {
    sort_on_device(in, count, out, compare, context);
  } else if constexpr (host_can_call<Compare, Key, Key>) {
    sort_on_host(in, count, out, compare);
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
  check_apart(keys_written, {values_read, values_written, also_read});
  check_apart(values_written, {keys_read, also_read});

  using key_t = item_of_t<Keys>;
  const auto sort = [&] {
    if (count == 0) return;
    const table_t<Keys, Values> in(keys, values, count, context);
    const table_t<KeysOut, ValuesOut, key_t, item_of_t<Values>> out(keys_out, values_out, count, context);
    work(in.load(), out.rows(), moved_ordering<key_t>(compare));
    out.store();
  };
  enter({name, count, bytes_at<Keys, Values, KeysOut, ValuesOut>(count)},
        composite<host_can_order<key_t, Compare>>(sort), context);
}

}  // namespace gantry::detail
