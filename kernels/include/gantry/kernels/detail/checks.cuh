#pragma once

// What is checked before a primitive runs: types when it is compiled, and pointers when it is called.

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include <gantry/context/copy.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/operators.cuh>
#include <gantry/kernels/detail/sources.cuh>

namespace gantry::detail {

// Each of these fails with one plain message and then gives false, so that its caller compiles no further.
// Those that call a user's functor belong in a kernel, the one place where a `__device__` lambda is whole.

template <class T>
__host__ __device__ constexpr bool check_accumulator() {
  if constexpr (std::is_void_v<T>) {
    static_assert(!std::is_void_v<T>,
                  "gantry: declare the lambda's return type, or give the output an item type");
    return false;
  } else {
    static_assert(plain_item<T>, "gantry: items must be trivially copyable");
    static_assert(sizeof(T) <= max_item_bytes, "gantry: an item may have at most 1 KiB");
    return plain_item<T> && sizeof(T) <= max_item_bytes;
  }
}

template <class Out, class T>
__host__ __device__ constexpr bool check_output() {
  constexpr bool writable = [] {
    if constexpr (std::is_pointer_v<Out>) {
      using item_t = std::remove_pointer_t<Out>;
      return !std::is_const_v<item_t> && std::is_convertible_v<T, item_t>;
    } else {
      return requires(Out out, T item) { out[0] = item; };
    }
  }();
  static_assert(writable,
                "gantry: the output cannot be written: it is const, or its items cannot hold the result");
  return writable;
}

template <class Op, class T>
__host__ __device__ constexpr bool check_operator() {
  constexpr bool fits = requires(Op& op, T a) { static_cast<T>(op(a, a)); };
  static_assert(fits, "gantry: the operator must take two items and return one");
  if constexpr (fits) check_device_operator<Op, T, T>();
  return fits;
}

/// Whether a source's items go into a `T` whole.
template <class Source, class T>
__host__ __device__ constexpr bool check_items() {
  constexpr bool gives_items =
      requires(Source& source, std::int64_t index) { static_cast<T>(source(index)); };
  static_assert(gives_items,
                "gantry: the input must give, for an index, an item that converts to the result");
  if constexpr (gives_items) {
    constexpr bool whole = holds<T, decltype(std::declval<Source&>()(std::int64_t{}))>;
    static_assert(whole, "gantry: the lambda's result would narrow: declare its return type, or widen init");
    return whole;
  }
  return false;
}

/// Whether the host can fold a source's items with `Op`. An ill-fitting operator is the kernel's to report.
template <class Source, class T, class Op>
constexpr bool host_can_fold() {
  if constexpr (Source::on_host && host_can_call<Op, T, T> && !std::is_void_v<typename Source::item_t>) {
    return host_can_convert<typename Source::item_t, T> && !std::is_void_v<visible_result_t<Op, T, T>>;
  }
  return false;
}

/// The memory behind an argument. Nothing is known of an iterator that is not a pointer, so it has none.
struct extent_t {
  const char* name;
  const void* start = nullptr;
  std::size_t item_bytes = 0;
  std::size_t bytes = 0;
};

/// The message is put together here, so that a check costs its caller only a comparison.
[[noreturn, gnu::cold, gnu::noinline]] inline void refuse(std::string_view problem, const char* more = "",
                                                          const char* rest = "") {
  throw std::invalid_argument("gantry: " + std::string(problem) + more + rest);
}

template <class It>
extent_t extent(const char* name, const It& it, std::int64_t count) {
  if constexpr (std::is_pointer_v<It>) {
    if (count > PTRDIFF_MAX / static_cast<std::int64_t>(sizeof(*it)))
      refuse("the count is beyond any memory");
    if (it == nullptr && count > 0) refuse(name, " is a null pointer");
    return {name, it, sizeof(*it), count * sizeof(*it)};
  } else {
    return {name};
  }
}

inline extent_t extent(const count_t& count) {
  return {"the count", count.place(), 0, static_cast<std::size_t>(count.place_bytes())};
}

inline void check_apart(const extent_t& written, std::initializer_list<extent_t> others) {
  for (const extent_t& other : others) {
    if (overlap(written.start, written.bytes, other.start, other.bytes)) {
      refuse(written.name, " overlaps ", other.name);
    }
  }
}

/// Allows an output that is exactly the input.
inline void check_apart_or_in_place(const extent_t& out, const extent_t& in) {
  if (out.start != in.start || out.item_bytes != in.item_bytes) check_apart(out, {in});
}

/// The checks of a primitive that writes up to one item for each that it reads. Returns the output's extent.
template <class Source, class Out>
[[gnu::always_inline]] inline extent_t check_itemwise(const Source& source, const count_t& count,
                                                      const Out& out) {
  const extent_t written = extent("the output", out, count.bound());
  check_apart_or_in_place(written, extent("the input", pointer_of(source), count.bound()));
  check_apart(written, {extent(count)});
  return written;
}

[[noreturn]] inline void refuse_on_host(const char* primitive) {
  refuse(
      primitive,
      " cannot run on a host context: a callable, an iterator or a conversion in this call is not known to "
      "work on the host. Use GANTRY_LAMBDA, or opt the type in with gantry::runs_on_host");
}

}  // namespace gantry::detail
