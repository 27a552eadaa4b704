#pragma once

// Partitions a level, with one thread block for each tile. It gathers the tile, orders it by bin in shared
// memory, and writes it out whole. Nothing is scattered in global memory, and no block waits for another.

#include <algorithm>
#include <cstdint>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/sort/children.cuh>
#include <gantry/kernels/detail/sort/gather.cuh>
#include <gantry/kernels/detail/sort/radix_key.cuh>
#include <gantry/kernels/detail/sort/tuning.hpp>

namespace gantry::detail {

template <class Key, class Value, class Compare>
struct partition_job_t {
  using order_t = key_order_t<Key, Compare>;
  using rank_t = typename order_t::rank_t;
  static constexpr int most_run = std::min(tuning::partition_run<Key>, tuning::partition_run<Value>);
  static constexpr int most_threads = tuning::partition_threads(row_bytes<Key, Value>, most_run);
  static constexpr int fewest_blocks = sizeof(Key) <= 16 ? 2 : 1;
  static constexpr int group =
      tuning::partition_group(most_run, sizeof(Key));  ///< A run is made of whole groups.
  /// Whether rows with equal keys can always be told apart. Floating-point keys can only if a zero is
  /// negative.
  static constexpr bool always_stable = has_values<Value> || !order_t::is_radix;
  static constexpr bool may_be_stable = always_stable || floating_number<Key>;

  /// The dynamic shared memory, as the offsets of its parts.
  struct layout_t {
    int values;
    int counters;  ///< Where each warp's rows of each bin start. Before that, a batch of pieces.
    int tallies;   ///< The counts of a tile that need not be stable.
    int tree;
    int equal_bins;
    int bytes;

    layout_t() = default;
    layout_t(int threads, int run, int pitch) {
      const auto lines = [](int size) { return (size + line_bytes - 1) & -line_bytes; };
      values = column_bytes<Key>(threads * run);
      counters = values + column_bytes<Value>(threads * run);
      const int counter_rows = may_be_stable ? threads / warp_size : 1;
      tallies = counters + lines(std::max(2 * counter_rows * pitch, threads * piece_batch_t::thread_bytes));
      tree = tallies + (always_stable ? 0 : lines(4 * pitch));
      equal_bins = tree + pitch * static_cast<int>(sizeof(rank_t));
      bytes = std::max(equal_bins + pitch + 1, pitch * children_t::bin_bytes);
    }
  };

  rows_t<Key, Value> in;
  rows_t<Key, Value> out;
  piece_table_t source;
  level_t level;
  leaves_t leaves;
  order_t order;
  count_t count;
  layout_t layout;
  int run_rows;
  int prefetch_rows_ahead;
  bool lists_children;  ///< Whether a segment's last tile lists its leaves, which costs each a fence but
                        ///< saves a launch.
  /// Given constant masks, ptxas makes predicates of all bits at once, and may then fail for lack of them.
  unsigned lowest_bit = 1;

  GANTRY_DEVICE void run() {
    const int tile_rows = level.table.tile_rows;
    const bool is_whole = level.tiles == nullptr;
    const std::int64_t rows = is_whole ? count.read() : 0;
    const int tiles = is_whole ? level.most_tiles : level.size->tiles;
    for (int tile = blockIdx.x;; tile += gridDim.x) {
      // It is read before it is known to exist, so that both loads are in flight together.
      const std::int64_t first = std::int64_t{tile} * tile_rows;
      const chunk_t chunk =
          is_whole ? chunk_t{{first}, 0, first, clamp_to(rows - first, tile_rows), 0} : level.tiles[tile];
      if (tile >= tiles || chunk.size == 0) return;
      const std::int64_t ahead = first + prefetch_rows_ahead;
      if (threadIdx.x == blockDim.x - 1 && prefetch_rows_ahead > 0) {
        if (ahead < rows) prefetch_rows(in, ahead, clamp_to(rows - ahead, tile_rows));
        if (!is_whole) prefetch_line(level.tiles + min(tile + 128, tiles - 1));
      }
      partition(chunk, tile);
      if (tiles - tile <= static_cast<int>(gridDim.x)) return;
      __syncthreads();
    }
  }

