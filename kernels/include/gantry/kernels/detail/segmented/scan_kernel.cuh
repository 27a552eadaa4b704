#pragma once

// The plain scan's tiles, over carries. A warp searches for its first segment while its items load.

#include <cstdint>

#include <gantry/kernels/detail/grid/tiles.cuh>
#include <gantry/kernels/detail/host/folds.cuh>
#include <gantry/kernels/detail/scan/head_flags.cuh>
#include <gantry/kernels/detail/segmented/head_marks.cuh>
#include <gantry/kernels/detail/segmented/merge_path.cuh>

namespace gantry::detail {

using warp_marks_t = head_marks_t<warp_size, head_flags_t>;

/// Marks where the `number` segments from `segment` on end, among `count` items from `first` on. Returns
/// false as soon as one ends beyond them.
template <class Segments>
GANTRY_DEVICE bool mark_ends(const warp_marks_t& marks, Segments& segments, std::int64_t segment, int number,
                             std::int64_t first, int count) {
  constexpr int rows = 8;  // Of 32 offsets, in each trip to memory.
  constexpr int step = rows * warp_size;
  auto starts = segments.from(segment);
#pragma unroll 1
  for (int passed = 0; passed < number; passed += step) {
    // The reads are not behind branches, so all are in flight together. The last may be repeated.
    std::int64_t ends[rows];
#pragma unroll
    for (int row = 0; row < rows; ++row)
      ends[row] = static_cast<std::int64_t>(starts(min(passed + row * warp_size + lane_id() + 1, number)));
#pragma unroll
    for (const std::int64_t end : ends) {
      const std::uint64_t place = static_cast<std::uint64_t>(end) - first;
      if (place < static_cast<unsigned>(count)) marks.mark(static_cast<unsigned>(place));
    }
    if (__any_sync(all_lanes, ends[rows - 1] >= first + count)) return false;
    const int ahead = passed + 2 * step;
    segments.prefetch_offsets(segment + ahead, max(min(number - ahead, 2 * step), 0));
  }
  return true;
}

/// Marks the segments that start among `count` items from `first` on.
template <class Segments>
GANTRY_DEVICE void mark_heads(const warp_marks_t& marks, Segments& segments, std::int64_t first, int count) {
  // More ends than any tile has items are mostly empty segments, whose run another search then passes.
  constexpr int batch = 4096;
  for (std::int64_t item = first, segment = 0;; item = segments.offset(segment) + 1) {
    segment = segments.template first_reaching<2 * warp_size>(item, segment);
    const int number = clamp_to(segments.count() - segment, batch);
    if (!mark_ends(marks, segments, segment, number, first, count) || number < batch) return;
    segment += batch;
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
