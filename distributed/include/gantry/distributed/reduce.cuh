#pragma once

// Each rank passes its own shard, and the items are all shards in rank order. Every rank passes the same
// `init`, which counts once, and gets the same result.

#include <string_view>

#include <gantry/context/capture.hpp>
#include <gantry/distributed/communicator.hpp>
#include <gantry/distributed/detail/shares.cuh>

namespace gantry::distributed {
namespace detail {

template <class Input, class Out, class Init, class Op>
void reduce_shards(std::string_view name, Input input, count_t count, Out out, const Init& init, Op op,
                   communicator_t& ranks, context_t& context) {
  ranks.check(context);
  if (ranks.size() == 1) return reduce_to(name, input, count, out, init, op, context);
  using T = accumulator_t<Init, typename Input::item_t, Out>;
  if constexpr (check_item_type<T>()) {
    check_apart(extent("the output", out, 1), {extent(input, count), extent(count)});
    const T start = start_value<T>(init);
    const auto work = [&] {
      detail::exchange<T>(input, count, start, fold_operator(op), out, ranks, context);
    };
    enter({name, count.bound(), bytes_of_pass<Input>(count.bound())}, composite(work), context);
  }
}

template <class Input, class Init, class Op>
auto reduce_shards_and_return(std::string_view name, Input input, count_t count, const Init& init, Op op,
                              communicator_t& ranks, context_t& context) {
  ranks.check(context);
  if (ranks.size() == 1) return reduce_and_return(name, input, count, init, op, context);
  refuse_in_capture(context, "distributed::reduce");
  const mem_t<accumulator_t<Init, typename Input::item_t>> result(1, context);
  reduce_shards(name, input, count, result.data(), init, op, ranks, context);
  ranks.synchronize(context);
  return result.at(0);
}

}  // namespace detail

/// Leaves the result in `*out` on every rank, without waiting.
template <class In, class Out, class Init, class Op>
void reduce(In in, count_t count, Out out, Init init, Op op, communicator_t& ranks, context_t& context) {
  detail::reduce_shards("distributed::reduce", detail::read_from(in), count, detail::unwrap(out), init, op,
                        ranks, context);
}

/// Waits for the result and returns it.
template <class In, class Init, class Op>
auto reduce(In in, count_t count, Init init, Op op, communicator_t& ranks, context_t& context) {
  return detail::reduce_shards_and_return("distributed::reduce", detail::read_from(in), count, init, op,
                                          ranks, context);
}

/// As `reduce`, over `f(0), f(1), ...`. Indices start at 0 on every rank.
template <class F, class Out, class Init, class Op>
void transform_reduce(F f, count_t count, Out out, Init init, Op op, communicator_t& ranks,
                      context_t& context) {
  detail::reduce_shards("distributed::transform_reduce", detail::call_with_index(f), count,
                        detail::unwrap(out), init, op, ranks, context);
}

template <class F, class Init, class Op>
auto transform_reduce(F f, count_t count, Init init, Op op, communicator_t& ranks, context_t& context) {
  return detail::reduce_shards_and_return("distributed::transform_reduce", detail::call_with_index(f), count,
                                          init, op, ranks, context);
}

}  // namespace gantry::distributed
