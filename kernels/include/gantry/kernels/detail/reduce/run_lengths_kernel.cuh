#pragma once

// Run-length encoding. Each warp lists the places of its heads, the keys that differ from the one before. A
// run's length is the distance from its head to the next, so the look-back carries only the number of earlier
// heads and the place of the last. In place is safe as it is for unique: see select/kernel.cuh.

#include <cstdint>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/order.cuh>
#include <gantry/kernels/detail/grid/tiles.cuh>
#include <gantry/kernels/detail/host/runs.cuh>
#include <gantry/kernels/detail/scan/head_flags.cuh>
#include <gantry/kernels/detail/warp/block_scan.cuh>

namespace gantry::detail {

struct heads_seen_t {
  std::int64_t count;
  std::int64_t last;  ///< 0 if there is none.
};

struct join_heads_t {
  GANTRY_DEVICE heads_seen_t operator()(const heads_seen_t& before, const heads_seen_t& after) const {
    return {before.count + after.count, max(before.last, after.last)};
  }
};

template <class Keys, class KeysOut, class LengthsOut, class Runs, class Key = typename Keys::item_t>
struct run_lengths_job_t : tile_engine_t<heads_seen_t, Key, std::uint16_t> {
  using place_t = std::uint16_t;  // Within a warp's tile.
  static constexpr bool runs_on_host =
      Keys::on_host && equal_keys_t<Key>::runs_on_host && host_can_write<KeysOut, Key> &&
      host_can_write<LengthsOut, std::int64_t> && host_can_write<Runs, std::int64_t>;

  Keys keys;
  count_t count;
  KeysOut keys_out;
  LengthsOut lengths_out;
  Runs runs;
  void* returned;  // `runs`, if that is on the host.

  GANTRY_DEVICE void run() {
    const std::int64_t items = count.read();
    if (items == 0 && blockIdx.x == 0 && threadIdx.x == 0) this->slots.deliver(runs, std::int64_t{0});

    typename run_lengths_job_t::prefixes_t prefixes(this->slots);
    const auto encode_tile = [&](std::int64_t first, warp_tile_t<Key>& tile, warp_tile_t<place_t>& places) {
      const partial_t<Key> previous = key_before_tile(keys, first, tile);
      tile.await();
      const head_flags_t heads = flag_new_keys<warp_tile_t<Key>::pack_items>(tile, previous);
      const int mine = __popcll(heads);
      const int total = warp_fold<warp_fold_t::sum>(mine);
      const int last = warp_fold<warp_fold_t::max>(
          mine > 0 ? tile.my_first() + 63 - __clzll(static_cast<long long>(heads)) : 0);
      const heads_seen_t own{total, total > 0 ? first + last : 0};

      join_heads_t join;
      partial_t<heads_seen_t> before{heads_seen_t{0, 0}, true};
      prefixes.append_warp_prefix(before, {own, true}, join, [&] {
        if (total > 0) list_places(heads, tile.my_first(), places.data() + warp_running_sum(mine));
      });
      if (total > 0) write_runs(*before, first, total, tile, places.data());
      if (tile.count() > 0 && first + tile.count() == items && lane_id() == 0) {
        const heads_seen_t all = join(*before, own);
        detail::write(lengths_out, all.count - 1, items - all.last);
        this->slots.deliver(runs, all.count);
      }
    };
    no_input_t room;
    this->for_each_tile(prefixes, 0, items, encode_tile, keys, room);
  }

  void on_gpu(context_t& context) {
    const tuning::staging_t staging{.item_bytes = this->item_bytes,
                                    .pack_items = warp_tile_t<Key>::pack_items,
                                    .arrays = 2,
                                    .most_run = most_flagged_run,
                                    .blank_bytes = sizeof(place_t),
                                    .from_memory = reads_memory<Keys>};
    // The number is known before the last items are written.
    launch_tiles(*this, count, staging, /*covers_count=*/true, context,
                 {.place = returned, .bytes = sizeof(std::int64_t), .whole_kernel = true});
  }

  void on_host() {
    std::int64_t size = 0;
    host::for_each_run(keys, count.read(), [&](std::int64_t first, std::int64_t last) {
      detail::write(lengths_out, size, last - first);
      detail::write(keys_out, size++, keys(first));
    });
    detail::write(runs, 0, size);
  }

 private:
  /// Lists the places of a lane's heads, backwards from `end`.
  GANTRY_DEVICE static void list_places(head_flags_t heads, int lane_first, place_t* end) {
#pragma unroll
    for (int skipped = 32; skipped >= 0; skipped -= 32) {
#pragma unroll 1
      for (auto flags = static_cast<unsigned>(heads >> skipped); flags != 0;) {
        const int top = 31 - __clz(static_cast<int>(flags));
        flags ^= 1U << top;
        *--end = lane_first + skipped + top;
      }
    }
  }

  /// Writes each head's key and the length of each run that a head closes. Rows start at a multiple of 32
  /// items, since a store that fills only a part of a sector is slow.
  GANTRY_DEVICE void write_runs(const heads_seen_t& before, std::int64_t first, int total,
                                const warp_tile_t<Key>& tile, const place_t* places) {
    if (before.count > 0 && lane_id() == 0)
      detail::write(lengths_out, before.count - 1, first + places[0] - before.last);
    auto keys_from = keys_out + before.count;
    auto lengths_from = lengths_out + before.count;
    constexpr int U = tuning::rows_in_flight(sizeof(Key));
#pragma unroll 1
    for (int row = -static_cast<int>(before.count & (warp_size - 1)); row < total; row += U * warp_size) {
      raw_t<Key> heads[U];
      int lengths[U];
#pragma unroll
      for (int u = 0; u < U; ++u) {
        const int head = max(min(row + u * warp_size + lane_id(), total - 1), 0);
        heads[u].set(tile[places[head]]);
        lengths[u] = places[head + 1] - places[head];  // The last reads spare room, and is not written.
      }
#pragma unroll
      for (int u = 0; u < U; ++u) {
        const auto head = static_cast<unsigned>(row + u * warp_size + lane_id());
        if (head < total) detail::write(keys_from, head, heads[u].value);
        if (head < total - 1) detail::write(lengths_from, head, std::int64_t{lengths[u]});
      }
    }
  }
};

}  // namespace gantry::detail
