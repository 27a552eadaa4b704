#pragma once

#include <cstdint>

#include <gantry/context/buffer.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/entry.cuh>
#include <gantry/kernels/detail/select/checks.cuh>
#include <gantry/kernels/detail/select/kernel.cuh>

namespace gantry {
namespace detail {

/// Leaves the number kept in `*kept`, which is `returned` where that is not null.
template <class Input, class Out, class Rest, class Predicate, class Kept>
void partition_to(Input input, const count_t& count, Out out, Rest rest, Predicate predicate, Kept kept,
                  void* returned, context_t& context) {
  const call_name_t named("partition");
  using T = typename Input::item_t;
  if constexpr (check_copy<Out, T>() && check_copy<Rest, T>() && check_output<Kept, std::int64_t>()) {
    const extent_t in = extent(input, count);
    const extent_t kept_items = check_selected("the output of kept items", out, in, count);
    const extent_t other_items = check_selected("the output of the rest", rest, in, count);
    check_apart(kept_items, {other_items});
    check_number("the number kept", kept, returned, count, {in, kept_items, other_items}, context);
    using job_t = select_job_t<T, Input, satisfying_t<Predicate>, Out, Rest, Kept>;
    enter({"partition", count.bound(), bytes_of_pass<Input, Out>(count.bound())},
          job_t{{}, {predicate}, input, count, out, rest, kept, returned}, context);
  }
}

}  // namespace detail

/// Copies the items that satisfy `predicate` to `kept_out` and the others to `rest_out`, both in order, and
/// leaves the number of the first in `*kept`, without waiting. Either output may be the input.
template <class In, class KeptOut, class RestOut, class Predicate, class Kept>
void partition(In in, count_t count, KeptOut kept_out, RestOut rest_out, Predicate predicate, Kept kept,
               context_t& context) {
  using detail::unwrap;
  detail::partition_to(detail::read_from(in), count, unwrap(kept_out), unwrap(rest_out),
                       detail::portable(predicate), unwrap(kept), nullptr, context);
}

/// Waits, and returns the number kept.
template <class In, class KeptOut, class RestOut, class Predicate>
std::int64_t partition(In in, count_t count, KeptOut kept_out, RestOut rest_out, Predicate predicate,
                       context_t& context) {
  std::int64_t kept = 0;
  detail::partition_to(detail::read_from(in), count, detail::unwrap(kept_out), detail::unwrap(rest_out),
                       detail::portable(predicate), &kept, &kept, context);
  return kept;
}

/// Both outputs are as large as `in`, and `kept` has one item.
template <buffer In, buffer KeptOut, buffer RestOut, class Predicate, buffer Kept>
void partition(const In& in, KeptOut&& kept_out, RestOut&& rest_out, Predicate predicate, Kept&& kept,
               context_t& context) {
  const detail::call_name_t named("partition");
  gantry::partition(
      in.data(), detail::common_size(context, {{"in", in}, {"kept_out", kept_out}, {"rest_out", rest_out}}),
      kept_out.data(), rest_out.data(), predicate, detail::only_item("kept", kept, context), context);
}

template <buffer In, buffer KeptOut, buffer RestOut, class Predicate>
std::int64_t partition(const In& in, KeptOut&& kept_out, RestOut&& rest_out, Predicate predicate,
                       context_t& context) {
  const detail::call_name_t named("partition");
  return gantry::partition(
      in.data(), detail::common_size(context, {{"in", in}, {"kept_out", kept_out}, {"rest_out", rest_out}}),
      kept_out.data(), rest_out.data(), predicate, context);
}

}  // namespace gantry
