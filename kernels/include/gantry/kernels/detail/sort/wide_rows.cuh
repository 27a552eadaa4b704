#pragma once

// Wide rows would leave room for few in a tile. They are sorted by their numbers, and then moved once.

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <gantry/kernels/detail/sort/sample_sort.cuh>

namespace gantry::detail {

template <class Key>
inline constexpr bool is_wide_key = sizeof(Key) > 64;
template <class Key, class Value>
inline constexpr bool is_wide_row = is_wide_key<Key> || sizeof(Value) > 32;

template <class Key, class Compare>
struct by_number_t {
  const Key* keys;
  Compare compare;

  GANTRY_DEVICE bool operator()(std::uint64_t a, std::uint64_t b) { return compare(keys[a], keys[b]); }
};

struct write_number_t {
  std::uint64_t* numbers;

  GANTRY_DEVICE void operator()(std::int64_t i) const { numbers[i] = i; }
};

/// `to[i] = from[numbers[i]]`, or with no numbers a copy. Neighbouring threads move neighbouring words.
template <class T>
struct gather_job_t {
  static constexpr int words = std::extent_v<decltype(bytes_for_t<T>::words)>;
  static constexpr int most_threads = 256;
  static constexpr int fewest_blocks = 0;
  static constexpr int run_words = 4;  ///< That a thread has under way together.

  const bytes_for_t<T>* from;
  const std::uint64_t* numbers;
  bytes_for_t<T>* to;
  count_t count;

  GANTRY_DEVICE void run() const {
    const std::int64_t end = count.read() * words;
    const std::int64_t tile_words = std::int64_t{run_words} * blockDim.x;
    for (std::int64_t first = blockIdx.x * tile_words + threadIdx.x; first < end;
         first += gridDim.x * tile_words) {
      word_of_t<alignof(T)> moved[run_words];
#pragma unroll
      for (int i = 0; i < run_words; ++i) {
        const std::int64_t word = min(first + i * static_cast<std::int64_t>(blockDim.x), end - 1);
        moved[i] = from[numbers != nullptr ? numbers[word / words] : word / words].words[word % words];
      }
#pragma unroll
      for (int i = 0; i < run_words; ++i) {
        const std::int64_t word = first + i * static_cast<std::int64_t>(blockDim.x);
        if (word < end) to[word / words].words[word % words] = moved[i];
      }
    }
  }
};

/// `to` may be `from`, and then `spare` has room for the column.
template <class T>
void gather(const T* from, const std::uint64_t* numbers, T* to, const count_t& count, std::byte* spare,
            context_t& context) {
  using job_t = gather_job_t<T>;
  const kernel_t kernel = kernel_for<job_t>(context);
  shape_t shape{.threads = fit_threads(kernel, job_t::most_threads), .run = job_t::run_words};
  shape.cover(kernel, count.bound() * job_t::words);
  shape.fit_to(kernel, count);
  const auto move = [&](const void* source, const std::uint64_t* order, void* target) {
    job_t job{static_cast<const bytes_for_t<T>*>(source), order, static_cast<bytes_for_t<T>*>(target), count};
    launch_job(kernel, shape, job, context.stream(), true);
  };
  if (from == to) move(from, nullptr, spare);
  move(from == to ? static_cast<const void*>(spare) : from, numbers, to);
}

template <class Key, class Value, class Compare>
void sort_wide_rows(rows_t<Key, Value> in, const count_t& count, rows_t<Key, Value> out, Compare compare,
                    context_t& context, const row_ranges_t* ranges = nullptr) {
  const std::size_t spare_bytes =
      count.bound() * std::max(is_wide_key<Key> && in.keys == out.keys ? sizeof(Key) : 0,
                               has_values<Value> && in.values == out.values ? sizeof(Value) : 0);
  const mem_t<std::uint64_t> numbers(count.bound(), context);
  gantry::transform(write_number_t{numbers.data()}, count, context);
  const auto move_values = [&](std::byte* spare) {
    if constexpr (has_values<Value>)
      detail::gather(in.values, numbers.data(), out.values, count, spare, context);
  };
  if constexpr (is_wide_key<Key>) {
    sample_sort_t<std::uint64_t, no_value_t, by_number_t<Key, Compare>> sorter(count, ranges, context,
                                                                               spare_bytes);
    sorter.run({numbers.data(), no_values}, {numbers.data(), no_values}, {in.keys, compare});
    detail::gather(in.keys, numbers.data(), out.keys, count, sorter.scratch(), context);
    move_values(sorter.scratch());
  } else {
    sample_sort_t<Key, std::uint64_t, Compare> sorter(count, ranges, context, spare_bytes);
    sorter.run({in.keys, numbers.data()}, {out.keys, numbers.data()}, compare);
    move_values(sorter.scratch());
  }
}

}  // namespace gantry::detail
