#pragma once

// Plans a level, with one thread block for each segment. It finds where each tile's rows lie, draws a sample,
// and chooses the bins: of equal width if that spreads the sample well, and otherwise between splitters.
//
// The sample's places come from the clock, so no input can be made to defeat it. The result does not depend
// on them, as a stable sort has only one.

#include <algorithm>
#include <cstdint>

#include <gantry/kernels/detail/sort/block_sort.cuh>
#include <gantry/kernels/detail/sort/piece_batch.cuh>
#include <gantry/kernels/detail/sort/roots.cuh>
#include <gantry/kernels/detail/sort/sampled_row.cuh>
#include <gantry/kernels/detail/sort/staging.cuh>
#include <gantry/kernels/detail/sort/tuning.hpp>

namespace gantry::detail {

template <class Key, class Compare>
struct plan_job_t {
  using order_t = key_order_t<Key, Compare>;
  using rank_t = typename order_t::rank_t;
  static constexpr int most_threads = sizeof(Key) <= 16 ? 512 : 256;
  static constexpr int fewest_blocks = sizeof(Key) <= 8 ? 2 : 1;
  static constexpr int thread_samples = std::min(tuning::leaf_run(sizeof(Key)), 10);
  using sorter_t = block_sort_t<Key, no_value_t, Compare, thread_samples>;
  /// What the sort needs beyond its runs weighs most in a block of one warp.
  static constexpr int word_bytes = ceil_div(
      sorter_t::word_bytes(ceil_div(thread_samples * warp_size, sorter_t::run) * sorter_t::run, warp_size),
      warp_size);
  /// The sample's keys, and then the same in order and the sort's words, or a batch of pieces and the
  /// sample's rows.
  static constexpr int thread_bytes =
      thread_samples * sizeof(Key) + std::max<int>(thread_samples * sizeof(Key) + word_bytes,
                                                   thread_samples * 8 + piece_batch_t::thread_bytes);

  const Key* keys;
  piece_table_t source;
  level_t level;
  order_t order;
  count_t count;          ///< Of the whole input,
  sort_counts_t* counts;  ///< and what is to be cleared, where that input is the one segment.

  GANTRY_DEVICE void run() {
    const bool is_whole = level.tiles == nullptr;
    const int segments = is_whole ? 1 : level.size->segments;
    for (int index = blockIdx.x; index < segments; index += gridDim.x) {
      segment_t segment = is_whole ? root_segment({0, count.read()}, 0, level) : level.segments[index];

      segment.bins =
          segment.all_equal != 0 ? 1 : clamp_to(ceil_div(segment.rows.size, level.mean_bin), level.pitch - 1);
      clear_sizes(index);
      choose_bins(segment, index);
      if (is_whole) counts->clear();
      if (threadIdx.x == 0) {
        level.segments[index] = segment;
        if (is_whole) *level.size = {1, segment.tiles};
      }
      __syncthreads();
    }
  }

 private:
  enum class spread_t { even, uncertain, skewed };
  using range_t = word_range_t<radix_word_t<Key>>;

  GANTRY_DEVICE static int capacity() { return thread_samples * blockDim.x; }
  GANTRY_DEVICE static Key* sample() { return reinterpret_cast<Key*>(dynamic_shared()); }
  GANTRY_DEVICE static std::uint32_t* words() {
    return reinterpret_cast<std::uint32_t*>(sample() + capacity());
  }

  GANTRY_DEVICE void clear_sizes(int index) const {
    for (int i = threadIdx.x; i < level.size_copies * level.pitch / 2; i += blockDim.x)
      level.sizes_of(index, 0)[i] = 0;
  }

  /// A small sample can show that keys are even. Anything else takes a full one.
  GANTRY_DEVICE void choose_bins(segment_t& segment, int index) {
    const std::int64_t first_entry = std::int64_t{index} * level.pitch;
    const int full = min(segment.bins * level.samples_per_bin, capacity());
    int wanted = order_t::is_radix ? min(max(segment.bins * level.first_samples_per_bin, 256), full) : full;
    [[maybe_unused]] spread_t spread = spread_t::uncertain;
#pragma unroll 1
    for (bool lists_tiles = level.tiles != nullptr;; lists_tiles = false, wanted = full) {
      const int samples = survey(segment, index, wanted, lists_tiles);
      if (segment.bins <= 1) break;
      if constexpr (order_t::is_radix) {
        if (spread == spread_t::uncertain)
          spread = try_equal_widths(segment, samples, wanted == full, first_entry);
        if (spread == spread_t::even) break;
      }
      if (wanted < full) continue;
      choose_splitters(segment, samples, first_entry);
      break;
    }
  }

