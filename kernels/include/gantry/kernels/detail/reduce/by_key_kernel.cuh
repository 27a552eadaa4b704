#pragma once

// Folds each run of equal keys. A key that differs from the one before it is a head: it opens a run, and
// closes the one before. Each lane lists its heads, each with the fold that it closes, at the front of its
// own part of the tile. The look-back gives the lane the number of earlier heads and the fold that is still
// open, and the warp then writes the lists out. In place is safe as it is for unique: see select/kernel.cuh.

#include <cstdint>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/order.cuh>
#include <gantry/kernels/detail/grid/tiles.cuh>
#include <gantry/kernels/detail/host/folds.cuh>
#include <gantry/kernels/detail/host/runs.cuh>
#include <gantry/kernels/detail/scan/head_flags.cuh>
#include <gantry/kernels/detail/warp/block_scan.cuh>
#include <gantry/kernels/detail/warp/owners.cuh>

namespace gantry::detail {

/// What some items pass on: how many heads they have, and their fold from the last of those on. The count is
/// in halves, so that a 4-byte fold leaves no padding for the look-back to carry.
template <class T>
struct runs_t {
  std::uint32_t low;
  std::uint32_t high;
  T open;

  GANTRY_DEVICE runs_t(std::int64_t count, const T& fold)
      : low(static_cast<std::uint32_t>(count)), high(static_cast<std::uint32_t>(count >> 32)), open(fold) {}
  GANTRY_DEVICE std::int64_t heads() const { return std::int64_t{high} << 32 | low; }
};

/// It is associative if `op` is.
template <class Op>
struct join_runs_t {
  Op& op;

  template <class T>
  GANTRY_DEVICE runs_t<T> operator()(const runs_t<T>& before, const runs_t<T>& after) const {
    return {before.heads() + after.heads(),
            after.heads() != 0 ? after.open : detail::combine(op, before.open, after.open)};
  }
};

template <class T, class Keys, class Values, class KeysOut, class ValuesOut, class Op, class Runs,
          class Key = typename Keys::item_t>
struct reduce_by_key_job_t : tile_engine_t<runs_t<T>, Key, T> {
  static constexpr bool runs_on_host = host_can_fold<Values, T, Op>() && Keys::on_host &&
                                       equal_keys_t<Key>::runs_on_host && host_can_write<KeysOut, Key> &&
                                       host_can_write<ValuesOut, T> && host_can_write<Runs, std::int64_t>;

  Keys keys;
  Values values;
  count_t count;
  KeysOut keys_out;
  ValuesOut values_out;
  Op op;
  Runs runs;
  void* returned;  // `runs`, if that is on the host.

  GANTRY_DEVICE void run() {
    if constexpr (check_fold<Values, T, Op, ValuesOut>()) {
      const std::int64_t items = count.read();
      if (items == 0 && blockIdx.x == 0 && threadIdx.x == 0) this->slots.deliver(runs, std::int64_t{0});

      typename reduce_by_key_job_t::prefixes_t prefixes(this->slots);
      const auto reduce_tile = [&](std::int64_t first, warp_tile_t<Key>& key_tile, warp_tile_t<T>& tile) {
        const list_t list = list_heads(first, key_tile, tile);
        const unsigned listing = __ballot_sync(all_lanes, static_cast<int>(list.heads > 0));
        const int through = warp_running_sum(list.heads);
        const partial_t<T> open = scan_open_folds(list.open, listing);
        const int total = detail::shuffle(through, warp_size - 1);
        const partial_t<T> last = last_of(open);
        const partial_t<runs_t<T>> own{runs_t<T>(total, *last), last.present};

        join_runs_t<Op> join{op};
        partial_t<runs_t<T>> before;
        lists_t lists{.total = total};
        prefixes.append_warp_prefix(before, own, join, [&] {
          if (total > 0) link_lists(lists, list, listing, through - list.heads, *open, tile);
        });
        if (total > 0) write_lists(before, lists, key_tile, tile);
        if (own.present && first + tile.count() == items && lane_id() == 0) {
          before.append(join, *own);
          detail::write(values_out, (*before).heads() - 1, (*before).open);
          this->slots.deliver(runs, (*before).heads());
        }
      };
      this->for_each_tile(prefixes, 0, items, reduce_tile, keys, values);
    }
  }

