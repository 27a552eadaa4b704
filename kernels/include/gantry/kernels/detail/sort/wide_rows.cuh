#pragma once

// CUB holds a tile's rows in registers, which is slow to run and very slow to compile for wide ones. Those
// are sorted by their numbers, and then moved once.

#include <cstdint>

#include <gantry/kernels/detail/sort/columns.cuh>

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

/// One call for each word, so that neighbouring threads move neighbouring words.
template <class T>
struct gather_word_t {
  static constexpr int words = sizeof(T) / sizeof(word_of_t<alignof(T)>);
  const bytes_for_t<T>* from;
  const std::uint64_t* numbers;
  bytes_for_t<T>* to;

  GANTRY_DEVICE void operator()(std::int64_t i) const {
    to[i / words].words[i % words] = from[numbers[i / words]].words[i % words];
  }
};

/// `to[i] = from[numbers[i]]`, where `to` may be `from`.
template <class T>
void gather(const T* from, const mem_t<std::uint64_t>& numbers, T* to, context_t& context) {
  const std::int64_t count = std::ssize(numbers);
  const mem_t<T> spare(from == to ? count : 0, context);
  if (from == to) {
    gantry::copy(spare.data(), from, count, context);
    from = spare.data();
  }
  using bytes_t = bytes_for_t<T>;
  gantry::transform(gather_word_t<T>{reinterpret_cast<const bytes_t*>(from), numbers.data(),
                                     reinterpret_cast<bytes_t*>(to)},
                    count * gather_word_t<T>::words, context);
}

}  // namespace gantry::detail
