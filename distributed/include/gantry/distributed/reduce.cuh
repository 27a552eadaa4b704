#pragma once

// Each rank passes its own shard, and the items are all shards in rank order. Every rank passes the same
// `init`, which counts once, and gets the same result.

#include <gantry/context/capture.hpp>
#include <gantry/distributed/communicator.hpp>
#include <gantry/distributed/detail/shares.cuh>

namespace gantry::distributed {
namespace detail {

template <class Source, class Out, class Init, class Op>
void reduce_shards(Source source, count_t count, Out out, const Init& init, Op op, communicator_t& ranks,
                   context_t& context) {
  ranks.check(context);
  if (ranks.size() == 1) return reduce_to(source, count, out, init, op, false, context);
  using T = accumulator_t<Init, typename Source::item_t, Out>;
  check_apart(extent("the output", out, 1),
              {extent("the input", pointer_of(source), count.bound()), extent(count)});
  detail::exchange<T>(source, count, init, op, out, ranks, context);
}

template <class Source, class Init, class Op>
auto reduce_shards_and_return(Source source, count_t count, const Init& init, Op op, communicator_t& ranks,
                              context_t& context) {
  ranks.check(context);
  if (ranks.size() == 1) return reduce_and_return(source, count, init, op, context);
  if (!context.is_host()) refuse_in_capture(context.stream(), "distributed::reduce");
  const mem_t<accumulator_t<Init, typename Source::item_t>> result(1, context);
  reduce_shards(source, count, result.data(), init, op, ranks, context);
  ranks.synchronize(context);
  return static_cast<typename decltype(result)::value_type>(from_mem(result).front());
}

}  // namespace detail

/// Leaves the result in `*out` on every rank, without waiting.
template <class In, class Out, class Init, class Op>
void reduce(In in, count_t count, Out out, Init init, Op op, communicator_t& ranks, context_t& context) {
  detail::reduce_shards(detail::read_from(in), count, detail::unwrap(out), init, detail::portable(op), ranks,
                        context);
}

/// Waits for the result and returns it.
template <class In, class Init, class Op>
auto reduce(In in, count_t count, Init init, Op op, communicator_t& ranks, context_t& context) {
  return detail::reduce_shards_and_return(detail::read_from(in), count, init, detail::portable(op), ranks,
                                          context);
}

/// As `reduce`, over `f(0), f(1), ...`. Indices start at 0 on every rank.
template <class F, class Out, class Init, class Op>
void transform_reduce(F f, count_t count, Out out, Init init, Op op, communicator_t& ranks,
                      context_t& context) {
  detail::reduce_shards(detail::call_with_index(f), count, detail::unwrap(out), init, detail::portable(op),
                        ranks, context);
}

template <class F, class Init, class Op>
auto transform_reduce(F f, count_t count, Init init, Op op, communicator_t& ranks, context_t& context) {
  return detail::reduce_shards_and_return(detail::call_with_index(f), count, init, detail::portable(op),
                                          ranks, context);
}

}  // namespace gantry::distributed
