#pragma once

// What is checked before a primitive runs: types when it is compiled, and pointers when it is called.

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <type_traits>

#include <gantry/context/copy.hpp>
#include <gantry/context/detail/refuse.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/accumulator.cuh>
#include <gantry/kernels/detail/core/inputs.cuh>
#include <gantry/kernels/detail/core/operators.cuh>

namespace gantry::detail {

// Each of these fails with one plain message and then gives false, so that its caller compiles no further.
// Those that call a user's functor belong in a kernel, the one place where a `__device__` lambda is whole.

template <class T>
__host__ __device__ constexpr bool check_item_type() {
  if constexpr (std::is_void_v<T>) {
    static_assert(!std::is_void_v<T>,
                  "gantry: declare the lambda's return type, or give the output an item type");
    return false;
  } else {
    static_assert(plain_item<T>, "gantry: items must be trivially copyable");
    static_assert(sizeof(T) <= max_item_bytes, "gantry: an item may have at most 1 KiB");
    static_assert(!is_long_double<T>, "gantry: a GPU has no long double: use double");
    return plain_item<T> && sizeof(T) <= max_item_bytes && !is_long_double<T>;
  }
}

template <class Out, class T>
__host__ __device__ constexpr bool check_output() {
  using item_t = written_by_t<Out>;
  constexpr bool writable = [] {
    if constexpr (std::is_pointer_v<Out>) {
      return !std::is_const_v<std::remove_pointer_t<Out>> && converts_to<T, item_t>;
    } else {
      return requires(Out out, std::conditional_t<half_number<item_t>, item_t, T> item) { out[0] = item; };
    }
  }();
  static_assert(writable,
                "gantry: the output cannot be written: it is const, or its items cannot hold the result");
  static_assert(!is_long_double<item_t>, "gantry: a GPU has no long double: use double");
  return writable && !is_long_double<item_t>;
}

template <class Op, class T>
__host__ __device__ constexpr bool check_operator() {
  constexpr bool fits = requires(Op& op, T a) { detail::convert<T>(op(a, a)); };
  static_assert(fits, "gantry: the operator must take two items and return one");
  if constexpr (fits) {
    using result_t = value_of_t<decltype(std::declval<Op&>()(std::declval<T&>(), std::declval<T&>()))>;
    static_assert(
        !(std::is_integral_v<T> && floating_number<result_t>),
        "gantry: the operator's floating-point result would be truncated: give a floating-point init, "
        "or convert the items in a transform_ form");
    check_device_operator<Op, T, T>();
  }
  return fits;
}

template <class Input>
using read_by_t = decltype(cuda::std::declval<Input&>()(std::int64_t{}));

/// Whether an input's items go into a `T` whole, to be folded with `Op`.
template <class Input, class T, class Op = void>
__host__ __device__ constexpr bool check_items() {
  constexpr bool gives_items =
      requires(Input& input, std::int64_t index) { detail::convert<T>(input(index)); };
  static_assert(gives_items,
                "gantry: the input must give, for an index, an item that converts to the result");
  if constexpr (gives_items) {
    using item_t = read_by_t<Input>;
    // An unsigned `init` was all that the host had to go by, and a sum is right in its type.
    constexpr bool wraps_alike = ignores_sign<Op> && std::is_unsigned_v<T> && std::is_integral_v<item_t> &&
                                 digits<T> >= digits<item_t>;
    constexpr bool whole = holds<T, item_t> || wraps_alike;
    static_assert(whole, "gantry: the lambda's result would narrow: declare its return type, or widen init");
    return whole;
  }
  return false;
}

/// Whether storing an `Item` in a `Stored` may drop its fraction or its high bits.
template <class Item, class Stored>
concept cuts_short =
    integer<Stored> && (floating_number<Item> ||
                        (integer<Item> && (sizeof(Stored) < sizeof(Item) ||
                                           (std::is_same_v<Stored, bool> && !std::is_same_v<Item, bool>))));

/// Whether a `Stored` may cut an `Item` short or round it, so that two which differ become one.
template <class Item, class Stored>
concept narrows = cuts_short<Item, Stored> || (floating_number<Stored> && (number<Item> || integer<Item>) &&
                                               !holds_exactly<Stored, Item>);

/// The checks of an output for items that are only moved, such as keys.
template <class Out, class T>
constexpr bool check_copy() {
  if constexpr (check_item_type<T>()) {
    if constexpr (check_output<Out, T>()) {
      constexpr bool whole = !narrows<T, stored_by_t<Out>>;
      static_assert(
          whole,
          "gantry: this output cannot hold every item that is copied to it: give it their type, and "
          "ask for any conversion with a transform");
      return whole;
    }
  }
  return false;
}

/// Converts only to the types that would cut an `Item` short, or with `or_round` round it. To take it as a
/// `bool` is to test it.
template <class Item, bool or_round = false>
struct short_cut_t {
  template <class Stored>
    requires((or_round ? narrows<Item, std::remove_const_t<Stored>> : cuts_short<Item, Stored>) &&
             !std::is_same_v<const Stored, const bool>)
  __host__ __device__ operator Stored() const;  // NOLINT(google-explicit-constructor)
};

/// Whether an operator's parameters have a fixed type, which would cut these items short.
template <class Op, class Item>
concept takes_cut_short =
    requires { &Op::operator(); } && requires(Op& op, short_cut_t<Item> item) { op(item, item); };

/// Whether a predicate's parameter has a fixed type, which would narrow these items.
template <class Predicate, class Item>
concept tests_narrowed = requires { &Predicate::operator(); } &&
                         requires(Predicate& predicate, short_cut_t<Item, true> item) { predicate(item); };

template <class Predicate, class Item>
__host__ __device__ constexpr bool check_predicate() {
  constexpr bool callable = requires(Predicate& predicate, Item item) { static_cast<bool>(predicate(item)); };
  static_assert(callable, "gantry: the predicate must take an item and return a bool");
  if constexpr (callable && (number<Item> || integer<Item>)) {
    static_assert(!tests_narrowed<Predicate, Item>,
                  "gantry: the predicate's parameter would narrow the items: give it their type");
  }
  return callable;
}

/// The checks of a reduce or a scan in `T`, into these outputs.
template <class Input, class T, class Op, class... Outs>
__host__ __device__ constexpr bool check_fold() {
  if constexpr (check_items<Input, T, Op>()) {
    constexpr bool has_room = !(cuts_short<read_by_t<Input>, stored_by_t<Outs>> || ...);
    static_assert(
        has_room,
        "gantry: this integer output would cut the items short: widen it, or ask for the conversion "
        "with a transform_ form whose function casts each item");
    static_assert(
        !takes_cut_short<Op, read_by_t<Input>>,
        "gantry: the operator's parameters would cut the items short: widen them, or use one such as plus<>");
    if constexpr (has_room) return check_operator<Op, T>();
  }
  return false;
}

/// Whether the host can fold an input's items with `Op`. An ill-fitting operator is the kernel's to report.
template <class Input, class T, class Op>
constexpr bool host_can_fold() {
  if constexpr (Input::on_host && host_can_call<Op, T, T> && !std::is_void_v<typename Input::item_t>) {
    return host_can_convert<typename Input::item_t, T> && !std::is_void_v<visible_result_t<Op, T, T>>;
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

template <class Input>
extent_t extent(const Input& input, const count_t& count) {
  return extent("the input", pointer_of(input), count.bound());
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
template <class Input, class Out>
[[gnu::always_inline]] inline extent_t check_itemwise(const Input& input, const count_t& count,
                                                      const Out& out) {
  const extent_t written = extent("the output", out, count.bound());
  check_apart_or_in_place(written, extent(input, count));
  check_apart(written, {extent(count)});
  return written;
}

/// The extent of an output for one result. `returned` is that place if the call itself has put it on the
/// host.
template <class Out>
extent_t result_extent(const char* name, const Out& out, const void* returned, context_t& context) {
  const extent_t written = extent(name, out, 1);
  if (written.start != returned) check_result_place(name, written.start, context);
  return written;
}

/// Refuses an output for a count or an index that cannot hold every number up to `most`.
template <class Out>
void check_holds_count(const char* name, std::int64_t most) {
  using item_t = stored_by_t<Out>;
  if constexpr (number<item_t>) {
    if (most >> std::min(digits<item_t>, 63) > 0)
      refuse(std::string(name) + " cannot hold " + std::to_string(most), ": use a wider type");
  }
}

}  // namespace gantry::detail
