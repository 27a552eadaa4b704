#pragma once

// A rank reduces its shard, learns the fold of the ranks before it, and scans with that folded into its
// first item. That is two reads and a write, where scanning first and adding afterwards takes two of each.

#include <cstdint>
#include <string_view>
#include <type_traits>

#include <gantry/distributed/detail/shares.cuh>

namespace gantry::distributed::detail {

template <class T, class Input, class Op>
struct seeded_t {
  static constexpr bool runs_on_host = host_can_fold<Input, T, Op>();
  Input input;
  const share_t<T>* before;
  Op op;

  template <class Index>
  GANTRY_HOST_DEVICE T operator()(Index i) {
    const T item = gantry::detail::convert<T>(input(i));
    if (i == 0 && before->present) [[unlikely]] {
      return combine(op, **before, item);
    }
    return item;
  }
};

/// The first output of an exclusive scan does not include the first item, so the seed misses it.
template <class T, class Out, class Op>
struct seed_first_output_t {
  static constexpr bool runs_on_host = host_can_call<Op, T, T> && host_can_write<Out, T>;
  Out out;
  count_t count;
  T init;
  const share_t<T>* before;
  Op op;

  template <class Index>
  GANTRY_HOST_DEVICE void operator()(Index /*index*/) {
    if (count.read() > 0 && before->present) write(out, 0, combine(op, init, **before));
  }
};

template <class T, class Input>
struct store_item_t {
  static constexpr bool runs_on_host = Input::on_host && host_can_convert<typename Input::item_t, T>;
  Input input;
  T* items;

  template <class Index>
  GANTRY_HOST_DEVICE void operator()(Index i) {
    if constexpr (requires { input(i); }) write(items, i, input(i));
  }
};

template <class T, class It, class Out, class Init, class Op, class Total>
void scan_after_exchange(iterator_input_t<It> input, count_t count, Out out, const Init& init, Op op,
                         Total total, communicator_t& ranks, context_t& context) {
  const auto shares = detail::exchange<T>(input, count, init, op, total, ranks, context);
  const share_t<T>* const before = shares.data() + ranks.size();
  scan("transform_scan", call_with_index(seeded_t<T, iterator_input_t<It>, Op>{input, before, op}), count,
       out, init, op, nullptr, context);
  if constexpr (!std::is_same_v<Init, no_init_t>) {
    gantry::transform(seed_first_output_t<T, Out, Op>{out, count, init, before, op}, 1, context);
  }
}

/// `f` is called once for each index, so its results are kept: in the output, if that can hold them.
template <class T, class F, class Out, class Init, class Op, class Total>
void scan_after_exchange(index_input_t<F> input, count_t count, Out out, const Init& init, Op op, Total total,
                         communicator_t& ranks, context_t& context) {
  constexpr bool fits_output = std::is_same_v<Out, T*>;
  const mem_t<T> spare(fits_output ? 0 : count.bound(), context);
  T* items = spare.data();
  if constexpr (fits_output) items = out;
  gantry::transform(store_item_t<T, decltype(input)>{input, items}, count, context);
  scan_after_exchange<T>(read_from(items), count, out, init, op, total, ranks, context);
}

/// `Init` is `no_init_t` for an inclusive scan, and `Total` is `std::nullptr_t` where no total is wanted.
template <class Input, class Out, class Init, class Op, class Total>
void scan_shards(std::string_view name, Input input, count_t count, Out out, const Init& init, Op op,
                 Total total, communicator_t& ranks, context_t& context) {
  ranks.check(context);
  // This call also makes the compile-time checks for any number of ranks.
  if (ranks.size() == 1) return scan(name, input, count, unwrap(out), init, op, unwrap(total), context);
  using T = accumulator_t<Init, typename Input::item_t, Out, Total>;
  if constexpr (check_item_type<T>()) {
    check_scan(input, count, unwrap(out), unwrap(total), context);
    const total_or_null_t<T, decltype(unwrap(total))> sink = unwrap(total);
    const auto start = start_value<T>(init);
    const auto work = [&] {
      scan_after_exchange<T>(input, count, unwrap(out), start, fold_operator(op), sink, ranks, context);
    };
    enter({name, count.bound(), bytes_of_pass<Input, Out>(count.bound())}, composite(work), context);
  }
}

}  // namespace gantry::distributed::detail