  GANTRY_DEVICE void prefetch_entries_of_bin(const pieces_t& from) const {
    if (source.tile_stride != 1 || threadIdx.x >= 2) return;
    prefetch_column(&source.at(from.first_tile, threadIdx.x == 0 ? from.first_bin : from.end_bin),
                    from.tiles);
  }

  /// Loads a sample of the segment, whose size it returns, and may list the segment's tiles on the way.
  GANTRY_DEVICE int survey(const segment_t& segment, int index, int wanted, bool lists_tiles) const {
    const std::int64_t rows = segment.rows.size;
    const std::int64_t stride = segment.bins > 1 ? ceil_div<std::int64_t>(rows, wanted) : rows + 1;
    const auto samples = static_cast<int>(rows / stride);
    __shared__ std::uint64_t seed;
    if (threadIdx.x == 0) seed = static_cast<std::uint64_t>(clock64()) << 20;
    __syncthreads();

    const int tile_rows = level.table.tile_rows;
    const auto put_tile = [&](int tile, const pieces_t& from, std::int64_t skip) {
      const std::int64_t offset = std::int64_t{tile} * tile_rows;
      level.tiles[segment.first_tile + tile] = {from, skip, segment.rows.start + offset,
                                                clamp_to(rows - offset, tile_rows), index};
    };
    const auto load = [&](int i, std::int64_t row) {
      item_load_t<Key> key;
      key.start(sample() + i, keys + row);
      key.finish(sample() + i);
    };
    int tile = lists_tiles ? threadIdx.x : segment.tiles;
    int i = threadIdx.x;
    if (segment.from.tiles == 0) {
      for (; i < samples; i += blockDim.x) load(i, segment.from.start + sampled_row(i, stride, seed));
      for (; tile < segment.tiles; tile += blockDim.x)
        put_tile(tile, segment.from, std::int64_t{tile} * tile_rows);
    } else {
      prefetch_entries_of_bin(segment.from);
      // Loads come back in order, so those of the sample would hold up the next batch.
      auto* const sampled =
          reinterpret_cast<std::int64_t*>(words()) + blockDim.x * piece_batch_t::thread_bytes / 8;
      piece_batch_t batch(segment.from, source, words());
      do {
        batch.advance();
        for (; i < samples; i += blockDim.x) {
          const std::int64_t place = sampled_row(i, stride, seed) - batch.first_row;
          if (place >= batch.rows) break;
          sampled[i] = batch.row_at(static_cast<int>(place));
        }
        for (; tile < segment.tiles; tile += blockDim.x) {
          const std::int64_t place = std::int64_t{tile} * tile_rows - batch.first_row;
          if (place >= batch.rows) break;
          const auto [pieces, skip] = batch.from_place(static_cast<int>(place));
          put_tile(tile, pieces, skip);
        }
      } while (batch.first_row + batch.rows < rows);
      for (i = threadIdx.x; i < samples; i += blockDim.x) load(i, sampled[i]);
    }
    await_async_copies();
    __syncthreads();
    return samples;
  }

  /// Tries bins of equal width over the sample's range.
  GANTRY_DEVICE spread_t try_equal_widths(segment_t& segment, int samples, bool is_full,
                                          std::int64_t first_entry) const {
    rank_t low = ~rank_t{0};
    rank_t high = 0;
    for (int i = threadIdx.x; i < samples; i += blockDim.x) {
      low = min(low, order_t::rank(sample()[i]));
      high = max(high, order_t::rank(sample()[i]));
    }
    for (int bin = threadIdx.x; bin < segment.bins; bin += blockDim.x) words()[bin] = 0;
    range_t range = block_range(low, high);
    if (range.span < static_cast<rank_t>(min(level.pitch - 1, level.bin_allowance * segment.bins) - 2)) {
      give_each_a_bin(segment, range, first_entry);
      return spread_t::even;
    }
    range.widen(range.span >> (30 - __clz(samples)));  // Some keys lie beyond the sample.
    const auto bin_of = linear_bins_t<rank_t>::over(range, segment.bins);
    memcpy(segment.linear_bins, &bin_of, sizeof(bin_of));

    // A bin may have what would nearly fill the largest, or else what chance gives to even keys.
    const float mean = __fdividef(static_cast<float>(samples), static_cast<float>(segment.bins));
    const float largest =
        __fdividef(static_cast<float>(level.largest_bin * samples), static_cast<float>(segment.rows.size));
    const auto most = static_cast<std::uint32_t>(
        fmaxf(0.75F * largest, mean + (is_full ? 4.5F : 6) * __fsqrt_rz(mean) + 1));
    std::uint32_t fullest = 0;
    int pairs = 0;  // Of samples in one bin.
    for (int i = threadIdx.x; i < samples; i += blockDim.x) {
      const std::uint32_t before = atomicAdd(words() + bin_of(order_t::rank(sample()[i])), 1);
      fullest = max(fullest, before);
      pairs += static_cast<int>(before);
    }
    const float even_pairs = mean * static_cast<float>(samples) / 2;
    const bool is_lumpy = static_cast<float>(block_sum(pairs).total) > 1.2F * even_pairs && !is_full;
    if (__syncthreads_or(static_cast<int>(is_lumpy || fullest >= most)) == 0) return spread_t::even;
    return __syncthreads_or(static_cast<int>(fullest >= most + most / 2)) != 0 ? spread_t::skewed
                                                                               : spread_t::uncertain;
  }

