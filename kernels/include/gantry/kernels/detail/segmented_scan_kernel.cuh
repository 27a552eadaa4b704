#pragma once

// The plain scan's tiles, over carries. A warp searches for its first segment while its items load.

#include <cstdint>

#include <gantry/kernels/detail/segment_ends.cuh>
#include <gantry/kernels/detail/segment_heads.cuh>
#include <gantry/kernels/detail/tiles.cuh>

namespace gantry::detail {

template <class T, class Init, class Source, class Offsets, class Out, class Op>
struct segmented_scan_job_t {
  static constexpr looking_back_t known{.tiles_known = false};  // The offsets say which items are scanned.

  Source source;
  count_t count;
  segmentation_t<Offsets> segmentation;
  Out out;
  Init init;  // A `T`, or `no_init_t`.
  Op op;
  tiles_t<T, carry_t<T>> tiles{};
};

/// Marks the segments that start among `count` items from `first` on.
template <class Segments>
GANTRY_DEVICE void mark_heads(const heads_t& heads, Segments& segments, std::int64_t first, int count) {
  // More ends than any tile has items are mostly empty segments, whose run another search then passes.
  constexpr int batch = 4096;
  for (std::int64_t item = first, segment = 0;; segment += batch) {
    segment = segments.first_reaching(item, segment);
    const stretch_t stretch{first, segment, count, clamp_to(segments.count() - segment, batch)};
    segment_ends_t ends(segments, stretch);
    ends.visit_up_to(0, count - 1, [&](int /*segment*/, int end) { heads.mark(end); });
    if (ends.next() < batch) return;
    item = first + ends.read(batch - 1) + 1;
  }
}

template <class T, class Init, class Source, class Offsets, class Out, class Op>
__global__ GANTRY_TILE_BOUNDS(T) void segmented_scan_kernel(
    segmented_scan_job_t<T, Init, Source, Offsets, Out, Op> job) {
  if constexpr (check_items<Source, T>() && check_operator<Op, T>()) {
    auto engine = job.tiles.start();
    await_predecessor();
    segments_t segments(job.segmentation, job.count.read());
    join_carries_t<Op> join{job.op};

    const auto scan_tile = [&](warp_tile_t<T>& tile, std::int64_t first) {
      heads_t heads;
      if (tile.count() > 0) mark_heads(heads, segments, first, tile.count());
      tile.await();
      partial_t<carry_t<T>> before{carry_t<T>{start_of<T>(job.init)}, true};
      engine.append_prefix(before, heads.fold(tile, job.tiles.run, job.init, job.op), join);
      heads.scan(tile, (*before).fold, job.init, job.op);
      if (tile.count() > 0) tile.store(job.out + first);
    };
    job.tiles.for_each(engine, job.source, segments.begin(), segments.end(), scan_tile);
  }
}

}  // namespace gantry::detail
