#pragma once

// Reduces rows of one length that fit a warp's tile. A tile holds whole rows, so there is nothing to search
// for, no head flags and no look-back. A few lanes fold a part of a row each, and then join their parts.

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/detail/core/checks.cuh>
#include <gantry/kernels/detail/grid/launch.cuh>
#include <gantry/kernels/detail/segmented/merge_path.cuh>
#include <gantry/kernels/detail/segmented/tuning.hpp>
#include <gantry/kernels/detail/segmented/window.cuh>

namespace gantry::detail {

/// `Init` is `T`, or `no_init_t` where no row is empty.
template <class T, class Init, class Input, class Out, class Op>
struct reduce_rows_job_t {
  using staged_t = staged_as_t<T, Input>;
  static constexpr int most_threads = tuning::block_threads(sizeof(T));
  static constexpr int fewest_blocks = 0;

  Input input;
  count_t count;
  segmentation_t<fixed_offsets_t> segmentation;
  Out out;
  Init init;
  Op op;
  tuning::rows_layout_t layout{};

  GANTRY_DEVICE void run() {
    if constexpr (check_fold<Input, T, Op, Out>()) {
      const auto length = static_cast<int>(segmentation.offsets.length);
      const std::int64_t rows = segmentation.segments.read();
      const std::int64_t end = min(count.read(), rows * length);
      for (std::int64_t first = grid_warp_id() * layout.rows; first < rows;
           first += grid_warps() * layout.rows) {
        warp_tile_t<staged_t> tile(layout.run, clamp_to(end - first * length, layout.rows * length));
        tile.load(input, first * length);
        tile.await();
        fold_rows(tile, first, clamp_to(rows - first, layout.rows), length);
        __syncwarp();
      }
    }
  }

  /// Queues nothing, and returns false, if a row is too long.
  bool launch(context_t& context) {
    const std::int64_t length = segmentation.offsets.length;
    const std::int64_t rows = segmentation.segments.bound();
    constexpr int item_bytes = sizeof(staged_t);
    const auto& tuning = tuned<tuning::segmented_t>;
    if (length > tuning.longest_row_bytes / item_bytes) return false;
    const kernel_t kernel = kernel_for<reduce_rows_job_t>(context);
    layout = tuning::rows_layout(kernel.limits(), static_cast<int>(length), rows, item_bytes);
    const std::size_t thread_bytes = layout.run * item_bytes + tuning::tile_slack / warp_size;
    if (thread_bytes * warp_size > kernel.max_shared_bytes()) return false;
    const auto wanted = static_cast<int>(
        clamp(tuning.rows_block_bytes / static_cast<int>(thread_bytes), warp_size, tuning.rows_threads));
    shape_t shape{.threads = fit_threads(kernel, wanted, thread_bytes), .run = 1};
    shape.shared_bytes = shape.threads * thread_bytes;
    shape.cover(kernel, ceil_div(rows, layout.rows) * warp_size);
    launch_job(kernel, shape, *this, context.stream());
    return true;
  }

 private:
  GANTRY_DEVICE void fold_rows(const warp_tile_t<staged_t>& tile, std::int64_t first_row, int rows,
                               int length) {
    const int lanes = 1 << layout.log_lanes;
    const int lane = lane_id() & (lanes - 1);
    const int skipped = lane * layout.part;
#pragma unroll 1
    for (int step = 0; step < rows; step += warp_size >> layout.log_lanes) {
      const int row = step + (lane_id() >> layout.log_lanes);
      // What is left of the row from this lane's part on.
      const int first = row * length + skipped;
      const int left = min(length - skipped, tile.count() - first);
      raw_t<T> fold;
      if (left > 0) fold.set(fold_run<T>(tile, first, min(left, layout.part), op));
#pragma unroll 1
      for (int distance = 1; distance < lanes; distance *= 2) {
        const T next = detail::shuffle(fold.value, lane_id() + distance);
        if (left > distance * layout.part) fold.set(detail::combine(op, fold.value, next));
      }
      if (lane > 0 || row >= rows) continue;
      if constexpr (std::is_same_v<Init, T>) {
        detail::write(out, first_row + row, left > 0 ? detail::combine(op, init, fold.value) : init);
      } else if (left > 0) {
        detail::write(out, first_row + row, fold.value);
      }
    }
  }
};

}  // namespace gantry::detail