  /// For a range so narrow that each key has a bin to itself. The first and the last take any that the sample
  /// missed.
  GANTRY_DEVICE void give_each_a_bin(segment_t& segment, range_t range, std::int64_t first_entry) const {
    range.widen(1);
    segment.bins = static_cast<int>(range.span) + 1;
    segment.has_equal_bins = 1;
    const auto bin_of = linear_bins_t<rank_t>::over(range, segment.bins);
    memcpy(segment.linear_bins, &bin_of, sizeof(bin_of));
    for (int bin = threadIdx.x; bin < segment.bins; bin += blockDim.x) {
      const rank_t key = range.low + bin;
      level.equal_bins[first_entry + bin] = (bin > 0 || key == 0) && (bin + 1 < segment.bins || ~key == 0);
    }
  }

  /// Takes evenly spaced keys of the sorted sample. A key that comes up again is kept twice, and the bin
  /// between the two then holds that key alone. For a number the first is one less, which spares the
  /// partition a test. A thread looks after two candidates.
  GANTRY_DEVICE void choose_splitters(segment_t& segment, int samples, std::int64_t first_entry) {
    Key* const sorted = sample() + capacity();
    sorter_t::sort({sample(), nullptr}, reinterpret_cast<std::uint32_t*>(sorted + capacity()), samples, false,
                   {sorted, nullptr}, order);
    __syncthreads();
    const int candidates = segment.bins - 1;
    const int step = (samples << 16) / (candidates + 1);
    const auto candidate = [&](int i) { return order_t::rank(sorted[(i + 1) * step >> 16]); };
    const auto repeats = [&](int i, int back) {
      return i >= back && !order.before(candidate(i - back), candidate(i));
    };
    const int first = 2 * threadIdx.x;
    unsigned kept = 0;
#pragma unroll 1
    for (int i = first; i < min(first + 2, candidates); ++i)
      kept |= static_cast<unsigned>(!repeats(i, 2)) << (i - first);
    auto [at, splitters] = block_sum(__popc(kept));
    segment.bins = splitters + 1;
    segment.depth = 32 - __clz(splitters);

    const auto put = [&](int place, const rank_t& splitter) {
      const int node = ((1 << segment.depth) + place + 1) >> __ffs(place + 1);
      static_cast<rank_t*>(level.splitters)[first_entry + node] = splitter;
    };
    bool any_equal = false;
#pragma unroll 1
    for (int i = 0; i < 2; ++i) {
      if ((kept >> i & 1) != 0) {
        bool is_equal = repeats(first + i, 1);
        rank_t splitter = candidate(first + i);
        if constexpr (order_t::is_radix) {
          is_equal |= splitter == 0;
          if (!is_equal && first + i + 1 < candidates && repeats(first + i + 1, 1)) --splitter;
        }
        any_equal |= is_equal;
        level.equal_bins[first_entry + at] = is_equal;
        put(at++, splitter);
      }
      const int padding = splitters + first + i;
      if (padding <= splitters + 1 && padding < level.pitch) level.equal_bins[first_entry + padding] = false;
      if (padding + 1 < 1 << segment.depth) put(padding, candidate(candidates - 1));
    }
    segment.has_equal_bins = __syncthreads_or(static_cast<int>(any_equal));
  }
};

}  // namespace gantry::detail
