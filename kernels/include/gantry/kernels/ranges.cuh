#pragma once

// The primitives over whole buffers: a `mem_t`, a span, or anything else with `data()` and `size()`.

#include <cstdint>
#include <string>
#include <type_traits>

#include <gantry/context/error.hpp>
#include <gantry/context/mem.hpp>
#include <gantry/kernels/arg_reduce.cuh>
#include <gantry/kernels/reduce.cuh>
#include <gantry/kernels/scan.cuh>
#include <gantry/kernels/transform.cuh>

namespace gantry {

template <class R>
concept buffer = requires(R& range) {
  requires std::is_pointer_v<decltype(range.data())>;
  static_cast<std::int64_t>(range.size());
};

namespace detail {

template <class R>
using buffer_item_t = item_of_t<decltype(std::declval<R&>().data())>;

/// A kernel that touched a `std::vector` would end all work on the device, so such a buffer is refused.
inline void check_gpu_reaches(const void* data, context_t& context) {
  if (context.props().pageableMemoryAccess != 0) return;
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, data), "cudaPointerGetAttributes");
  if (attributes.type == cudaMemoryTypeUnregistered)
    refuse("a GPU cannot reach this buffer in ordinary host memory: copy it with to_mem");
}

template <class R>
void check_reachable(const R& range, bool on_host, context_t& context) {
  if (range.size() == 0) return;
  if constexpr (std::is_same_v<R, mem_t<buffer_item_t<R>>>) {
    if (&range.context() == &context || range.context().is_host() == on_host) return;
    if (on_host && range.space() == memory_space_device)
      refuse("a host context cannot reach a buffer on a GPU");
  }
  if (!on_host) check_gpu_reaches(range.data(), context);
}

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_sizes(std::int64_t size, std::int64_t other) {
  refuse("the buffers' sizes differ: " + std::to_string(size) + " and " + std::to_string(other) + " items");
}

/// The size that all the buffers share. The context must be able to reach them.
template <class First, class... Others>
[[gnu::always_inline]] inline std::int64_t common_size(context_t& context, const First& first,
                                                       const Others&... others) {
  const bool on_host = context.is_host();
  check_reachable(first, on_host, context);
  (check_reachable(others, on_host, context), ...);
  const auto size = static_cast<std::int64_t>(first.size());
  for (const std::int64_t other : {size, static_cast<std::int64_t>(others.size())...}) {
    if (other != size) refuse_sizes(size, other);
  }
  return size;
}

}  // namespace detail

template <buffer In, buffer Out, class Op>
void transform(const In& in, Out&& out, Op op, context_t& context) {
  gantry::transform(in.data(), detail::common_size(context, in, out), out.data(), op, context);
}

template <buffer In, buffer In2, buffer Out, class Op>
void transform(const In& in, const In2& in2, Out&& out, Op op, context_t& context) {
  gantry::transform(in.data(), in2.data(), detail::common_size(context, in, in2, out), out.data(), op,
                    context);
}

template <buffer In, class Init, class Op>
auto reduce(const In& in, Init init, Op op, context_t& context) {
  return gantry::reduce(in.data(), detail::common_size(context, in), init, op, context);
}

/// The sum, from `init`.
template <buffer In, class Init>
auto reduce(const In& in, Init init, context_t& context) {
  static_assert(std::is_convertible_v<Init, detail::buffer_item_t<In>> ||
                    std::is_convertible_v<detail::buffer_item_t<In>, Init>,
                "gantry: an operator needs an init before it: reduce(x, init, op, context)");
  return gantry::reduce(in, init, cuda::std::plus<>{}, context);
}

/// The sum, in the items' own type.
template <buffer In>
auto reduce(const In& in, context_t& context) {
  return gantry::reduce(in, detail::buffer_item_t<In>{}, context);
}

template <buffer In, buffer Out, class Op>
void inclusive_scan(const In& in, Out&& out, Op op, context_t& context) {
  gantry::inclusive_scan(in.data(), detail::common_size(context, in, out), out.data(), op, context);
}

template <buffer In, buffer Out>
void inclusive_scan(const In& in, Out&& out, context_t& context) {
  gantry::inclusive_scan(in, out, cuda::std::plus<>{}, context);
}

template <buffer In, buffer Out, class Init, class Op>
void exclusive_scan(const In& in, Out&& out, Init init, Op op, context_t& context) {
  gantry::exclusive_scan(in.data(), detail::common_size(context, in, out), out.data(), init, op, context);
}

template <buffer In, buffer Out, class Init>
void exclusive_scan(const In& in, Out&& out, Init init, context_t& context) {
  gantry::exclusive_scan(in, out, init, cuda::std::plus<>{}, context);
}

template <buffer In, buffer Out>
void exclusive_scan(const In& in, Out&& out, context_t& context) {
  gantry::exclusive_scan(in, out, detail::buffer_item_t<Out>{}, context);
}

template <buffer In>
auto arg_min(const In& in, context_t& context) {
  return gantry::arg_min(in.data(), detail::common_size(context, in), context);
}

template <buffer In>
auto arg_max(const In& in, context_t& context) {
  return gantry::arg_max(in.data(), detail::common_size(context, in), context);
}

}  // namespace gantry
