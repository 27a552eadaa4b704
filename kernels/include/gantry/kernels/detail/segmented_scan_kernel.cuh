#pragma once

// The plain scan's tiles, over carries. A warp searches for its first segment while its items load.

#include <cstdint>

#include <gantry/kernels/detail/segment_heads.cuh>
#include <gantry/kernels/detail/segments.cuh>
#include <gantry/kernels/detail/tiles.cuh>

namespace gantry::detail {

template <class T, class Init, class Source, class Offsets, class Out, class Op>
struct segmented_scan_job_t {
  Source source;
  count_t count;
  segmentation_t<Offsets> segmentation;
  Out out;
  Init init;  // A `T`, or `no_init_t`.
  Op op;
  tiles_t<T, carry_t<T>> tiles{};
};

template <class T, class Init, class Source, class Offsets, class Out, class Op>
__global__
__launch_bounds__((tiles_t<T, T>::most_threads), (tiles_t<T, T>::least_blocks)) void segmented_scan_kernel(
    segmented_scan_job_t<T, Init, Source, Offsets, Out, Op> job) {
  if constexpr (check_items<Source, T>() && check_operator<Op, T>()) {
    await_predecessor();
    segments_t segments(job.segmentation, job.count.read());
    join_carries_t<Op> join{job.op};

    const auto scan_tile = [&](auto& engine, warp_tile_t<T>& tile, std::int64_t first) {
      heads_t heads;
      if (tile.count() > 0) {
        segments.template for_each_end<true>(segments.first_reaching(first), segments.count(), first,
                                             tile.count() - 1,
                                             [&](std::int64_t /*segment*/, int end) { heads.mark(end); });
      }
      tile.await();
      partial_t<carry_t<T>> before{carry_t<T>{start_of<T>(job.init)}, true};
      engine.append_prefix(before, heads.fold(tile, job.tiles.run, job.init, job.op), join);
      heads.scan(tile, (*before).fold, job.init, job.op);
      if (tile.count() > 0) tile.store(job.out + first);
    };
    job.tiles.for_each(job.source, segments.begin(), segments.end(), scan_tile);
  }
}

}  // namespace gantry::detail
