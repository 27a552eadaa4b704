#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include <gantry/context/detail/kernel.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/arch.cuh>
#include <gantry/kernels/detail/checks.cuh>
#include <gantry/kernels/detail/launch.cuh>
#include <gantry/kernels/detail/sweep.cuh>
#include <gantry/kernels/detail/tuning.hpp>
#include <gantry/kernels/detail/warp_tile.cuh>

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

/// Items that do not fill vectors evenly leave through shared memory, so that the stores still do.
template <class Source, class Out>
struct transform_shape_t : sweep_shape_t<Source, Out> {
  using base_t = sweep_shape_t<Source, Out>;
  static constexpr int out_bytes = bytes_of<written_by_t<Out>>;
  static constexpr bool staged = std::is_pointer_v<Out> && !is_packable<Out> && out_bytes <= line_bytes;
  static constexpr int depth = tuning::transform_depth(base_t::packs, staged, base_t::item_bytes);
};

/// Each warp maps stretches of `warp_items`. The first is `shortfall` items short, so that the others start
/// at an aligned output.
template <class Source, class Out>
__global__ __launch_bounds__(tuning::transform_threads) void transform_kernel(Source source, count_t items,
                                                                              Out out, int warp_items,
                                                                              int shortfall) {
  using shape_t = transform_shape_t<Source, Out>;
  constexpr bool callable = requires(std::int64_t index) { source(index); };
  static_assert(callable, "gantry: transform's operator must take one item from each input");
  if constexpr (callable) {
    if constexpr (check_output<Out, decltype(source(std::int64_t{}))>()) {
      const std::int64_t count = await_count(items);
      for (std::int64_t start = grid_warp_id() * warp_items - shortfall; start < count;
           start += grid_warps() * warp_items) {
        const std::int64_t first = max(start, std::int64_t{0});
        const auto size = static_cast<int>(min(start + warp_items, count) - first);
        await_predecessor();
        if constexpr (shape_t::staged) {
          const warp_tile_t<written_by_t<Out>> tile(warp_items / warp_size, size);
          map<store_t::shared, shape_t::depth>(source, first, size, tile.data());
          if (size > 0) tile.store(out + first);
          __syncwarp();
        } else {
          map<store_t::global, shape_t::depth>(source, first, size, out + first);
        }
      }
    }
  }
}

template <class F>
__global__ __launch_bounds__(tuning::for_each_threads) void for_each_kernel(F f, count_t items,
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

/// How many items come before the first from which whole stretches are stored quickest.
template <class Shape, class Out>
int unaligned_items(const Out& out) {
  if constexpr (Shape::staged) {
    for (int items = 0; items < warp_size; ++items) {
      if ((misalignment(out, sector_bytes) + items * Shape::out_bytes) % sector_bytes == 0) return items;
    }
  }
  return items_before_aligned<Shape::pack_items>(out);
}

template <class Source, class Out>
void transform_on_device(Source source, count_t count, Out out, context_t& context) {
  using shape_t = transform_shape_t<Source, Out>;
  const kernel_t kernel(transform_kernel<Source, Out>, context);
  tuning::shape_t shape = tuning::transform(kernel, count.bound(),
                                            {.pack_items = shape_t::pack_items,
                                             .depth = shape_t::depth,
                                             .packs = shape_t::packs,
                                             .staged_bytes = shape_t::staged ? shape_t::out_bytes : 0});
  const int warp_items = shape.run * warp_size;
  const int shortfall = (warp_items - unaligned_items<shape_t>(out)) % warp_items;
  shape.cover(count.bound() + shortfall, kernel.max_blocks());
  launch_primitive(kernel, shape, context.stream(), source, count, out, warp_items, shortfall);
}

template <class F>
void for_each_on_device(F f, count_t count, context_t& context) {
  const kernel_t kernel(for_each_kernel<F>, context);
  const auto shape = tuning::for_each(kernel, count.bound());
  launch_primitive(kernel, shape, context.stream(), f, count, shape.tile_items());
}

}  // namespace gantry::detail
