#pragma once

// One pass of a radix sort. One kernel counts each tile's digits. The other moves the tile's rows to their
// places, which it has from a scan of those counts, or where tiles are few, by summing them itself.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include <gantry/kernels/count.cuh>

#include <gantry/kernels/detail/sort/multisplit.cuh>
#include <gantry/kernels/detail/sort/radix_key.cuh>
#include <gantry/kernels/detail/sort/staging.cuh>
#include <gantry/kernels/detail/sort/tile_counts.cuh>
#include <gantry/kernels/detail/sort/tuning.hpp>

namespace gantry::detail {

inline constexpr int most_digit_bits = 8;

/// What both kernels of a pass are told.
template <class Key, class Compare>
struct digit_pass_t {
  count_t count;
  int tile_rows;
  int shift;
  int digits;  ///< A power of two.
  /// For each digit, each tile's count, and after the scan, where its rows end. Null where one tile holds all
  /// rows.
  std::int64_t* table;
  /// Otherwise the table holds `counts()`.
  bool is_scanned = true;

  GANTRY_DEVICE tile_counts_t counts() const { return {reinterpret_cast<std::uint16_t*>(table), digits}; }

  GANTRY_DEVICE std::uint32_t digit(const Key& key) const {
    // The ordered bits of a signed number lie around the middle of their word.
    constexpr std::uint32_t sign =
        std::is_signed_v<decltype(Compare::rank(key))> ? 1 << (8 * sizeof(Key) - 1) : 0;
    constexpr std::uint32_t own_bits = (1 << 8 * sizeof(Key)) - 1;
    return (ordered_bits<Compare>(key) ^ sign) >> shift & (own_bits >> shift & (digits - 1));
  }

  /// Calls `visit(tile, size)` for this block's tiles.
  template <class Visit>
  GANTRY_DEVICE void for_each_tile(Visit visit) const {
    // The count is read for each tile, as there is no register to keep it in.
    for (std::int64_t tile = blockIdx.x; tile * tile_rows < count.read(); tile += gridDim.x) {
      visit(tile, clamp_to(count.read() - tile * tile_rows, tile_rows));
      __syncthreads();
    }
  }

  GANTRY_DEVICE std::int64_t tiles() const { return ceil_div<std::int64_t>(count.read(), tile_rows); }
};

template <class Key, class Compare>
struct count_digits_job_t {
  static constexpr int most_threads = 256;
  static constexpr int fewest_blocks = 0;

  const Key* keys;
  digit_pass_t<Key, Compare> pass;
  std::int64_t* entries;  ///< How many the table has.

  GANTRY_DEVICE void run() {
    if (blockIdx.x == 0 && threadIdx.x == 0) *entries = pass.tiles() * pass.digits;
    auto* const tallies = shared_at<std::uint32_t>(0);
    pass.for_each_tile([&](std::int64_t tile, int size) {
      for (int digit = threadIdx.x; digit < pass.digits; digit += blockDim.x) tallies[digit] = 0;
      __syncthreads();
      for_each_key(keys + tile * pass.tile_rows, size,
                   [&](const Key& key) { atomicAdd(tallies + pass.digit(key), 1); });
      __syncthreads();
      for (int digit = threadIdx.x; digit < pass.digits; digit += blockDim.x) {
        if (pass.is_scanned) {
          pass.table[digit * pass.tiles() + tile] = tallies[digit];
        } else {
          pass.counts().at(static_cast<int>(tile), digit) = tallies[digit];
        }
      }
    });
  }

 private:
  static constexpr int vector_keys = vector_bytes / sizeof(Key);

  template <class Visit>
  GANTRY_DEVICE static void for_each_key(const Key* first, int size, Visit visit) {
    const int head =
        min(size, (-misalignment(first, vector_bytes) & (vector_bytes - 1)) / static_cast<int>(sizeof(Key)));
    const int vectors = (size - head) / vector_keys;
    const auto* const body = reinterpret_cast<const uint4*>(first + head);
    constexpr int depth = 4;
    for (int start = threadIdx.x; start < vectors; start += depth * blockDim.x) {
      uint4 loaded[depth];
#pragma unroll
      for (int i = 0; i < depth; ++i)
        loaded[i] = body[min(start + i * static_cast<int>(blockDim.x), vectors - 1)];
#pragma unroll
      for (int i = 0; i < depth; ++i) {
        if (start + i * static_cast<int>(blockDim.x) >= vectors) break;
        const std::uint32_t words[]{loaded[i].x, loaded[i].y, loaded[i].z, loaded[i].w};
#pragma unroll
        for (int at = 0; at < vector_bytes; at += sizeof(Key))
          visit(recast<Key>(static_cast<word_of_t<sizeof(Key)>>(words[at / 4] >> at % 4 * 8)));
      }
    }
    const int edge = threadIdx.x + (threadIdx.x < head ? 0 : vectors * vector_keys);
    if (edge < size) visit(first[edge]);
  }
};

template <class Key, class Value, class Compare>
struct scatter_job_t {
  static constexpr int most_run = std::min(tuning::partition_run<Key>, tuning::partition_run<Value>);
  static constexpr int most_threads = tuning::scatter_threads;
  static constexpr int fewest_blocks = tuning::scatter_blocks;
  static constexpr int group = tuning::partition_group(most_run, sizeof(Key));
  /// Only the order that earlier passes made, the values and the signs of zeros tell equal digits apart. A
  /// full tile that need not be stable is made of whole groups for each warp.
  static constexpr bool always_stable = has_values<Value> || floating_number<Key>;
  using split_t = multisplit_t<most_run, group, most_digit_bits>;

