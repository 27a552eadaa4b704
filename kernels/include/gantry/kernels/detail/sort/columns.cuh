#pragma once

// Keys and values as plain arrays. An iterator, or a pointer to another type, goes through a buffer, so a
// sort's kernels are compiled once for each key, comparator and size of value.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <gantry/context/mem.hpp>
#include <gantry/kernels/detail/core/checks.cuh>
#include <gantry/kernels/detail/core/order.cuh>
#include <gantry/kernels/transform.cuh>

namespace gantry::detail {

/// The values of a call that has only keys. Its pointers are null.
struct no_value_t {};
inline constexpr no_value_t* no_values = nullptr;
template <class Value>
inline constexpr bool has_values = !std::is_same_v<Value, no_value_t>;

template <class Key, class Value>
inline constexpr int row_bytes = sizeof(Key) + (has_values<Value> ? sizeof(Value) : 0);

/// A sort constructs and assigns what it moves. A key that cannot bear that, and every value, moves as bytes.
template <class T>
using moved_value_t = std::conditional_t<
    !has_values<T>, T,
    std::conditional_t<sizeof(T) == alignof(T) && sizeof(T) <= 8, word_of_t<sizeof(T)>, bytes_for_t<T>>>;
template <class T>
using moved_key_t =
    std::conditional_t<std::is_trivially_default_constructible_v<T> && std::is_copy_assignable_v<T>, T,
                       bytes_for_t<T>>;

template <class Key, class Compare>
struct compare_bytes_t {
  static constexpr bool runs_on_host = host_can_call<Compare, Key, Key>;
  Compare compare;

  template <class Bytes>
  GANTRY_HOST_DEVICE bool operator()(const Bytes& a, const Bytes& b) {
    return compare(recast<Key>(a), recast<Key>(b));
  }
};

/// `ordering`, for keys as they are moved.
template <class Key, class Compare>
auto moved_ordering(const Compare& compare) {
  if constexpr (std::is_same_v<moved_key_t<Key>, Key>) {
    return ordering<Key>(compare);
  } else {
    return compare_bytes_t<Key, decltype(portable(compare))>{portable(compare)};
  }
}

template <class Key, class Compare>
inline constexpr bool host_can_order =
    host_can_call<decltype(moved_ordering<Key>(std::declval<Compare>())), moved_key_t<Key>, moved_key_t<Key>>;

template <class Key, class Value>
struct rows_t {
  Key* keys;
  Value* values;

  template <class Index>
  GANTRY_HOST_DEVICE rows_t after(Index rows) const {
    return {keys + rows, has_values<Value> ? values + rows : values};
  }
};

/// Each column of `out` is that of `in`, or apart from it.
template <class Key, class Value>
bool overwrites(rows_t<Key, Value> out, rows_t<Key, Value> in) {
  return in.keys == out.keys || (has_values<Value> && in.values == out.values);
}

struct pass_on_t {
  static constexpr bool runs_on_host = true;
  template <class T>
  GANTRY_HOST_DEVICE T operator()(const T& item) const {
    return item;
  }
};

/// `count` items at `it` as an array of `T`: the same memory, or else a buffer.
template <class T, class It>
class column_t {
 public:
  column_t(It it, const count_t& count, context_t& context) : it_(it), count_(count), context_(context) {
    if constexpr (!is_direct) buffer_ = mem_t<T>(count.bound(), context);
  }

  T* data() const {
    if constexpr (is_direct) {
      return const_cast<T*>(it_);
    } else {
      return buffer_.data();
    }
  }

  void load() const {
    if constexpr (!is_direct) gantry::transform(it_, count_, data(), pass_on_t{}, context_);
  }
  void store() const {
    if constexpr (!is_direct) gantry::transform(data(), count_, it_, pass_on_t{}, context_);
  }

 private:
  static constexpr bool is_direct = one_of<It, T*, const T*>;

  It it_;
  count_t count_;
  context_t& context_;
  mem_t<T> buffer_;
};

/// A caller's keys and values, as `Key`s and `Value`s.
template <class Keys, class Values, class Key = item_of_t<Keys>, class Value = item_of_t<Values>>
class table_t {
 public:
  table_t(Keys keys, Values values, const count_t& count, context_t& context)
      : keys_(keys, count, context), values_(values, count, context) {}

  auto rows() const {
    return rows_t{reinterpret_cast<moved_key_t<Key>*>(keys_.data()),
                  reinterpret_cast<moved_value_t<Value>*>(values_.data())};
  }

  /// The rows of an input.
  auto load() const {
    keys_.load();
    values_.load();
    return rows();
  }

  /// Ends the writing of an output.
  void store() const {
    keys_.store();
    values_.store();
  }

 private:
  column_t<Key, Keys> keys_;
  column_t<Value, Values> values_;
};

template <class Values>
extent_t values_extent(const char* name, const Values& values, std::int64_t count) {
  return extent(name, values, std::is_same_v<Values, no_value_t*> ? 0 : count);
}

/// Copies rows, but for a column that is already in place.
template <class Key, class Value>
void copy_rows(rows_t<Key, Value> to, rows_t<Key, Value> from, std::int64_t count, context_t& context) {
  if (to.keys != from.keys) gantry::copy(to.keys, from.keys, count, context);
  if (has_values<Value> && to.values != from.values) gantry::copy(to.values, from.values, count, context);
}

template <class Key, class Value>
class spare_rows_t {
 public:
  spare_rows_t(std::int64_t count, context_t& context)
      : keys_(count, context), values_(has_values<Value> ? count : 0, context) {}

  rows_t<Key, Value> rows() const { return {keys_.data(), values_.data()}; }

 private:
  mem_t<Key> keys_;
  mem_t<Value> values_;
};

}  // namespace gantry::detail
