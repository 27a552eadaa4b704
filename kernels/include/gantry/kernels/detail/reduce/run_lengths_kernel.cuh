#pragma once

// Run-length encoding. Each warp flags its heads, the keys that differ from the one before. A
// run's length is the distance from its head to the next, so the look-back carries only the number of earlier
// heads and the place of the last. In place is safe as it is for unique: see select/kernel.cuh.

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/order.cuh>
#include <gantry/kernels/detail/grid/tiles.cuh>
#include <gantry/kernels/detail/host/runs.cuh>
#include <gantry/kernels/detail/reduce/tuning.hpp>
#include <gantry/kernels/detail/scan/head_flags.cuh>
#include <gantry/kernels/detail/select/keep_if.cuh>
#include <gantry/kernels/detail/warp/owners.cuh>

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

/// The place of a head within a warp's tile.
using head_place_t = std::uint16_t;

template <class Key, bool has_room>
using run_lengths_engine_t = std::conditional_t<has_room, tile_engine_t<heads_seen_t, Key, head_place_t>,
                                                tile_engine_t<heads_seen_t, Key>>;

/// A warp with many heads lists their places. Unless that list `has_room` of its own, the keys leave first,
/// and it takes their place. That is more work for each tile, but a tile is larger.
template <class Keys, class KeysOut, class LengthsOut, class Runs, bool has_room = true,
          class Key = typename Keys::item_t>