  void on_gpu(context_t& context) {
    const tuning::staging_t staging{.item_bytes = this->item_bytes,
                                    .pack_items = pack_items,
                                    .arrays = 2,
                                    .from_memory = reads_memory<Keys> && reads_memory<Values>};
    // The number is known before the last items are written.
    launch_tiles(*this, count, staging, /*covers_count=*/true, context,
                 {.place = returned, .bytes = sizeof(std::int64_t), .whole_kernel = true});
  }

  void on_host() {
    std::int64_t size = 0;
    host::for_each_run(keys, count.read(), [&](std::int64_t first, std::int64_t last) {
      detail::write(values_out, size,
                    host::reduce(values, first + 1, last, detail::convert<T>(values(first)), op));
      detail::write(keys_out, size++, keys(first));
    });
    detail::write(runs, 0, size);
  }

 private:
  /// Keys and values are read together, in packs that fill whole vectors of the wider.
  static constexpr int pack_items = std::min(warp_tile_t<Key>::pack_items, warp_tile_t<T>::pack_items);

  struct list_t {
    Key* next_key;  // Where the next head is listed.
    T* next_fold;
    int heads = 0;
    bool starts_with_head = false;  // The lane then adds nothing to the run that its first head closes.
    partial_t<T> open{};
  };

  /// The warp's lists, end to end.
  struct lists_t {
    int total;
    int start[1] = {};  // Of this lane's own list, unless that is the first or is empty.
    int shift = 0;  // In lane `k`, from a place in the output to its entry, for the `k`th list that has any.
    bool is_first = false;  // Whether this lane has the warp's first head.
    partial_t<T> closed{};  // The warp's part of the run that this lane's first head closes.
  };

  GANTRY_DEVICE list_t list_heads(std::int64_t first, warp_tile_t<Key>& key_tile, warp_tile_t<T>& tile) {
    partial_t<Key> previous = key_before_tile(keys, first, key_tile);
    key_tile.await();
    tile.await();
    const int size = tile.mine();
    if (size > 0 && lane_id() > 0) previous.reset(key_tile[tile.my_first() - 1]);
    __syncwarp();

    Key* const my_keys = key_tile.data() + tile.my_first();
    T* const my_folds = tile.data() + tile.my_first();
    list_t list{my_keys, my_folds};
    int at = size >= pack_items ? pack_items : 0;
    if (at > 0) take_pack<pack_items>(list, previous, my_keys, my_folds, 0, /*is_first=*/true);
#pragma unroll 1
    for (; at + pack_items <= size; at += pack_items)
      take_pack<pack_items>(list, previous, my_keys, my_folds, at, /*is_first=*/false);
    if constexpr (pack_items > 1) {
#pragma unroll 1
      for (; at < size; ++at) take_pack<1>(list, previous, my_keys, my_folds, at, at == 0);
    }
    list.heads = static_cast<unsigned>(shared_address(list.next_key) - shared_address(my_keys)) / sizeof(Key);
    return list;
  }

  /// Takes the lane's `N` items from `at` on. Only its first item has no fold before it, so the loop over the
  /// later packs need not ask.
  template <int N>
  GANTRY_DEVICE void take_pack(list_t& list, partial_t<Key>& previous, Key* my_keys, T* my_folds, int at,
                               bool is_first) {
    pack_t<Key, N> key_pack;
    pack_t<T, N> value_pack;
    key_pack.load(my_keys + at);
    value_pack.load(my_folds + at);
    bool heads[N];
    bool any_head = false;
    bool all_heads = true;
#pragma unroll
    for (int j = 0; j < N; ++j) {
      heads[j] =
          (is_first && j == 0 && !previous.present) || !equal_keys_t<Key>{}(*previous, key_pack.get(j));
      any_head |= heads[j];
      all_heads &= heads[j];
      previous.reset(key_pack.get(j));
    }
    if (is_first) {
      list.starts_with_head = heads[0];
      list.next_key += static_cast<int>(heads[0]);
      list.next_fold += static_cast<int>(heads[0]);
      list.open.reset(value_pack.get(0));
    }
    const auto take = [&](int j, bool is_head) {
      if (is_first && j == 0) return;
      if (is_head) {
        to_words(key_pack.get(j)).store(list.next_key++);
        to_words(*list.open).store(list.next_fold++);
      }
      list.open.reset(is_head ? value_pack.get(j) : detail::combine(op, *list.open, value_pack.get(j)));
    };
    if (N > 1 && !is_first && !any_head) {  // Long runs skip the instructions that list a head.
#pragma unroll
      for (int j = 0; j < N; ++j) take(j, false);
    } else if (N > 1 && !is_first && all_heads && list.next_key == my_keys + at) {
      take_distinct(list, value_pack);
    } else {
#pragma unroll
      for (int j = 0; j < N; ++j) take(j, heads[j]);
    }
  }

