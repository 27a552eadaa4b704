#pragma once

#include <cstdint>

#include <gantry/kernels/reduce.cuh>

namespace gantry {

/// An item and where it was found. With no items, `index` is -1 and `value` is `T{}`.
template <class T>
struct arg_t {
  std::int64_t index;
  T value;
};

namespace detail {

/// An input (see inputs.cuh) of another's items with their indices.
template <class Input>
struct indexed_input_t {
  using item_t = arg_t<typename Input::item_t>;
  static constexpr int item_bytes = Input::item_bytes;
  static constexpr bool packs = Input::packs;
  static constexpr bool on_host = Input::on_host;

  Input input;

  GANTRY_HOST_DEVICE item_t operator()(std::int64_t index) { return {index, input(index)}; }

  template <int N, int U>
  GANTRY_DEVICE auto fetch(std::int64_t first, int stride) {
    return [=, items = input.template fetch<N, U>(first, stride)](int u, int j) {
      return item_t{first + (u * stride + j), items(u, j)};
    };
  }
};

/// A total order, so it commutes: by value, with NaN after every number, and then by index.
template <class T, bool largest>
struct pick_arg_t {
  static constexpr bool runs_on_host = number<T> || gantry::runs_on_host<T>;
  static constexpr bool commutes = true;

  GANTRY_HOST_DEVICE static bool beats(const T& first, const T& second) {
    const auto a = detail::convert<promoted_t<T>>(first);
    const auto b = detail::convert<promoted_t<T>>(second);
    if constexpr (floating_number<T>) {
      // NOLINTNEXTLINE(misc-redundant-expression): only NaN differs from itself.
      return a == a && !(largest ? a <= b : b <= a);
    } else {
      return largest ? b < a : a < b;
    }
  }

  GANTRY_HOST_DEVICE arg_t<T> operator()(const arg_t<T>& a, const arg_t<T>& b) const {
    // Only `init` lacks an index, and it is always on the left.
    const bool takes_b =
        a.index < 0 || beats(b.value, a.value) || (b.index < a.index && !beats(a.value, b.value));
    return takes_b ? b : a;
  }

  /// Appends `N` neighbours that lie after all of `best`'s items, so that no index need be compared.
  template <int N, class Items>
  GANTRY_DEVICE static void append_later(partial_t<arg_t<T>>& best, Items item) {
    raw_t<T> value = item(0).value;
    int at = 0;
#pragma unroll
    for (int j = 1; j < N; ++j) {
      if (!beats(item(j).value, value.value)) continue;
      value.set(item(j).value);
      at = j;
    }
    if (!best.present || beats(value.value, (*best).value)) best.reset({item(0).index + at, value.value});
  }
};

template <class T, bool largest>
inline constexpr bool appends_later<pick_arg_t<T, largest>> = true;

template <bool largest, class In, class Out>
void arg_reduce(In in, const count_t& count, Out out, context_t& context, void* returned = nullptr) {
  const char* const name = largest ? "arg_max" : "arg_min";
  const call_name_t named(name);
  using T = item_of_t<In>;
  const auto input = read_from(in);
  check_apart(extent("the output", out, 1), {extent(input, count)});
  reduce_to(name, indexed_input_t<std::remove_const_t<decltype(input)>>{input}, count, out, arg_t<T>{-1, T{}},
            pick_arg_t<T, largest>{}, context, returned);
}

template <bool largest, class In>
auto arg_reduce_and_return(In in, const count_t& count, context_t& context) {
  arg_t<item_of_t<In>> result{};
  arg_reduce<largest>(in, count, &result, context, &result);
  return result;
}

}  // namespace detail

/// Leaves the first smallest item in `*out`, an `arg_t`, without waiting. NaN wins only if all items are NaN.
template <class In, class Out>
void arg_min(In in, count_t count, Out out, context_t& context) {
  detail::arg_reduce<false>(in, count, detail::unwrap(out), context);
}

template <class In>
auto arg_min(In in, count_t count, context_t& context) {
  return detail::arg_reduce_and_return<false>(in, count, context);
}

/// As `arg_min`, for the first largest item.
template <class In, class Out>
void arg_max(In in, count_t count, Out out, context_t& context) {
  detail::arg_reduce<true>(in, count, detail::unwrap(out), context);
}

template <class In>
auto arg_max(In in, count_t count, context_t& context) {
  return detail::arg_reduce_and_return<true>(in, count, context);
}

template <buffer In>
auto arg_min(const In& in, context_t& context) {
  const detail::call_name_t named("arg_min");
  return gantry::arg_min(in.data(), detail::reachable_size(in, context), context);
}

template <buffer In>
auto arg_max(const In& in, context_t& context) {
  const detail::call_name_t named("arg_max");
  return gantry::arg_max(in.data(), detail::reachable_size(in, context), context);
}

}  // namespace gantry