  /// The dynamic shared memory, as the offsets of its parts.
  struct layout_t {
    int values;
    int shifts;  ///< What takes each digit's rows from their places in the tile to those in the output.
    int tallies;
    int counters;
    int bytes;

    layout_t() = default;
    layout_t(int threads, int run, int digits)
        : values(column_bytes<Key>(threads * run)),
          shifts(values + column_bytes<Value>(threads * run)),
          tallies(shifts + 8 * digits),
          counters(tallies + 4 * digits),
          bytes(counters + 2 * digits * (threads / warp_size)) {}
  };

  rows_t<Key, Value> in;
  rows_t<Key, Value> out;
  digit_pass_t<Key, Compare> pass;
  layout_t layout;
  int run_rows;
  bool leaves_l2;  ///< Whether rows may go to DRAM before their sectors are whole.

  /// With no table, it makes all passes.
  GANTRY_DEVICE void run() {
    pass.for_each_tile([&](std::int64_t tile, int size) {
      const rows_t<Key, Value> staged = load_rows(shared_at<char>(0), shared_at<char>(layout.values),
                                                  in.after(tile * pass.tile_rows), size);
      for (int digit = threadIdx.x; digit < pass.digits; digit += blockDim.x)
        shared_at<std::uint32_t>(layout.tallies)[digit] = 0;
      const int fullest = pass.is_scanned ? read_table(tile)
                                          : sum_counts(pass.counts(), static_cast<int>(tile),
                                                       static_cast<int>(pass.tiles()), layout.shifts);
      await_async_copies();
      // A last tile must keep its rows ahead of what lies beyond them, and atomics queue on a frequent digit.
      const bool is_skewed = __syncthreads_or(static_cast<int>(fullest > size / 3)) != 0;
      const bool stable = always_stable || size < pass.tile_rows || is_skewed;
      if (!is_skewed || __syncthreads_or(static_cast<int>(fullest == size)) == 0) {
#pragma unroll 1
        do {
          split(staged, size, stable || pass.shift > 0);
        } while (pass.table == nullptr &&
                 (pass.shift += __ffs(pass.digits) - 1) < 8 * static_cast<int>(sizeof(Key)));
      }
      if (row_bytes<Key, Value> >= tuning::least_lined_row_bytes && leaves_l2 && pass.table != nullptr &&
          __syncthreads_or(static_cast<int>(fullest > size / tuning::lined_digit_share)) == 0)
        store_by_lines(staged, size);
      else
        store(staged, size);
    });
  }

 private:
  /// Notes where the tile's rows of each digit go, and returns the most rows of a digit that this thread saw.
  GANTRY_DEVICE int read_table(std::int64_t tile) const {
    int fullest = 0;
    for (int digit = threadIdx.x; digit < pass.digits; digit += blockDim.x) {
      std::int64_t start = 0;
      if (pass.table != nullptr) {
        const std::int64_t index = digit * pass.tiles() + tile;
        if (index > 0) start = pass.table[index - 1];
        fullest = max(fullest, static_cast<int>(pass.table[index] - start));
      }
      shared_at<std::int64_t>(layout.shifts)[digit] = start;
    }
    return fullest;
  }

  GANTRY_DEVICE void split(rows_t<Key, Value> staged, int size, bool stable) const {
    const split_t split(size, run_rows, pass.digits, shared_at<char>(layout.counters));
    typename split_t::slots_t digits{};
    split.for_each_row([&](int i) { digits[i] = pass.digit(staged.keys[split.origin(i)]); });
    typename split_t::places_t places{};
    split.find_places(
        digits, stable, shared_at<std::uint32_t>(layout.tallies), places, [&](const bin_pair_t& bins) {
          if (pass.table == nullptr) return;
          shared_at<std::int64_t>(layout.shifts)[bins.first] -= bins.start;
          shared_at<std::int64_t>(layout.shifts)[bins.first + 1] -= bins.start + bins.first_size;
        });
    split.permute(staged.keys, staged.keys, places);
    if constexpr (has_values<Value>) split.permute(staged.values, staged.values, places);
    __syncthreads();
  }

  /// A warp takes a digit's rows at a time, so that only its first and last store write part of a sector.
  GANTRY_DEVICE void store_by_lines(rows_t<Key, Value> staged, int size) const {
    const auto* const starts = shared_at<std::uint16_t>(layout.counters);
#pragma unroll 2
    for (int digit = warp_id(); digit < pass.digits; digit += block_warps()) {
      const int begin = starts[digit];
      const int end = digit + 1 < pass.digits ? starts[digit + 1] : size;
      const rows_t<Key, Value> to = out.after(shared_at<std::int64_t>(layout.shifts)[digit]);
      const int skew =
          static_cast<int>(shared_at<std::int64_t>(layout.shifts)[digit] + begin) & (warp_size - 1);
#pragma unroll 1
      for (int place = begin - skew + lane_id(); place < end; place += warp_size) {
        if (place < begin) continue;
        to.keys[place] = staged.keys[place];
        if constexpr (has_values<Value>) to.values[place] = staged.values[place];
      }
    }
  }

  GANTRY_DEVICE void store(rows_t<Key, Value> staged, int size) const {
#pragma unroll 8
    for (int place = threadIdx.x; place < size; place += blockDim.x) {
      const Key key = staged.keys[place];
      const std::int64_t row = shared_at<std::int64_t>(layout.shifts)[pass.digit(key)] + place;
      out.keys[row] = key;
      if constexpr (has_values<Value>) out.values[row] = staged.values[place];
    }
  }
};

}  // namespace gantry::detail