 private:
  /// A row's bin, and then its rank in that bin.
  using slots_t = std::uint32_t[most_run];
  /// The rows' places in the tile, two to a word.
  using places_t = std::uint32_t[(most_run + 1) / 2];

  template <class T>
  GANTRY_DEVICE static T* part(int offset) {
    return reinterpret_cast<T*>(dynamic_shared() + offset);
  }
  GANTRY_DEVICE int first_place() const { return warp_id() * warp_size * run_rows + lane_id(); }
  GANTRY_DEVICE std::uint32_t spare_bin() const { return level.pitch - 1; }

  /// Calls `visit(i)` for the first of each group in which this warp has rows. An array that `visit` sets
  /// must be initialised, or its registers are held for the whole kernel.
  template <class Visit>
  GANTRY_DEVICE static void for_each_group(int warp_rows, Visit visit) {
#pragma unroll
    for (int i = 0; i < most_run; i += group) {
      if (i * warp_size >= warp_rows) break;
      visit(i);
    }
  }

  template <class Visit>
  GANTRY_DEVICE static void for_each_row(int warp_rows, Visit visit) {
    for_each_group(warp_rows, [&](int first) {
#pragma unroll
      for (int i = first; i < first + group; ++i) visit(i);
    });
  }

  GANTRY_DEVICE void partition(const chunk_t& chunk, int tile) {
    auto& segment = block_shared<segment_t>();
    if (threadIdx.x < sizeof(segment_t) / vector_bytes) {
      item_load_t<uint4> load;
      load.start(reinterpret_cast<uint4*>(&segment) + threadIdx.x,
                 reinterpret_cast<const uint4*>(level.segments + chunk.segment) + threadIdx.x);
      load.finish(reinterpret_cast<uint4*>(&segment) + threadIdx.x);
    }
    const int depth = level.segments[chunk.segment].depth;
    const rows_t<Key, Value> staged = gather_chunk<3>(chunk, source, in, part<char>(0),
                                                      part<char>(layout.values), part<char>(layout.counters));
    const std::int64_t first_entry = std::int64_t{chunk.segment} * level.pitch;
    for (int i = threadIdx.x; i < level.pitch; i += blockDim.x) {
      if constexpr (!always_stable) part<std::uint32_t>(layout.tallies)[i] = 0;
      if (depth == 0 || i >> depth > 0) continue;
      if (i > 0) part<rank_t>(layout.tree)[i] = static_cast<const rank_t*>(level.splitters)[first_entry + i];
      part<bool>(layout.equal_bins)[i] = level.equal_bins[first_entry + (i + 1 < 1 << depth ? i + 1 : 0)];
    }
    await_async_copies();
    __syncthreads();

    const int warp_rows = min(chunk.size - uniform_warp_id() * warp_size * run_rows, run_rows * warp_size);
    places_t places{};
    if (segment.bins > 1) {
      find_places(staged.keys, chunk, tile, warp_rows, segment, places);
    } else {
      for_each_row(warp_rows, [&](int i) { set_place(places, i, first_place() + i * warp_size); });
    }
    Key* const keys = permute(staged.keys, part<char>(0), out.keys + chunk.to, warp_rows, places);
    Value* values = nullptr;
    if constexpr (has_values<Value>)
      values = permute(staged.values, part<char>(layout.values), out.values + chunk.to, warp_rows, places);
    __syncthreads();

    // The barriers put the additions to the bins' sizes before this thread's fence.
    bool is_last = false;
    if (lists_children && threadIdx.x == blockDim.x - 1) {
      __threadfence();
      is_last = atomicSub(&level.segments[chunk.segment].tiles_left, 1) == 1;
      if (is_last) __threadfence();
    }
    store_column(out.keys + chunk.to, keys, chunk.size);
    if constexpr (has_values<Value>) store_column(out.values + chunk.to, values, chunk.size);
    if (lists_children && __syncthreads_or(static_cast<int>(is_last)) != 0)
      children_t(level, segment, chunk.segment, part<char>(0)).make_leaves(leaves);
  }

