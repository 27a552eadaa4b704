#pragma once

#include <cstdint>

#include <gantry/context/abstract_context.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/host.cuh>
#include <gantry/kernels/detail/transform_kernel.cuh>

namespace gantry {
namespace detail {

template <class Op, class Out, class... Inputs>
constexpr bool host_can_transform() {
  if constexpr ((Inputs::on_host && ...) && host_can_call<Op, typename Inputs::item_t...>) {
    using result_t = visible_result_t<Op, typename Inputs::item_t...>;
    if constexpr (!std::is_void_v<result_t>)
      return host_can_write<Out, result_t> && check_output<Out, result_t>();
  }
  return false;
}

template <class Out, class Op, class... Inputs>
void transform_sources(const count_t& count, Out out, Op op, context_t& context, Inputs... inputs) {
  (check_itemwise(inputs, count, out), ...);

  mapped_source_t<Op, Inputs...> source{op, inputs...};
  if (!context.is_host()) {
    if (count.bound() > 0) transform_on_device(source, count, out, context);
  } else if constexpr (host_can_transform<Op, Out, Inputs...>()) {
    host::for_each([source, out](std::int64_t i) mutable { detail::write(out, i, source(i)); }, count.read());
  } else {
    refuse_on_host("transform");
  }
}

}  // namespace detail

/// Calls `f(i)` once for each index below `count`, in no set order.
template <class F>
void transform(F f, count_t count, context_t& context) {
  if (!context.is_host()) {
    if (count.bound() > 0) detail::for_each_on_device(detail::portable(f), count, context);
  } else if constexpr (detail::host_can_call<F, std::int64_t>) {
    if constexpr (requires(std::int64_t index) { f(index); }) detail::host::for_each(f, count.read());
  } else {
    detail::refuse_on_host("transform");
  }
}

/// `out[i] = op(in[i])`. The output may be the input.
template <class In, class Out, class Op>
void transform(In in, count_t count, Out out, Op op, context_t& context) {
  detail::transform_sources(count, detail::unwrap(out), detail::portable(op), context, detail::read_from(in));
}

/// `out[i] = op(in[i], in2[i])`. The output may be either input.
template <class In, class In2, class Out, class Op>
void transform(In in, In2 in2, count_t count, Out out, Op op, context_t& context) {
  detail::transform_sources(count, detail::unwrap(out), detail::portable(op), context, detail::read_from(in),
                            detail::read_from(in2));
}

}  // namespace gantry