  /// While every key of a lane is a head, the keys are their own list. The folds are then stored as a pack,
  /// since lanes that store single items in step share banks.
  template <int N>
  GANTRY_DEVICE static void take_distinct(list_t& list, const pack_t<T, N>& value_pack) {
    pack_t<T, N> folds;
#pragma unroll
    for (int j = 0; j < N; ++j) {
      folds.set(j, *list.open);
      list.open.reset(value_pack.get(j));
    }
    folds.store(list.next_fold);
    list.next_key += N;
    list.next_fold += N;
  }

  /// Gives each lane the fold of the warp's items from the last head up to its own end.
  GANTRY_DEVICE partial_t<T> scan_open_folds(partial_t<T> open, unsigned listing) {
    const int reach = min(__clz(static_cast<int>(listing << (warp_size - 1 - lane_id()))), lane_id());
    warp_scan(open, op, reach);
    return open;
  }

  /// Finishes the run that each lane's first head closes, as far as the warp has its items.
  GANTRY_DEVICE void link_lists(lists_t& lists, const list_t& list, unsigned listing, int start,
                                const T& open, const warp_tile_t<T>& tile) {
    lists.closed.reset(detail::shuffle(open, lane_id() - 1));
    lists.closed.present = lane_id() > 0;
    if (list.heads > 0 && !list.starts_with_head) lists.closed.append(op, tile[tile.my_first()]);
    lists.is_first = list.heads > 0 && start == 0;
    lists.start[0] = list.heads > 0 && start > 0 ? start : no_start;
    const int lister = lane_of_set(listing, lane_id());
    lists.shift = detail::shuffle(tile.my_first() - start, lister);
    if (lists.start[0] > 0) to_words(*lists.closed).store(tile.data() + tile.my_first());
  }

  /// Writes each listed head's key, and beside it the fold that the next head closes. Rows start at a
  /// multiple of 32 items, since a store that fills only a part of a sector is slow.
  GANTRY_DEVICE void write_lists(const partial_t<runs_t<T>>& before, const lists_t& lists,
                                 const warp_tile_t<Key>& key_tile, const warp_tile_t<T>& tile) {
    const std::int64_t rank = before.present ? (*before).heads() : 0;
    if (lists.is_first && before.present) {
      partial_t<T> fold{(*before).open, true};
      if (lists.closed.present) fold.append(op, *lists.closed);
      detail::write(values_out, rank - 1, *fold);
    }
    const int total = lists.total;
    auto keys_from = keys_out + rank;
    auto values_from = values_out + rank;
    int lists_passed = 0;
    constexpr int U = tuning::rows_in_flight(sizeof(Key) + sizeof(T));
#pragma unroll 1
    for (int row = -static_cast<int>(rank & (warp_size - 1)); row < total; row += U * warp_size) {
      raw_t<Key> row_keys[U];
      raw_t<T> folds[U];
#pragma unroll
      for (int u = 0; u < U; ++u) {
        const int place = min(max(row + u * warp_size + lane_id(), 0), total - 1);
        const unsigned next_starts = starts_from(row + u * warp_size + 1, lists.start);
        const int own = lists_passed + set_before_lane(next_starts);
        const int next = own + set_for_lane(next_starts);
        lists_passed += __popc(next_starts);
        row_keys[u].set(key_tile[place + detail::shuffle(lists.shift, own)]);
        folds[u].set(tile[min(place + 1, total - 1) + detail::shuffle(lists.shift, next)]);
      }
#pragma unroll
      for (int u = 0; u < U; ++u) {
        const int place = row + u * warp_size + lane_id();
        if (place >= 0 && place < total) detail::write(keys_from, place, row_keys[u].value);
        if (place >= 0 && place < total - 1) detail::write(values_from, place, folds[u].value);
      }
    }
  }
};

}  // namespace gantry::detail
