#pragma once

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/checks.cuh>
#include <gantry/kernels/detail/grid/launch.cuh>
#include <gantry/kernels/detail/host/loops.cuh>
#include <gantry/kernels/detail/transform/mapped_input.cuh>
#include <gantry/kernels/detail/transform/tuning.hpp>
#include <gantry/kernels/detail/warp/warp_tile.cuh>

namespace gantry::detail {

template <class Op, class Out, class... Inputs>
constexpr bool host_can_transform() {
  if constexpr ((Inputs::on_host && ...) && host_can_call<Op, typename Inputs::item_t...>) {
    using result_t = visible_result_t<Op, typename Inputs::item_t...>;
    if constexpr (!std::is_void_v<result_t>)
      return host_can_write<Out, result_t> && check_output<Out, result_t>();
  }
  return false;
}

/// Each warp maps stretches of `warp_items`. The first is `shortfall` items short, so that the others start
/// at an aligned output.
template <class Out, class Op, class... Inputs>
struct transform_job_t {
  using input_t = mapped_input_t<Op, Inputs...>;
  using access_t = sweep_shape_t<input_t, Out>;
  static constexpr int out_bytes = bytes_of<written_by_t<Out>>;
  /// Items that do not fill vectors evenly leave through shared memory, so that the stores still do.
  static constexpr bool staged = std::is_pointer_v<Out> && !is_packable<Out> && out_bytes <= line_bytes;
  static constexpr int depth = tuning::transform_depth(access_t::packs, staged, access_t::item_bytes,
                                                       ((Inputs::item_bytes != input_t::item_bytes) || ...));
  /// An output that is wider than its inputs would push them, and itself, out of L2.
  static constexpr store_t store_kind =
      access_t::packs && out_bytes > input_t::item_bytes ? store_t::streaming : store_t::global;
  static constexpr bool runs_on_host = host_can_transform<Op, Out, Inputs...>();
  static constexpr int most_threads = tuning::transform_threads;
  static constexpr int fewest_blocks = 0;

  input_t input;
  count_t count;
  Out out;
  int warp_items = 0;
  int shortfall = 0;

  GANTRY_DEVICE void run() {
    constexpr bool callable = requires(std::int64_t index) { input(index); };
    static_assert(callable, "gantry: transform's operator must take one item from each input");
    if constexpr (callable) {
      if constexpr (check_output<Out, read_by_t<input_t>>()) map_stretches(count.read());
    }
  }

  void on_gpu(context_t& context) {
    if (count.bound() == 0) return;
    const kernel_t kernel = kernel_for<transform_job_t>(context);
    shape_t shape = tuning::transform(kernel, count.bound(),
                                      {.pack_items = access_t::pack_items,
                                       .depth = depth,
                                       .packs = access_t::packs,
                                       .staged_bytes = staged ? out_bytes : 0});
    warp_items = shape.run * warp_size;
    shortfall = (warp_items - unaligned_items()) % warp_items;
    shape.cover(kernel, count.bound() + shortfall);
    shape.fit_to(kernel, count);
    launch_job(kernel, shape, *this, context.stream());
  }

  void on_host() {
    host::for_each([from = input, to = out](std::int64_t i) mutable { detail::write(to, i, from(i)); },
                   count.read());
  }

 private:
  GANTRY_DEVICE void map_stretches(std::int64_t items) {
    for (std::int64_t start = grid_warp_id() * warp_items - shortfall; start < items;
         start += grid_warps() * warp_items) {
      const std::int64_t first = max(start, std::int64_t{0});
      const auto size = static_cast<int>(min(start + warp_items, items) - first);
      if constexpr (staged) {
        const warp_tile_t<written_by_t<Out>> tile(warp_items / warp_size, size);
        map<store_t::shared, depth>(input, first, size, tile.data());
        if (size > 0) tile.store(out + first);
        __syncwarp();
      } else {
        map<store_kind, depth>(input, first, size, out + first);
      }
    }
  }

  /// How many items come before the first from which whole stretches are stored quickest.
  int unaligned_items() const {
    if constexpr (staged) {
      for (int items = 0; items < warp_size; ++items) {
        if ((misalignment(out, sector_bytes) + items * out_bytes) % sector_bytes == 0) return items;
      }
    }
    return items_before_aligned<access_t::pack_items>(out);
  }
};

template <class F>
struct for_each_job_t {
  static constexpr bool runs_on_host = host_can_call<F, std::int64_t>;
  static constexpr int most_threads = tuning::transform_threads;
  static constexpr int fewest_blocks = 0;

  F f;
  count_t count;
  int tile_items = 0;

  GANTRY_DEVICE void run() {
    constexpr bool callable = requires(std::int64_t index) { f(index); };
    static_assert(callable, "gantry: transform's function must take an index");
    if constexpr (callable) {
      const std::int64_t items = count.read();
      for (std::int64_t first = std::int64_t{blockIdx.x} * tile_items; first < items;
           first += std::int64_t{gridDim.x} * tile_items) {
        const int size = clamp_to(items - first, tile_items);
#pragma unroll 1
        for (int i = threadIdx.x; i < size; i += blockDim.x) {
          std::int64_t index = first + i;
          f(index);
        }
      }
    }
  }

  void on_gpu(context_t& context) {
    if (count.bound() == 0) return;
    const kernel_t kernel = kernel_for<for_each_job_t>(context);
    const shape_t shape = tuning::for_each(kernel, count);
    tile_items = shape.tile_items();
    launch_job(kernel, shape, *this, context.stream());
  }

  void on_host() {
    if constexpr (requires(std::int64_t index) { f(index); }) host::for_each(f, count.read());
  }
};

}  // namespace gantry::detail
