#pragma once

// A single-pass scan. Each lane folds its run of the tile, gets the fold of everything before it from the
// look-back, and goes over its run again to write the results.

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/grid/tiles.cuh>
#include <gantry/kernels/detail/host/folds.cuh>
#include <gantry/kernels/detail/scan/step.cuh>

namespace gantry::detail {

template <class T, class Init, class Input, class Out, class Total, class Op>
struct scan_job_t : tile_engine_t<T, T> {
  static constexpr bool runs_on_host =
      host_can_fold<Input, T, Op>() && host_can_write<Out, T> && host_can_write<Total, T>;

  Input input;
  count_t count;
  Out out;
  Total total;  // May be a null pointer.
  Init init;    // A `T`, or `no_init_t`.
  Op op;
  bool streams = false;

  GANTRY_DEVICE void run() {
    if constexpr (check_fold<Input, T, Op, Out, Total>()) {
      const std::int64_t items = count.read();
      if constexpr (std::is_same_v<Init, T>) {
        if (items == 0 && blockIdx.x == 0 && threadIdx.x == 0) write_total(total, init);
      }

      typename scan_job_t::prefixes_t prefixes(this->slots);
      const auto scan_tile = [&](std::int64_t first, warp_tile_t<T>& tile) {
        tile.await();
        partial_t<T> mine;
        tile.for_each([&](const T& item) { mine.append(op, item); });
        partial_t<T> running = start_of<T>(init);
        prefixes.append_prefix(running, mine, op);

        tile.update([&](const T& item) { return scan_step<Init>(running, item, op); });
        if (mine.present && first + tile.my_first() + tile.mine() == items) write_total(total, *running);
        if (tile.count() > 0) tile.store(out + first, widens && streams);
      };
      decltype(auto) source = staged_input();
      this->for_each_tile(prefixes, 0, items, scan_tile, source);
    }
  }

  void on_gpu(context_t& context) {
    tuning::staging_t staging = tuning::staging<T>();
    staging.from_memory = reads_memory<Input>;
    streams = widens && tuning::fits_l2(context.limits(), count.bound(), Input::item_bytes + sizeof(T));
    if (count.bound() > 0 || (std::is_same_v<Init, T> && is_wanted(total)))
      launch_tiles(*this, count, staging, /*covers_count=*/true, context);
  }

  void on_host() { host::scan<T>(input, 0, count.read(), out, total, init, op); }

 private:
  /// A wider output would push the input out of L2, so where both could stay there, it is streamed.
  static constexpr bool widens = reads_memory<Input> && Input::item_bytes < sizeof(T);

  /// A function of the index may branch. Pairs of 8-byte items divide a run evenly; narrower items lose more
  /// by being read as neighbours than they gain.
  GANTRY_DEVICE decltype(auto) staged_input() {
    if constexpr (Input::item_bytes == 0 && sizeof(T) == 8) {
      return neighbours_input_t<Input, /*pack_items=*/2, /*depth=*/3>{input};
    } else {
      return (input);
    }
  }
};

}  // namespace gantry::detail
