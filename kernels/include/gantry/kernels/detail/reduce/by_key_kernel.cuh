#pragma once

// Folds each run of equal keys. A key that differs from the one before it is a head: it opens a run, and
// closes the one before. Each lane lists its heads, each with the fold that it closes, at the front of its
// own part of the tile. The look-back gives the lane the number of earlier heads and the fold that is still
// open, and the warp then writes the lists out. In place is safe as it is for unique: see select/kernel.cuh.

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/order.cuh>
#include <gantry/kernels/detail/grid/tiles.cuh>
#include <gantry/kernels/detail/host/folds.cuh>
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

/// With no values, each item counts as 1. Lengths within a lane's run are then listed as bytes.
template <class T, class Values>
using listed_fold_t = std::conditional_t<std::is_same_v<Values, no_input_t>, std::uint8_t, T>;

template <class T, class Keys, class Values, class KeysOut, class ValuesOut, class Op, class Runs,
          class Key = typename Keys::item_t>
struct reduce_by_key_job_t : tile_engine_t<runs_t<T>, Key, listed_fold_t<T, Values>> {
  using listed_t = listed_fold_t<T, Values>;
  static constexpr bool counts_items = std::is_same_v<Values, no_input_t>;
  static constexpr bool runs_on_host = [] {
    if constexpr (!counts_items) {
      if (!host_can_fold<Values, T, Op>()) return false;
    }
    return Keys::on_host && equal_keys_t<Key>::runs_on_host && host_can_write<KeysOut, Key> &&
           host_can_write<ValuesOut, T> && host_can_write<Runs, std::int64_t>;
  }();

  Keys keys;
  Values values;
  count_t count;
  KeysOut keys_out;
  ValuesOut values_out;
  Op op;
  Runs runs;
  void* returned;  // `runs`, if that is on the host.

  GANTRY_DEVICE void run() {
    if constexpr (can_fold()) {
      const std::int64_t items = count.read();
      if (items == 0 && blockIdx.x == 0 && threadIdx.x == 0) this->slots.deliver(runs, std::int64_t{0});

      typename reduce_by_key_job_t::prefixes_t prefixes(this->slots);
      const auto reduce_tile = [&](std::int64_t first, warp_tile_t<Key>& key_tile,
                                   warp_tile_t<listed_t>& tile) {
        const list_t list = list_heads(first, key_tile, tile);
        const partial_t<runs_t<T>> mine{runs_t<T>(list.heads, *list.open), list.open.present};
        join_runs_t<Op> join{op};
        partial_t<runs_t<T>> before;
        prefixes.append_prefix(before, mine, join);

        write_lists(before, list, key_tile, tile);
        if (mine.present && first + tile.my_first() + tile.mine() == items) {
          before.append(join, *mine);
          detail::write(values_out, (*before).heads() - 1, (*before).open);
          this->slots.deliver(runs, (*before).heads());
        }
      };
      this->for_each_tile(prefixes, 0, items, reduce_tile, keys, values);
    }
  }

  void on_gpu(context_t& context) {
    tuning::staging_t staging{
        .item_bytes = this->item_bytes, .pack_items = pack_items, .arrays = 2, .most_run = UINT8_MAX};
    if constexpr (counts_items) {
      staging.blank_bytes = sizeof(listed_t);
    } else {
      staging.most_threads = tuning::two_array_threads(context.limits(), count.bound(), staging.item_bytes);
    }
    // The number is known before the last items are written.
    launch_tiles(*this, count, staging, /*covers_count=*/true, context,
                 {.place = returned, .bytes = sizeof(std::int64_t), .whole_kernel = true});
  }

  void on_host() {
    std::int64_t size = 0;
    for (std::int64_t first = 0, last = 1, end = count.read(); first < end; first = last++) {
      const Key key = keys(first);
      while (last < end && equal_keys_t<Key>{}(keys(last - 1), keys(last))) ++last;
      if constexpr (counts_items) {
        detail::write(values_out, size, last - first);
      } else {
        detail::write(values_out, size,
                      host::reduce(values, first + 1, last, detail::convert<T>(values(first)), op));
      }
      detail::write(keys_out, size++, key);
    }
    detail::write(runs, 0, size);
  }

 private:
  using lane_fold_t = std::conditional_t<counts_items, int, T>;
  /// Keys and values are read together, in packs that fill whole vectors of the wider.
  static constexpr int pack_items = std::min(warp_tile_t<Key>::pack_items, warp_tile_t<listed_t>::pack_items);

  struct list_t {
    int heads = 0;
    bool starts_with_head = false;  // The lane then adds nothing to the run that its first head closes.
    partial_t<lane_fold_t> open;
  };

  __host__ __device__ static constexpr bool can_fold() {
    if constexpr (counts_items) {
      return true;
    } else {
      return check_fold<Values, T, Op, ValuesOut>();
    }
  }

  GANTRY_DEVICE list_t list_heads(std::int64_t first, warp_tile_t<Key>& key_tile,
                                  warp_tile_t<listed_t>& tile) {
    partial_t<Key> previous;  // Read first, to share a trip to memory with the tiles.
    if (lane_id() == 0 && first > 0 && tile.count() > 0) previous.reset(keys(first - 1));
    key_tile.await();
    if constexpr (!counts_items) tile.await();
    const int size = tile.mine();
    if (size > 0 && lane_id() > 0) previous.reset(key_tile[tile.my_first() - 1]);
    __syncwarp();

    list_t list;
    Key* const my_keys = key_tile.data() + tile.my_first();
    listed_t* const my_folds = tile.data() + tile.my_first();
    int at = size >= pack_items ? pack_items : 0;
    if (at > 0) take_pack<pack_items>(list, previous, my_keys, my_folds, 0, /*is_first=*/true);
#pragma unroll 1
    for (; at + pack_items <= size; at += pack_items)
      take_pack<pack_items>(list, previous, my_keys, my_folds, at, /*is_first=*/false);
    if constexpr (pack_items > 1) {
#pragma unroll 1
      for (; at < size; ++at) take_pack<1>(list, previous, my_keys, my_folds, at, at == 0);
    }
    return list;
  }

