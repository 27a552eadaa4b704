#pragma once

#include <cstdint>

#include <gantry/context/buffer.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/entry.cuh>
#include <gantry/kernels/detail/reduce/find_kernel.cuh>

namespace gantry {
namespace detail {

/// Leaves the index in `*out`, which is `returned` where that is not null.
template <class Input, class Predicate, class Out>
void find_to(Input input, const count_t& count, Predicate predicate, Out out, void* returned,
             context_t& context) {
  const call_name_t named("find_if");
  if constexpr (check_item_type<typename Input::item_t>() && check_output<Out, std::int64_t>()) {
    check_apart(result_extent("the index", out, returned, context), {extent(input, count), extent(count)});
    check_holds_count<Out>("the index", count.bound());
    enter({"find_if", count.bound(), bytes_of_pass<Input>(count.bound())},
          find_job_t<Input, Predicate, Out>{{}, input, count, predicate, out, returned}, context);
  }
}

}  // namespace detail

/// Leaves the index of the first item that satisfies `predicate` in `*index`, or the count if none does,
/// without waiting. It stops early, but `predicate` may see some items after that one.
template <class In, class Predicate, class Index>
void find_if(In in, count_t count, Predicate predicate, Index index, context_t& context) {
  detail::find_to(detail::read_from(in), count, detail::portable(predicate), detail::unwrap(index), nullptr,
                  context);
}

/// Waits, and returns that index.
template <class In, class Predicate>
std::int64_t find_if(In in, count_t count, Predicate predicate, context_t& context) {
  std::int64_t index = 0;
  detail::find_to(detail::read_from(in), count, detail::portable(predicate), &index, &index, context);
  return index;
}

/// `index` has one item.
template <buffer In, class Predicate, buffer Index>
void find_if(const In& in, Predicate predicate, Index&& index, context_t& context) {
  const detail::call_name_t named("find_if");
  gantry::find_if(in.data(), detail::reachable_size(in, context), predicate,
                  detail::only_item("index", index, context), context);
}

template <buffer In, class Predicate>
std::int64_t find_if(const In& in, Predicate predicate, context_t& context) {
  const detail::call_name_t named("find_if");
  return gantry::find_if(in.data(), detail::reachable_size(in, context), predicate, context);
}

}  // namespace gantry
