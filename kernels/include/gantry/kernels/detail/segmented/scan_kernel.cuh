#pragma once

// The plain scan's tiles, over carries. A warp searches for its first segment while its items load.

#include <cstdint>

#include <gantry/kernels/detail/grid/tiles.cuh>
#include <gantry/kernels/detail/host/folds.cuh>
#include <gantry/kernels/detail/scan/head_flags.cuh>
#include <gantry/kernels/detail/segmented/ends.cuh>
#include <gantry/kernels/detail/segmented/head_marks.cuh>

namespace gantry::detail {

using warp_marks_t = head_marks_t<warp_size, head_flags_t>;

/// Marks the segments that start among `count` items from `first` on.
template <class Segments>
GANTRY_DEVICE void mark_heads(const warp_marks_t& marks, Segments& segments, std::int64_t first, int count) {
  // More ends than any tile has items are mostly empty segments, whose run another search then passes.
  constexpr int batch = 4096;
  for (std::int64_t item = first, segment = 0;; segment += batch) {
    segment = segments.template first_reaching<warp_size>(item, segment);
    // From the item before, so that the ends which the search has left to pass are at 0.
    const stretch_t stretch{first - 1, segment, count, clamp_to(segments.count() - segment, batch)};
    segment_ends_t ends(segments, stretch);
    ends.visit_up_to(0, count, [&](int /*segment*/, int end) {
      if (end > 0) marks.mark(end - 1);
    });
    if (ends.next() < batch) return;
    item = first + ends.read(batch - 1);
  }
}

template <class T, class Init, class Input, class Offsets, class Out, class Op>
struct segmented_scan_job_t : tile_engine_t<carry_t<T>, T> {
  static constexpr bool runs_on_host =
      host_can_fold<Input, T, Op>() && Offsets::on_host && host_can_write<Out, T>;

  Input input;
  count_t count;
  segmentation_t<Offsets> segmentation;
  Out out;
  Init init;  // A `T`, or `no_init_t`.
  Op op;

  GANTRY_DEVICE void run() {
    if constexpr (check_fold<Input, T, Op, Out>()) {
      segments_t segments(segmentation, count.read());
      typename segmented_scan_job_t::prefixes_t prefixes(this->slots);
      const auto scan_tile = [&](std::int64_t first, warp_tile_t<T>& tile) {
        __shared__ warp_marks_t::words_t words[tuning::block_threads(1) / warp_size];
        const warp_marks_t marks(words[warp_id()]);
        __syncwarp();
        marks.clear(lane_id());
        __syncwarp();
        if (tile.count() > 0) mark_heads(marks, segments, first, tile.count());
        tile.await();
        scan_segments_of(prefixes, tile, marks.flags(tile.my_first(), tile.mine()), init, op);
        if (tile.count() > 0) tile.store(out + first);
      };
      this->for_each_tile(prefixes, segments.begin(), segments.end(), scan_tile, input);
    }
  }

  void on_gpu(context_t& context) {
    if (count.bound() == 0 || segmentation.segments.bound() == 0) return;
    // The offsets say which items are scanned.
    launch_tiles(*this, count, tuning::staging<T>(most_flagged_run), /*covers_count=*/false, context);
  }

  void on_host() {
    segments_t(segmentation, count.read())
        .for_each([&](std::int64_t /*segment*/, std::int64_t first, std::int64_t last) {
          host::scan<T>(input, first, last, out, static_cast<T*>(nullptr), init, op);
        });
  }
};

}  // namespace gantry::detail