  /// Takes the lane's `N` items from `at` on. Only its first item has no fold before it, so the loop over the
  /// later packs need not ask.
  template <int N>
  GANTRY_DEVICE void take_pack(list_t& list, partial_t<Key>& previous, Key* my_keys, listed_t* my_folds,
                               int at, bool is_first) {
    pack_t<Key, N> key_pack;
    pack_t<listed_t, N> value_pack;
    key_pack.load(my_keys + at);
    if constexpr (!counts_items) value_pack.load(my_folds + at);
    bool heads[N];
    bool any_head = false;
#pragma unroll
    for (int j = 0; j < N; ++j) {
      heads[j] =
          (is_first && j == 0 && !previous.present) || !equal_keys_t<Key>{}(*previous, key_pack.get(j));
      any_head |= heads[j];
      previous.reset(key_pack.get(j));
    }
    if (is_first) {
      list.starts_with_head = heads[0];
      list.heads = static_cast<int>(heads[0]);
      list.open.reset(value_of(value_pack, 0));
    }
    const auto take = [&](int j, bool is_head) {
      if (is_first && j == 0) return;
      if (!is_head) return list.open.reset(detail::combine(op, *list.open, value_of(value_pack, j)));
      to_words(key_pack.get(j)).store(my_keys + list.heads);
      to_words(static_cast<listed_t>(*list.open)).store(my_folds + list.heads++);
      list.open.reset(value_of(value_pack, j));
    };
    if (N > 1 && !is_first && !any_head) {  // Long runs skip the instructions that list a head.
#pragma unroll
      for (int j = 0; j < N; ++j) take(j, false);
    } else {
#pragma unroll
      for (int j = 0; j < N; ++j) take(j, heads[j]);
    }
  }

  template <class Pack>
  GANTRY_DEVICE static lane_fold_t value_of([[maybe_unused]] const Pack& pack, [[maybe_unused]] int j) {
    if constexpr (counts_items) {
      return 1;
    } else {
      return pack.get(j);
    }
  }

  /// Finishes the run that a lane's first head closes, which began in an earlier lane. Only the first of the
  /// warp is written out at once. The fold of any other is listed, or returned if it is a length.
  GANTRY_DEVICE int close_earlier_run(const runs_t<T>& before, const list_t& list, bool first_of_warp,
                                      const warp_tile_t<listed_t>& tile) {
    partial_t<T> fold{before.open, true};
    if (!list.starts_with_head) fold.append(op, tile[tile.my_first()]);
    if (first_of_warp) detail::write(values_out, before.heads() - 1, *fold);
    if constexpr (counts_items) {
      return static_cast<int>(*fold);
    } else {
      to_words(*fold).store(tile.data() + tile.my_first());
      return 0;
    }
  }

  /// Writes each listed head's key, and beside it the fold that the next head closes. Rows start at a
  /// multiple of 32 items, since a store that fills only a part of a sector is slow.
  GANTRY_DEVICE void write_lists(const partial_t<runs_t<T>>& before, const list_t& list,
                                 const warp_tile_t<Key>& key_tile, const warp_tile_t<listed_t>& tile) {
    const unsigned listing = __ballot_sync(all_lanes, static_cast<int>(list.heads > 0));
    if (listing == 0) return;
    const std::int64_t my_rank = before.present ? (*before).heads() : 0;
    const std::int64_t rank = detail::shuffle(my_rank, 0);
    const auto start = static_cast<int>(my_rank - rank);
    const int total = detail::shuffle(start + list.heads, 31 - __clz(static_cast<int>(listing)));
    int closed = 0;
    if (list.heads > 0 && before.present) closed = close_earlier_run(*before, list, start == 0, tile);
    __syncwarp();

    // From here on, lane `k` speaks for list number `k` of those that are not empty.
    const int lister = lane_of_set(listing, lane_id());
    const int shift = detail::shuffle(tile.my_first() - start, lister);
    if constexpr (counts_items) closed = detail::shuffle(closed, lister);
    const int starts[]{list.heads > 0 && start > 0 ? start : no_start};
    auto keys_from = keys_out + rank;
    auto values_from = values_out + rank;
    int lists_passed = 0;
#pragma unroll 2
    for (int row = -static_cast<int>(rank & (warp_size - 1)); row < total; row += warp_size) {
      const int place = row + lane_id();
      const unsigned next_starts = starts_from(row + 1, starts);
      const int own = lists_passed + set_before_lane(next_starts);
      const int next = own + set_for_lane(next_starts);
      lists_passed += __popc(next_starts);
      const int key_at = place + detail::shuffle(shift, own);
      const int fold_at = place + 1 + detail::shuffle(shift, next);
      [[maybe_unused]] const int length = counts_items ? detail::shuffle(closed, next) : 0;
      if (place >= 0 && place < total) detail::write(keys_from, place, key_tile[key_at]);
      if (place >= 0 && place < total - 1) {
        if constexpr (counts_items) {
          detail::write(values_from, place, T{next != own ? length : tile[fold_at]});
        } else {
          detail::write(values_from, place, tile[fold_at]);
        }
      }
    }
  }
};

}  // namespace gantry::detail