struct run_lengths_job_t : run_lengths_engine_t<Key, has_room> {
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
    const auto encode_tile = [&](std::int64_t first, warp_tile_t<Key>& tile, auto&... room) {
      const partial_t<Key> previous = key_before_tile(keys, first, tile);
      tile.await();
      const head_flags_t heads = flag_new_keys<warp_tile_t<Key>::pack_items>(tile, previous);
      const int mine = __popcll(heads);
      const int total = warp_fold<warp_fold_t::sum>(mine);
      const heads_seen_t own{total,
                             total > 0 ? first + warp_fold<warp_fold_t::max>(last_place(heads, tile)) : 0};
      const bool is_sparse = __all_sync(all_lanes, static_cast<int>(mine <= tuning::most_sparse_heads)) != 0;

      join_heads_t join;
      partial_t<heads_seen_t> before{heads_seen_t{0, 0}, true};
      const int size = tile.count();
      const bool is_listed = !is_sparse && total < size;
      auto* const places = reinterpret_cast<head_place_t*>((tile.data(), ..., room.data()));
      const auto list = [&] { list_places(heads, tile.my_first(), places + warp_running_sum(mine)); };
      prefixes.append_warp_prefix(before, {own, true}, join, [&] {
        if (!is_listed) return;
        if constexpr (has_room) {
          list();
        } else {
          keep_heads(tile, previous);
        }
      });
      if (size > 0 && first + size == items && lane_id() == 0) finish(join(*before, own), items);
      if (total == 0) return;
      if (is_sparse) return write_own_runs(*before, first, heads, tile);
      if constexpr (!has_room) {
        tile.truncate(total);
        tile.store(keys_out + (*before).count);
        __syncwarp();
        if (is_listed) list();
        __syncwarp();
      }
      write_runs(*before, first, total, tile, is_listed ? places : nullptr);
    };
    if constexpr (has_room) {
      no_input_t room;
      this->for_each_tile(prefixes, 0, items, encode_tile, keys, room);
    } else {
      this->template for_each_tile</*in_bulk=*/true>(prefixes, 0, items, encode_tile, keys);
    }
  }

  void on_gpu(context_t& context) {
    if constexpr (has_room && sizeof(Key) >= sizeof(head_place_t)) {
      if (!tuning::has_room_for_places(context.limits(), count.bound(), sizeof(Key))) {
        return run_lengths_job_t<Keys, KeysOut, LengthsOut, Runs, false>{{},          keys, count,   keys_out,
                                                                         lengths_out, runs, returned}
            .on_gpu(context);
      }
    }
    const tuning::staging_t staging{.item_bytes = this->item_bytes,
                                    .pack_items = warp_tile_t<Key>::pack_items,
                                    .arrays = has_room ? 2 : 1,
                                    .most_run = most_flagged_run,
                                    .blank_bytes = has_room ? int{sizeof(head_place_t)} : 0,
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
  /// Of this lane's last head, or 0.
  GANTRY_DEVICE static int last_place(head_flags_t heads, const warp_tile_t<Key>& tile) {
    return heads != 0 ? tile.my_first() + 63 - __clzll(static_cast<long long>(heads)) : 0;
  }

  /// No head closes the last run.
  GANTRY_DEVICE void finish(const heads_seen_t& all, std::int64_t items) {
    detail::write(lengths_out, all.count - 1, items - all.last);
    this->slots.deliver(runs, all.count);
  }

  /// Writes the key of each of this lane's heads, and the length of the run that it closes.
  GANTRY_DEVICE void write_own_runs(heads_seen_t before, std::int64_t first, head_flags_t heads,
                                    const warp_tile_t<Key>& tile) {
    const int mine = __popcll(heads);
    const unsigned earlier = __ballot_sync(all_lanes, mine) & lanes_through_mine() >> 1;
    const int earlier_last = detail::shuffle(last_place(heads, tile), 31 - __clz(static_cast<int>(earlier)));
    before = {before.count + warp_running_sum(mine) - mine,
              earlier != 0 ? first + earlier_last : before.last};
#pragma unroll 1
    for (; heads != 0; heads &= heads - 1) {
      const int place = tile.my_first() + __ffsll(static_cast<long long>(heads)) - 1;
      detail::write(keys_out, before.count, tile[place]);
      if (before.count > 0) detail::write(lengths_out, before.count - 1, first + place - before.last);
      before = {before.count + 1, first + place};
    }
  }

  /// Lists the places of a lane's heads, backwards from `end`.
  GANTRY_DEVICE static void list_places(head_flags_t heads, int lane_first, head_place_t* end) {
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

  /// Writes the length of each run that a head closes, and with `has_room` each head's key. With no `places`,
  /// every key is a head. Rows start at a multiple of 32 items, since a store that fills only a part of a
  /// sector is slow.
  GANTRY_DEVICE void write_runs(const heads_seen_t& before, std::int64_t first, int total,
                                const warp_tile_t<Key>& tile, const head_place_t* places) {
    const auto place_of = [&](int head) -> int { return places != nullptr ? places[head] : head; };
    if (before.count > 0 && lane_id() == 0)
      detail::write(lengths_out, before.count - 1, first + place_of(0) - before.last);
    [[maybe_unused]] auto keys_from = keys_out + before.count;
    auto lengths_from = lengths_out + before.count;
    constexpr int U = tuning::rows_in_flight(has_room ? sizeof(Key) : sizeof(head_place_t));
#pragma unroll 1
    for (int row = -static_cast<int>(before.count & (warp_size - 1)); row < total; row += U * warp_size) {
      [[maybe_unused]] raw_t<Key> heads[U];
      int lengths[U];
#pragma unroll
      for (int u = 0; u < U; ++u) {
        const int head = max(min(row + u * warp_size + lane_id(), total - 1), 0);
        if constexpr (has_room) heads[u].set(tile[place_of(head)]);
        lengths[u] = place_of(head + 1) - place_of(head);  // The last reads spare room, and is not written.
      }
#pragma unroll
      for (int u = 0; u < U; ++u) {
        const auto head = static_cast<unsigned>(row + u * warp_size + lane_id());
        if constexpr (has_room) {
          if (head < total) detail::write(keys_from, head, heads[u].value);
        }
        if (head < total - 1) detail::write(lengths_from, head, std::int64_t{lengths[u]});
      }
    }
  }
};

}  // namespace gantry::detail
