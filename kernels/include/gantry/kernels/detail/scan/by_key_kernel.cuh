#pragma once

// A scan that starts again at each new key. Keys and values are staged together, and the keys give the heads.

#include <cstdint>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/order.cuh>
#include <gantry/kernels/detail/grid/tiles.cuh>
#include <gantry/kernels/detail/host/folds.cuh>
#include <gantry/kernels/detail/host/runs.cuh>
#include <gantry/kernels/detail/scan/head_flags.cuh>

namespace gantry::detail {

template <class T, class Init, class Keys, class Values, class Out, class Op,
          class Key = typename Keys::item_t>
struct scan_by_key_job_t : tile_engine_t<carry_t<T>, Key, T> {
  using equal_t = equal_keys_t<Key>;
  static constexpr bool runs_on_host =
      Keys::on_host && equal_t::runs_on_host && host_can_fold<Values, T, Op>() && host_can_write<Out, T>;

  Keys keys;
  Values values;
  count_t count;
  Out out;
  Init init;  // A `T`, or `no_init_t`.
  Op op;

  GANTRY_DEVICE void run() {
    if constexpr (check_fold<Values, T, Op, Out>()) {
      typename scan_by_key_job_t::prefixes_t prefixes(this->slots);
      const auto scan_tile = [&](std::int64_t first, warp_tile_t<Key>& key_tile, warp_tile_t<T>& tile) {
        const partial_t<Key> before = key_before_tile(keys, first, key_tile);
        key_tile.await();
        tile.await();
        scan_segments_of(prefixes, tile, flag_new_keys<warp_tile_t<T>::pack_items>(key_tile, before), init,
                         op);
        if (tile.count() > 0) tile.store(out + first);
      };
      this->for_each_tile(prefixes, 0, count.read(), scan_tile, keys, values);
    }
  }

  void on_gpu(context_t& context) {
    // Whole packs of narrower keys would put the values of all lanes on one bank.
    tuning::staging_t staging = tuning::staging<Key, T>(most_flagged_run);
    staging.pack_items = std::min(staging.pack_items, warp_tile_t<T>::pack_items);
    staging.from_memory = reads_memory<Keys> && reads_memory<Values>;
    if (count.bound() > 0) launch_tiles(*this, count, staging, /*covers_count=*/true, context);
  }

  void on_host() {
    host::for_each_run(keys, count.read(), [&](std::int64_t first, std::int64_t last) {
      host::scan<T>(values, first, last, out, static_cast<T*>(nullptr), init, op);
    });
  }
};

}  // namespace gantry::detail
