#pragma once

// The primitives over whole buffers: a `mem_t`, a span, or anything else with `data()` and `size()`.

#include <cstdint>
#include <string>
#include <type_traits>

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

/// The size that all the buffers share.
template <class First, class... Others>
std::int64_t common_size(const First& first, const Others&... others) {
  const auto size = static_cast<std::int64_t>(first.size());
  for (const std::int64_t other : {size, static_cast<std::int64_t>(others.size())...}) {
    if (other != size) {
      refuse("the buffers' sizes differ: " + std::to_string(size) + " and " + std::to_string(other) +
             " items");
    }
  }
  return size;
}

}  // namespace detail

template <buffer In, buffer Out, class Op>
void transform(const In& in, Out&& out, Op op, context_t& context) {
  gantry::transform(in.data(), detail::common_size(in, out), out.data(), op, context);
}

template <buffer In, buffer In2, buffer Out, class Op>
void transform(const In& in, const In2& in2, Out&& out, Op op, context_t& context) {
  gantry::transform(in.data(), in2.data(), detail::common_size(in, in2, out), out.data(), op, context);
}

template <buffer In, class Init, class Op>
auto reduce(const In& in, Init init, Op op, context_t& context) {
  return gantry::reduce(in.data(), detail::common_size(in), init, op, context);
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
  gantry::inclusive_scan(in.data(), detail::common_size(in, out), out.data(), op, context);
}

template <buffer In, buffer Out>
void inclusive_scan(const In& in, Out&& out, context_t& context) {
  gantry::inclusive_scan(in, out, cuda::std::plus<>{}, context);
}

template <buffer In, buffer Out, class Init, class Op>
void exclusive_scan(const In& in, Out&& out, Init init, Op op, context_t& context) {
  gantry::exclusive_scan(in.data(), detail::common_size(in, out), out.data(), init, op, context);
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
  return gantry::arg_min(in.data(), detail::common_size(in), context);
}

template <buffer In>
auto arg_max(const In& in, context_t& context) {
  return gantry::arg_max(in.data(), detail::common_size(in), context);
}

}  // namespace gantry
