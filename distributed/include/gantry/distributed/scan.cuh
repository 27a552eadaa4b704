#pragma once

// Each rank passes its own shard, and gets that part of the scan of all shards in rank order. Every rank
// passes the same `init`, which counts once. `*total` gets the total of all ranks, on each of them.

#include <gantry/distributed/communicator.hpp>
#include <gantry/distributed/detail/scan_shards.cuh>

namespace gantry::distributed {

template <class In, class Out, class Op, class Total>
void inclusive_scan(In in, count_t count, Out out, Op op, Total total, communicator_t& ranks,
                    context_t& context) {
  detail::scan_shards("distributed::inclusive_scan", detail::read_from(in), count, out, detail::no_init_t{},
                      op, total, ranks, context);
}

template <class In, class Out, class Op>
void inclusive_scan(In in, count_t count, Out out, Op op, communicator_t& ranks, context_t& context) {
  distributed::inclusive_scan(in, count, out, op, nullptr, ranks, context);
}

template <class In, class Out, class Init, class Op, class Total>
void exclusive_scan(In in, count_t count, Out out, Init init, Op op, Total total, communicator_t& ranks,
                    context_t& context) {
  detail::scan_shards("distributed::exclusive_scan", detail::read_from(in), count, out, init, op, total,
                      ranks, context);
}

template <class In, class Out, class Init, class Op>
void exclusive_scan(In in, count_t count, Out out, Init init, Op op, communicator_t& ranks,
                    context_t& context) {
  distributed::exclusive_scan(in, count, out, init, op, nullptr, ranks, context);
}

/// As `inclusive_scan`, over `f(0), f(1), ...`. Indices start at 0 on every rank.
template <class F, class Out, class Op, class Total>
void transform_inclusive_scan(F f, count_t count, Out out, Op op, Total total, communicator_t& ranks,
                              context_t& context) {
  detail::scan_shards("distributed::transform_inclusive_scan", detail::call_with_index(f), count, out,
                      detail::no_init_t{}, op, total, ranks, context);
}

template <class F, class Out, class Op>
void transform_inclusive_scan(F f, count_t count, Out out, Op op, communicator_t& ranks, context_t& context) {
  distributed::transform_inclusive_scan(f, count, out, op, nullptr, ranks, context);
}

/// As `exclusive_scan`, over `f(0), f(1), ...`. Indices start at 0 on every rank.
template <class F, class Out, class Init, class Op, class Total>
void transform_exclusive_scan(F f, count_t count, Out out, Init init, Op op, Total total,
                              communicator_t& ranks, context_t& context) {
  detail::scan_shards("distributed::transform_exclusive_scan", detail::call_with_index(f), count, out, init,
                      op, total, ranks, context);
}

template <class F, class Out, class Init, class Op>
void transform_exclusive_scan(F f, count_t count, Out out, Init init, Op op, communicator_t& ranks,
                              context_t& context) {
  distributed::transform_exclusive_scan(f, count, out, init, op, nullptr, ranks, context);
}

}  // namespace gantry::distributed
