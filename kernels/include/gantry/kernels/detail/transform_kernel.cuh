#pragma once

#include <algorithm>
#include <cstdint>

#include <gantry/context/kernel.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/arch.cuh>
#include <gantry/kernels/detail/checks.cuh>
#include <gantry/kernels/detail/launch.cuh>
#include <gantry/kernels/detail/sweep.cuh>
#include <gantry/kernels/detail/tuning.hpp>

namespace gantry::detail {

/// A source (see sources.cuh) of `op` over the items of one or two others.
template <class Op, class... Inputs>
struct mapped_source_t;

template <class Op, class A>
struct mapped_source_t<Op, A> {
  static constexpr int item_bytes = A::item_bytes;
  static constexpr bool packs = A::packs;

  Op op;
  A a;

  template <class Index>
    requires requires(Op& call, typename A::item_t x) { call(x); }
  GANTRY_HOST_DEVICE auto operator()(Index index) {
    check_device_operator<Op, typename A::item_t>();
    auto x = a(index);
    return op(x);
  }

  template <int N, int U>
  GANTRY_DEVICE auto fetch(std::int64_t first, int stride) {
    return [this, xs = a.template fetch<N, U>(first, stride)](int u, int j) {
      auto x = xs(u, j);
      return op(x);
    };
  }
};

template <class Op, class A, class B>
struct mapped_source_t<Op, A, B> {
  static constexpr int item_bytes = std::max(A::item_bytes, B::item_bytes);
  static constexpr bool packs = A::packs && B::packs;

  Op op;
  A a;
  B b;

  template <class Index>
    requires requires(Op& call, typename A::item_t x, typename B::item_t y) { call(x, y); }
  GANTRY_HOST_DEVICE auto operator()(Index index) {
    check_device_operator<Op, typename A::item_t, typename B::item_t>();
    auto x = a(index);
    auto y = b(index);
    return op(x, y);
  }

  template <int N, int U>
  GANTRY_DEVICE auto fetch(std::int64_t first, int stride) {
    return [this, xs = a.template fetch<N, U>(first, stride), ys = b.template fetch<N, U>(first, stride)](
               int u, int j) {
      auto x = xs(u, j);
      auto y = ys(u, j);
      return op(x, y);
    };
  }
};

template <class Source, class Out>
__global__ __launch_bounds__(tuning::transform_threads) void transform_kernel(Source source, count_t items,
                                                                              Out out, int warp_items) {
  constexpr bool callable = requires(std::int64_t index) { source(index); };
  static_assert(callable, "gantry: transform's operator must take one item from each input");
  if constexpr (callable) {
    if constexpr (check_output<Out, decltype(source(std::int64_t{}))>()) {
      await_predecessor();
      const std::int64_t count = items.read();
      // The first stretch also takes the items before the output's first aligned pack, so no other has any.
      const int head = items_before_aligned<sweep_shape_t<Source, Out>::pack_items>(out);
      for (std::int64_t start = grid_warp_id() * warp_items; start < count;
           start += grid_warps() * warp_items) {
        const std::int64_t first = start == 0 ? 0 : start + head;
        const int size = clamp_to(count - first, start == 0 ? warp_items + head : warp_items);
        map<store_t::plain>(source, first, size, out + first);
      }
    }
  }
}

template <class F>
__global__ __launch_bounds__(tuning::transform_threads) void for_each_kernel(F f, count_t items,
                                                                             int tile_items) {
  constexpr bool callable = requires(std::int64_t index) { f(index); };
  static_assert(callable, "gantry: transform's function must take an index");
  if constexpr (callable) {
    await_predecessor();
    const std::int64_t count = items.read();
    for (std::int64_t first = std::int64_t{blockIdx.x} * tile_items; first < count;
         first += std::int64_t{gridDim.x} * tile_items) {
      const int size = clamp_to(count - first, tile_items);
#pragma unroll 1
      for (int i = threadIdx.x; i < size; i += blockDim.x) {
        std::int64_t index = first + i;
        f(index);
      }
    }
  }
}

template <class Source, class Out>
void transform_on_device(Source source, count_t count, Out out, context_t& context) {
  using access_t = sweep_shape_t<Source, Out>;
  const kernel_t kernel(transform_kernel<Source, Out>, context);
  const auto shape = tuning::transform(kernel, count.bound(), access_t::pack_items,
                                       tuning::transform_depth(access_t::pack_items, access_t::item_bytes));
  launch_primitive(kernel, shape, context.stream(), source, count, out, shape.run * warp_size);
}

template <class F>
void for_each_on_device(F f, count_t count, context_t& context) {
  const kernel_t kernel(for_each_kernel<F>, context);
  const auto shape = tuning::transform(kernel, count.bound(), 1, 4);
  launch_primitive(kernel, shape, context.stream(), f, count, shape.tile_items());
}

}  // namespace gantry::detail
