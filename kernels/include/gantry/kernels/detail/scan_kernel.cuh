#pragma once

// Scan in one launch and one pass over memory: a block stages a tile, folds it, looks back for its prefix,
// scans it in place and writes it out.

#include <cstdint>
#include <type_traits>

#include <gantry/context/kernel.hpp>
#include <gantry/context/tagged_words.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/checks.cuh>
#include <gantry/kernels/detail/launch.cuh>
#include <gantry/kernels/detail/look_back.cuh>
#include <gantry/kernels/detail/warp_tile.cuh>

namespace gantry::detail {

template <class T, class Init, class Source, class Out, class Total, class Op>
struct scan_job_t {
  static constexpr int most_threads = tuning::block_threads(sizeof(T));
  using engine_t = look_back_t<T, most_threads / warp_size>;

  Source source;
  count_t count;
  Out out;
  Total total;  // May be a null pointer.
  Init init;  // A `T`, or `no_init_t`.
  Op op;
  int run = 0;
  int prefetch_items = 0;
  slots_t<T> slots{};
};

/// Has L2 fetch the tile that starts at `first`, for whichever block comes to it.
template <class Source>
GANTRY_DEVICE void prefetch_tile(const Source& source, std::int64_t first, int tile_items, std::int64_t count) {
  if constexpr (std::is_pointer_v<decltype(pointer_of(source))>) {
    if (threadIdx.x == 0 && first < count) {
      prefetch(source.items + first, clamp_to(count - first, tile_items) * Source::item_bytes);
    }
  }
}

template <class T, class Init, class Source, class Out, class Total, class Op>
GANTRY_DEVICE void scan_grid(scan_job_t<T, Init, Source, Out, Total, Op>& job) {
  using engine_t = typename scan_job_t<T, Init, Source, Out, Total, Op>::engine_t;
  __shared__ typename engine_t::shared_t shared;

  const std::int64_t count = job.count.read();
  constexpr bool exclusive = std::is_same_v<Init, T>;
  if constexpr (exclusive) {
    if (count == 0 && blockIdx.x == 0 && threadIdx.x == 0) write_total(job.total, job.init);
  }

  const int tile_items = job.run * blockDim.x;
  engine_t engine(job.slots, shared);
  engine.for_each_tile(count, tile_items, [&](std::int64_t tile_first) {
    if (job.prefetch_items > 0) prefetch_tile(job.source, tile_first + job.prefetch_items, tile_items, count);
    const std::int64_t first = tile_first + warp_id() * warp_size * job.run;
    warp_tile_t<T> tile(job.run, count - first);
    tile.load(job.source, first);

    partial_t<T> mine;
    tile.for_each([&](const T& item) { mine.append(job.op, item); });
    partial_t<T> running;
    if constexpr (exclusive) running.reset(job.init);
    engine.append_prefix(running, mine, job.op);

    tile.update([&](const T& item) {
      const partial_t<T> before = running;
      running.append(job.op, item);
      return exclusive ? *before : *running;
    });
    if (mine.present && first + lane_id() * job.run + tile.mine() == count) write_total(job.total, *running);
    if (tile.count() > 0) tile.store(job.out + first);
  });
}

template <class T, class Init, class Source, class Out, class Total, class Op>
__global__ __launch_bounds__(tuning::block_threads(sizeof(T))) void scan_kernel(
    scan_job_t<T, Init, Source, Out, Total, Op> job) {
  if constexpr (check_items<Source, T>() && check_operator<Op, T>()) {
    await_predecessor();
    scan_grid(job);
  }
}

template <class T, class Init, class Source, class Out, class Total, class Op>
void scan_on_device(scan_job_t<T, Init, Source, Out, Total, Op> job, context_t& context) {
  const kernel_t kernel(scan_kernel<T, Init, Source, Out, Total, Op>, context);
  const cudaDeviceProp& props = context.props();
  const tuning::shape_t shape = tuning::scan(kernel, props, job.count.bound(), sizeof(T));
  job.run = shape.run;
  if (shape.tiles > kernel.resident_blocks(shape.threads, shape.shared_bytes)) {
    job.prefetch_items = tuning::scan_prefetch_bytes(props) / static_cast<int>(sizeof(T));
  }

  cudaStream_t const stream = context.stream();
  const tagged_words_t words(context, stream, decltype(job)::engine_t::words_for(shape.tiles));
  job.slots = {words.words(), words.epoch()};
  launch_primitive(kernel, shape, stream, job);
}

}  // namespace gantry::detail
