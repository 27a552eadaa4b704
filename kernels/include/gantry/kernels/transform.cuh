#pragma once

#include <gantry/context/buffer.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/entry.cuh>
#include <gantry/kernels/detail/transform/kernel.cuh>

namespace gantry {
namespace detail {

template <class Out, class Op, class... Inputs>
void transform_inputs(const count_t& count, Out out, Op op, context_t& context, Inputs... inputs) {
  const call_name_t named("transform");
  (check_itemwise(inputs, count, out), ...);
  const std::size_t bytes = bytes_at<Out>(count.bound()) + (bytes_of_pass<Inputs>(count.bound()) + ...);
  enter({"transform", count.bound(), bytes}, transform_job_t<Out, Op, Inputs...>{{op, inputs...}, count, out},
        context);
}

}  // namespace detail

/// Calls `f(i)` once for each index below `count`, in no set order.
template <class F>
void transform(F f, count_t count, context_t& context) {
  detail::enter({"transform", count.bound()},
                detail::for_each_job_t<decltype(detail::portable(f))>{detail::portable(f), count}, context);
}

/// `out[i] = op(in[i])`. The output may be the input.
template <class In, class Out, class Op>
void transform(In in, count_t count, Out out, Op op, context_t& context) {
  detail::transform_inputs(count, detail::unwrap(out), detail::portable(op), context, detail::read_from(in));
}

/// `out[i] = op(in[i], in2[i])`. The output may be either input.
template <class In, class In2, class Out, class Op>
void transform(In in, In2 in2, count_t count, Out out, Op op, context_t& context) {
  detail::transform_inputs(count, detail::unwrap(out), detail::portable(op), context, detail::read_from(in),
                           detail::read_from(in2));
}

template <buffer In, buffer Out, class Op>
void transform(const In& in, Out&& out, Op op, context_t& context) {
  const detail::call_name_t named("transform");
  gantry::transform(in.data(), detail::common_size(context, {{"in", in}, {"out", out}}), out.data(), op,
                    context);
}

template <buffer In, buffer In2, buffer Out, class Op>
void transform(const In& in, const In2& in2, Out&& out, Op op, context_t& context) {
  const detail::call_name_t named("transform");
  gantry::transform(in.data(), in2.data(),
                    detail::common_size(context, {{"in", in}, {"in2", in2}, {"out", out}}), out.data(), op,
                    context);
}

}  // namespace gantry
