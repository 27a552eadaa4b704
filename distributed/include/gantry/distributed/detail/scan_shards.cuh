#pragma once

// A rank reduces its shard, learns the fold of the ranks before it, and scans with that folded into its
// first item. That is two reads and a write, where scanning first and adding afterwards takes two of each.

#include <cstdint>
#include <type_traits>

#include <gantry/distributed/detail/shares.cuh>

namespace gantry::distributed::detail {

template <class T, class Source, class Op>
struct seeded_t {
  static constexpr bool runs_on_host = host_can_fold<Source, T, Op>();
  Source source;
  const share_t<T>* before;
  Op op;

  template <class Index>
  GANTRY_HOST_DEVICE T operator()(Index i) {
    const T item = static_cast<T>(source(i));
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

template <class T, class Source>
struct store_item_t {
  static constexpr bool runs_on_host = Source::on_host && host_can_convert<typename Source::item_t, T>;
  Source source;
  T* items;

  template <class Index>
  GANTRY_HOST_DEVICE void operator()(Index i) {
    if constexpr (check_items<Source, T>()) write(items, i, source(i));
  }
};

template <class T, class It, class Out, class Init, class Op, class Total>
void scan_after_exchange(iterator_source_t<It> source, count_t count, Out out, const Init& init, Op op,
                         Total total, communicator_t& ranks, context_t& context) {
  const auto shares = detail::exchange<T>(source, count, init, op, total, ranks, context);
  const share_t<T>* const before = shares.data() + ranks.size();
  scan(call_with_index(seeded_t<T, iterator_source_t<It>, Op>{source, before, op}), count, out, init, op,
       nullptr, context);
  if constexpr (!std::is_same_v<Init, no_init_t>) {
    gantry::transform(seed_first_output_t<T, Out, Op>{out, count, static_cast<T>(init), before, op}, 1,
                      context);
  }
}

/// `f` is called once for each index, so its results are kept: in the output, if that can hold them.
template <class T, class F, class Out, class Init, class Op, class Total>
void scan_after_exchange(index_source_t<F> source, count_t count, Out out, const Init& init, Op op,
                         Total total, communicator_t& ranks, context_t& context) {
  constexpr bool fits_output = std::is_same_v<Out, T*>;
  const mem_t<T> spare(fits_output ? 0 : count.bound(), context);
  T* items = spare.data();
  if constexpr (fits_output) items = out;
  gantry::transform(store_item_t<T, decltype(source)>{source, items}, count, context);
  scan_after_exchange<T>(read_from(items), count, out, init, op, total, ranks, context);
}

/// `Init` is `no_init_t` for an inclusive scan, and `Total` is `std::nullptr_t` where no total is wanted.
template <class Source, class Out, class Init, class Op, class Total>
void scan_shards(Source source, count_t count, Out out, const Init& init, Op op, Total total,
                 communicator_t& ranks, context_t& context) {
  ranks.check(context);
  if (ranks.size() == 1) return scan(source, count, unwrap(out), init, portable(op), unwrap(total), context);
  using T = accumulator_t<init_type_t<Init>, typename Source::item_t, Out, Total>;
  if constexpr (check_accumulator<T>()) {
    const extent_t in = extent("the input", pointer_of(source), count.bound());
    const extent_t written = check_itemwise(source, count, unwrap(out));
    check_apart(extent("the total", unwrap(total), 1), {in, written, extent(count)});
    const std::conditional_t<std::is_null_pointer_v<Total>, T*, decltype(unwrap(total))> sink = unwrap(total);
    scan_after_exchange<T>(source, count, unwrap(out), init, portable(op), sink, ranks, context);
  }
}

}  // namespace gantry::distributed::detail
