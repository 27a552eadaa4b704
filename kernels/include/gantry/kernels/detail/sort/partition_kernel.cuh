#pragma once

// Partitions a level, with one thread block for each tile. It gathers the tile, orders it by bin in shared
// memory, and writes it out whole. Nothing is scattered in global memory, and no block waits for another.

#include <algorithm>
#include <bit>
#include <cstdint>

#include <gantry/kernels/count.cuh>

#include <gantry/kernels/detail/sort/gather.cuh>
#include <gantry/kernels/detail/sort/multisplit.cuh>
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
  /// Whether a lone level may be wide. Other rows gain nothing by it, as their leaves are too large.
  static constexpr bool may_be_wide = order_t::is_radix && sizeof(Key) <= 4 && row_bytes<Key, Value> <= 8;
  /// Whether rows with equal keys can always be told apart. Floating-point keys can only if a zero is
  /// negative.
  static constexpr bool always_stable = has_values<Value> || !order_t::is_radix;
  static constexpr bool may_be_stable = always_stable || floating_number<Key>;

  /// The dynamic shared memory, as the offsets of its parts.
  struct layout_t {
    int values;
    int counters;  ///< Where each warp's rows of each bin start. Before that, the gather's room.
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
      tallies = counters + lines(std::max(2 * counter_rows * pitch, threads * gather_thread_bytes));
      tree = tallies + (always_stable ? 0 : lines(4 * pitch));
      equal_bins = tree + pitch * static_cast<int>(sizeof(rank_t));
      bytes = equal_bins + (order_t::is_radix ? 0 : pitch + 1);
    }
  };

  rows_t<Key, Value> in;
  rows_t<Key, Value> out;
  piece_table_t source;
  level_t level;

  order_t order;
  count_t count;
  layout_t layout;
  int run_rows;
  int prefetch_rows_ahead;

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
  using split_t = multisplit_t<most_run, group,
                               std::countr_zero(unsigned{usual_pitch}) + (may_be_wide ? 1 : 0), may_be_wide>;
  using slots_t = typename split_t::slots_t;

  GANTRY_DEVICE void partition(const chunk_t& chunk, int tile) {
    auto& segment = block_shared<segment_t>();
    if (threadIdx.x < sizeof(segment_t) / vector_bytes) {
      item_load_t<uint4> load;
      load.start(reinterpret_cast<uint4*>(&segment) + threadIdx.x,
                 reinterpret_cast<const uint4*>(level.segments + chunk.segment) + threadIdx.x);
      load.finish(reinterpret_cast<uint4*>(&segment) + threadIdx.x);
    }
    const int depth = level.segments[chunk.segment].depth;
    const rows_t<Key, Value> staged =
        gather_chunk(chunk, source, in, shared_at<char>(0), shared_at<char>(layout.values),
                     shared_at<char>(layout.counters));
    const std::int64_t first_entry = std::int64_t{chunk.segment} * level.pitch;
    for (int i = threadIdx.x; i < level.pitch; i += blockDim.x) {
      if constexpr (!always_stable) shared_at<std::uint32_t>(layout.tallies)[i] = 0;
      if (depth == 0 || i >> depth > 0) continue;
      if (i > 0)
        shared_at<rank_t>(layout.tree)[i] = static_cast<const rank_t*>(level.splitters)[first_entry + i];
      if constexpr (!order_t::is_radix)
        shared_at<bool>(layout.equal_bins)[i] =
            level.equal_bins[first_entry + (i + 1 < 1 << depth ? i + 1 : 0)];
    }
    await_async_copies();
    __syncthreads();

    const split_t split(chunk.size, run_rows, level.pitch, shared_at<char>(layout.counters));
    typename split_t::places_t places{};
    if (segment.bins > 1) {
      slots_t slots{};
      const bool stable = classify(staged.keys, chunk.size, split, segment, slots);
      split.find_places(slots, stable, shared_at<std::uint32_t>(layout.tallies), places,
                        [&](const bin_pair_t& pair) { report(pair, tile, chunk.segment, segment.bins); });
    } else {
      split.keep_places(places);
    }
    Key* const keys = aligned_as(shared_at<char>(0), out.keys + chunk.to);
    split.permute(staged.keys, keys, places);
    Value* values = nullptr;
    if constexpr (has_values<Value>) {
      values = aligned_as(shared_at<char>(layout.values), out.values + chunk.to);
      split.permute(staged.values, values, places);
    }
    __syncthreads();

    store_column(out.keys + chunk.to, keys, chunk.size);
    if constexpr (has_values<Value>) store_column(out.values + chunk.to, values, chunk.size);
  }

  /// Sets each slot to its row's bin, and returns whether the tile must be partitioned stably.
  GANTRY_DEVICE bool classify(const Key* tile, int size, const split_t& split, const segment_t& segment,
                              slots_t& slots) {
    bool has_negative_zero = false;
    const auto rank_of = [&](int i) {
      // Numbers beyond the tile's rows are harmless, but a comparator must see real keys.
      const Key key = tile[order_t::is_radix ? split.origin(i) : min(split.origin(i), size - 1)];
      if constexpr (may_be_stable && !always_stable)
        has_negative_zero |= recast<word_of_t<sizeof(Key)>>(key) == std::uint64_t{1} << (8 * sizeof(Key) - 1);
      return order_t::rank(key);
    };
    if (segment.depth > 0) {
      split.for_each_group([&](int i) { search(segment, rank_of, i, slots); });
    } else if constexpr (order_t::is_radix) {
      linear_bins_t<rank_t> bin_of;
      memcpy(&bin_of, segment.linear_bins, sizeof(bin_of));
      split.for_each_row([&](int i) { slots[i] = bin_of(rank_of(i)); });
    }
    if constexpr (may_be_stable && !always_stable)
      return __syncthreads_or(static_cast<int>(has_negative_zero)) != 0;
    return always_stable;
  }

  /// Counts the splitters before each key of a group. Under a comparator, a key that equals the next
  /// one, where that is kept twice, goes one bin further.
  template <class RankOf>
  GANTRY_DEVICE void search(const segment_t& segment, RankOf& rank_of, int first, slots_t& slots) {
    const rank_t* const tree = shared_at<rank_t>(layout.tree);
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
    if constexpr (!order_t::is_radix) {
      if (segment.has_equal_bins == 0) return;
#pragma unroll
      for (int i = 0; i < group; ++i) {
        if (shared_at<bool>(layout.equal_bins)[slots[first + i]] &&
            !order.before(ranks[i].value, tree[nodes[i] >> __ffs(~nodes[i])]))
          ++slots[first + i];
      }
    }
  }

  /// Notes two of the tile's pieces, and adds them to their bins.
  GANTRY_DEVICE void report(const bin_pair_t& pair, int tile, int segment, int bins) const {
    if (pair.first > bins) return;
    level.table.at(tile, pair.first) = pair.start;
    level.table.at(tile, pair.first + 1) = pair.start + pair.first_size;
    const unsigned long long second_size = pair.first + 1 < bins ? pair.second_size : 0;
    if (pair.first_size + second_size > 0)
      atomicAdd(level.sizes_of(segment, tile & (level.size_copies - 1)) + pair.first / 2,
                second_size << 32 | pair.first_size);
  }
};

}  // namespace gantry::detail