  GANTRY_DEVICE static void set_place(places_t& places, int i, std::uint32_t place) {
    places[i / 2] = i % 2 == 0 ? place : __byte_perm(places[i / 2], place, 0x5410);
  }

  GANTRY_DEVICE void find_places(const Key* keys, const chunk_t& chunk, int tile, int warp_rows,
                                 const segment_t& segment, places_t& places) {
    slots_t slots{};
    const bool stable = classify(keys, chunk.size, warp_rows, segment, slots);
    auto* const counters = part<std::uint16_t>(layout.counters) + (stable ? warp_id() * level.pitch : 0);
    if (stable) {
      rank_stably(counters, warp_rows, slots);
    } else {
      for_each_row(warp_rows, [&](int i) {
        slots[i] = slots[i] << 16 | atomicAdd(part<std::uint32_t>(layout.tallies) + slots[i], 1);
      });
    }
    __syncthreads();
    sum_bins(stable, tile, chunk.segment, segment.bins);
    __syncthreads();
    for_each_row(warp_rows, [&](int i) { set_place(places, i, counters[slots[i] >> 16] + slots[i]); });
  }

  /// Sets each slot to its row's bin, and returns whether the tile must be partitioned stably.
  GANTRY_DEVICE bool classify(const Key* tile, int size, int warp_rows, const segment_t& segment,
                              slots_t& slots) {
    const int first = first_place();
    bool has_negative_zero = false;
    const auto rank_of = [&](int i) {
      // Numbers beyond the tile's rows are harmless, but a comparator must see real keys.
      const Key key = tile[order_t::is_radix ? first + i * warp_size : min(first + i * warp_size, size - 1)];
      if constexpr (may_be_stable && !always_stable)
        has_negative_zero |= recast<word_of_t<sizeof(Key)>>(key) == std::uint64_t{1} << (8 * sizeof(Key) - 1);
      return order_t::rank(key);
    };
    if (segment.depth > 0) {
      for_each_group(warp_rows, [&](int i) { search(segment, rank_of, i, slots); });
    } else if constexpr (order_t::is_radix) {
      linear_bins_t<rank_t> bin_of;
      memcpy(&bin_of, segment.linear_bins, sizeof(bin_of));
      for_each_row(warp_rows, [&](int i) { slots[i] = bin_of(rank_of(i)); });
    }
    if (warp_rows < run_rows * warp_size) {
      for_each_row(warp_rows, [&](int i) {
        if (i * warp_size >= size - first) slots[i] = spare_bin();
      });
    }
    if constexpr (may_be_stable && !always_stable)
      return __syncthreads_or(static_cast<int>(has_negative_zero)) != 0;
    return always_stable;
  }

  /// Counts the splitters before each key of a group. A key that equals the next one, where that is kept
  /// twice, goes one bin further.
  template <class RankOf>
  GANTRY_DEVICE void search(const segment_t& segment, RankOf& rank_of, int first, slots_t& slots) {
    const rank_t* const tree = part<rank_t>(layout.tree);
    const int depth = segment.depth;
    raw_t<rank_t> ranks[group];
    std::uint32_t nodes[group];
#pragma unroll
    for (int i = 0; i < group; ++i) {
      ranks[i].set(rank_of(first + i));
      nodes[i] = 1;
    }
#pragma unroll 1
    for (int step = 0; step < depth; ++step) {
#pragma unroll
      for (int i = 0; i < group; ++i)
        nodes[i] = 2 * nodes[i] + static_cast<int>(order.before(tree[nodes[i]], ranks[i].value));
    }
#pragma unroll
    for (int i = 0; i < group; ++i) slots[first + i] = min(nodes[i] - (1 << depth), segment.bins - 1);
    if (segment.has_equal_bins == 0) return;
#pragma unroll
    for (int i = 0; i < group; ++i) {
      if (part<bool>(layout.equal_bins)[slots[first + i]] &&
          !order.before(ranks[i].value, tree[nodes[i] >> __ffs(~nodes[i])]))
        ++slots[first + i];
    }
  }

