#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include <gantry/context/buffer.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/entry.cuh>
#include <gantry/kernels/detail/select/checks.cuh>
#include <gantry/kernels/detail/select/kernel.cuh>

namespace gantry {
namespace detail {

/// Leaves the number kept in `*kept`, which is `returned` where that is not null.
template <class Input, class Out, class Predicate, class Kept>
void compact_to(std::string_view name, Input input, const count_t& count, Out out, Predicate predicate,
                Kept kept, void* returned, context_t& context) {
  const call_name_t named(name);
  using T =
      std::conditional_t<std::is_void_v<typename Input::item_t>, written_by_t<Out>, typename Input::item_t>;
  if constexpr (check_copy<Out, T>() && check_output<Kept, std::int64_t>()) {
    const extent_t in = extent(input, count);
    check_number("the number kept", kept, returned, count, {in, check_selected("the output", out, in, count)},
                 context);
    using job_t = select_job_t<T, Input, satisfying_t<Predicate>, Out, no_output_t, Kept>;
    enter({name, count.bound(), bytes_of_pass<Input>(count.bound())},
          job_t{{}, {predicate}, input, count, out, {}, kept, returned}, context);
  }
}

template <class Input, class Out, class Predicate>
std::int64_t compact_and_return(std::string_view name, Input input, const count_t& count, Out out,
                                Predicate predicate, context_t& context) {
  std::int64_t kept = 0;
  compact_to(name, input, count, unwrap(out), portable(predicate), &kept, &kept, context);
  return kept;
}

}  // namespace detail

/// Copies the items that satisfy `predicate` to `out`, in order, and leaves their number in `*kept`, without
/// waiting. The output may be the input.
template <class In, class Out, class Predicate, class Kept>
void compact(In in, count_t count, Out out, Predicate predicate, Kept kept, context_t& context) {
  detail::compact_to("compact", detail::read_from(in), count, detail::unwrap(out),
                     detail::portable(predicate), detail::unwrap(kept), nullptr, context);
}

/// Waits, and returns the number kept.
template <class In, class Out, class Predicate>
std::int64_t compact(In in, count_t count, Out out, Predicate predicate, context_t& context) {
  return detail::compact_and_return("compact", detail::read_from(in), count, out, predicate, context);
}

/// As `compact`, over `f(0), f(1), ...`.
template <class F, class Out, class Predicate, class Kept>
void transform_compact(F f, count_t count, Out out, Predicate predicate, Kept kept, context_t& context) {
  detail::compact_to("transform_compact", detail::call_with_index(f), count, detail::unwrap(out),
                     detail::portable(predicate), detail::unwrap(kept), nullptr, context);
}

template <class F, class Out, class Predicate>
std::int64_t transform_compact(F f, count_t count, Out out, Predicate predicate, context_t& context) {
  return detail::compact_and_return("transform_compact", detail::call_with_index(f), count, out, predicate,
                                    context);
}

/// `out` is as large as `in`, and `kept` has one item.
template <buffer In, buffer Out, class Predicate, buffer Kept>
void compact(const In& in, Out&& out, Predicate predicate, Kept&& kept, context_t& context) {
  const detail::call_name_t named("compact");
  gantry::compact(in.data(), detail::common_size(context, {{"in", in}, {"out", out}}), out.data(), predicate,
                  detail::only_item("kept", kept, context), context);
}

template <buffer In, buffer Out, class Predicate>
std::int64_t compact(const In& in, Out&& out, Predicate predicate, context_t& context) {
  const detail::call_name_t named("compact");
  return gantry::compact(in.data(), detail::common_size(context, {{"in", in}, {"out", out}}), out.data(),
                         predicate, context);
}

}  // namespace gantry
