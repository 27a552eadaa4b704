#pragma once

#include <cstdint>

#include <gantry/context/buffer.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/entry.cuh>
#include <gantry/kernels/detail/core/order_checks.cuh>
#include <gantry/kernels/detail/select/checks.cuh>
#include <gantry/kernels/detail/select/kernel.cuh>

namespace gantry {
namespace detail {

/// Leaves the number kept in `*kept`, which is `returned` where that is not null.
template <class Input, class Out, class Kept>
void unique_to(Input input, const count_t& count, Out out, Kept kept, void* returned, context_t& context) {
  const call_name_t named("unique");
  using T = typename Input::item_t;
  if constexpr (check_copy<Out, T>() && check_equality<T>() && check_output<Kept, std::int64_t>()) {
    const extent_t in = extent(input, count);
    check_number("the number kept", kept, returned, count,
                 {in, check_selected_keys<Input>("the output", out, in, count)}, context);
    enter({"unique", count.bound(), bytes_of_pass<Input>(count.bound())},
          select_job_t<T, Input, heads_t, Out, no_output_t, Kept>{
              {}, {}, input, count, out, {}, kept, returned},
          context);
  }
}

}  // namespace detail

/// Copies the first item of each run of equal ones to `out`, in order, and leaves their number in `*kept`,
/// without waiting. The output may be the input.
template <class In, class Out, class Kept>
void unique(In in, count_t count, Out out, Kept kept, context_t& context) {
  detail::unique_to(detail::read_from(in), count, detail::unwrap(out), detail::unwrap(kept), nullptr,
                    context);
}

/// Waits, and returns the number kept.
template <class In, class Out>
std::int64_t unique(In in, count_t count, Out out, context_t& context) {
  std::int64_t kept = 0;
  detail::unique_to(detail::read_from(in), count, detail::unwrap(out), &kept, &kept, context);
  return kept;
}

/// `out` is as large as `in`, and `kept` has one item.
template <buffer In, buffer Out, buffer Kept>
void unique(const In& in, Out&& out, Kept&& kept, context_t& context) {
  const detail::call_name_t named("unique");
  gantry::unique(in.data(), detail::common_size(context, {{"in", in}, {"out", out}}), out.data(),
                 detail::only_item("kept", kept, context), context);
}

template <buffer In, buffer Out>
std::int64_t unique(const In& in, Out&& out, context_t& context) {
  const detail::call_name_t named("unique");
  return gantry::unique(in.data(), detail::common_size(context, {{"in", in}, {"out", out}}), out.data(),
                        context);
}

}  // namespace gantry