  /// Ranks each row among this warp's rows of its bin, by ballots.
  GANTRY_DEVICE void rank_stably(std::uint16_t* counters, int warp_rows, slots_t& slots) const {
    for (int i = lane_id(); i < level.pitch / 8; i += warp_size) reinterpret_cast<uint4*>(counters)[i] = {};
    __syncwarp();
    const unsigned up_to_mine = all_lanes >> (warp_size - 1 - lane_id());
    for_each_row(warp_rows, [&](int i) {
      unsigned peers = all_lanes;
#pragma unroll
      for (int bit = 0; bit < bin_bits; ++bit) peers &= lanes_with_same_bit(slots[i], lowest_bit << bit);
      const std::uint32_t rank_after = counters[slots[i]] + __popc(peers & up_to_mine);
      __syncwarp();
      if (peers <= up_to_mine) counters[slots[i]] = rank_after;
      __syncwarp();
      slots[i] = (slots[i] << 16) + rank_after - 1;
    });
  }

  /// Turns the counts into starts, and reports the tile's pieces. A thread has two bins, in the halves of a
  /// word.
  GANTRY_DEVICE void sum_bins(bool stable, int tile, int segment, int bins) const {
    const int bin = 2 * threadIdx.x;
    const bool has_bins = bin < level.pitch;
    auto* const column = part<std::uint32_t>(layout.counters) + threadIdx.x;
    const int counter_rows = stable ? block_warps() : 1;
    std::uint32_t sizes = 0;
    if (has_bins) {
      if (!stable) {
        const uint2 tallies = part<uint2>(layout.tallies)[threadIdx.x];
        *column = tallies.x | tallies.y << 16;
      }
#pragma unroll 4
      for (int row = 0; row < counter_rows; ++row) sizes += column[row * (level.pitch / 2)];
    }
    const std::uint32_t first_size = sizes & 0xffff;
    const std::uint32_t start = block_sum(first_size + (sizes >> 16)).before;
    if (!has_bins) return;
    std::uint32_t starts = start | (start + first_size) << 16;
#pragma unroll 4
    for (int row = 0; row < counter_rows; ++row) {
      const std::uint32_t counts = column[row * (level.pitch / 2)];
      column[row * (level.pitch / 2)] = starts;
      starts += counts;
    }
    if (bin > bins) return;
    level.table.at(tile, bin) = start;
    level.table.at(tile, bin + 1) = start + first_size;
    const unsigned long long second_size = bin + 1 < bins ? sizes >> 16 : 0;
    if (sizes > 0)
      atomicAdd(level.sizes_of(segment, tile & (level.size_copies - 1)) + threadIdx.x,
                second_size << 32 | first_size);
  }

  /// Moves a column's items to their places, and returns where the first is now.
  template <class T>
  GANTRY_DEVICE T* permute(const T* from, char* room, const T* global, int warp_rows,
                           const places_t& places) const {
    T items[most_run]{};
    for_each_row(warp_rows, [&](int i) { items[i] = from[first_place() + i * warp_size]; });
    __syncthreads();
    T* const to = aligned_as(room, global);
    for_each_row(warp_rows, [&](int i) { to[places[i / 2] >> i % 2 * 16 & 0xffff] = items[i]; });
    return to;
  }
};

}  // namespace gantry::detail
