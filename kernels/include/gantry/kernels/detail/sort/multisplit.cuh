#pragma once

// A thread block's multisplit: from the bin of each row of a tile, it finds the row's place in order of bins.

#include <cstdint>

#include <gantry/kernels/detail/warp/block_scan.cuh>
#include <gantry/kernels/detail/warp/owners.cuh>

namespace gantry::detail {

/// Two neighbouring bins of a tile.
struct bin_pair_t {
  int first;
  std::uint32_t start;
  std::uint32_t first_size;
  std::uint32_t second_size;
};

/// Each warp has a stretch of the tile, and each thread up to `most_run` rows of that, in whole groups whose
/// accesses are under way together. A bin has up to `bin_bits` bits. Unless it `has_few_threads`, the block
/// has one for every two bins.
template <int most_run, int group, int bin_bits, bool has_few_threads = false>
class multisplit_t {
 public:
  /// A row's bin, and then its rank in that bin.
  using slots_t = std::uint32_t[most_run];
  /// The rows' places, two to a word.
  using places_t = std::uint32_t[(most_run + 1) / 2];

  /// `pitch` is a power of two of at least 8, and more than any bin. A stable split has that
  /// many `counters` for each warp, and any other for the block.
  GANTRY_DEVICE multisplit_t(int size, int run, int pitch, void* counters)
      : size_(size),
        run_(run),
        pitch_(pitch),
        counters_(static_cast<std::uint16_t*>(counters)),
        warp_first_(uniform_warp_id() * warp_size * run),
        warp_rows_(min(size - warp_first_, run * warp_size)) {}

  /// Where this thread's row `i` is before the split.
  GANTRY_DEVICE int origin(int i) const { return first() + i * warp_size; }
  GANTRY_DEVICE bool has_row(int i) const { return i * warp_size < size_ - first(); }

  GANTRY_DEVICE static std::uint32_t place(const places_t& places, int i) {
    return places[i / 2] >> i % 2 * 16 & 0xffff;
  }

  /// Calls `visit(i)` for the first of each group in which this warp has rows. An array that `visit` sets
  /// must be initialised, or its registers are held for the whole kernel.
  template <class Visit>
  GANTRY_DEVICE void for_each_group(Visit visit) const {
#pragma unroll
    for (int i = 0; i < most_run; i += group) {
      if (i * warp_size >= warp_rows_) break;
      visit(i);
    }
  }

  /// The last group may reach beyond the tile's rows.
  template <class Visit>
  GANTRY_DEVICE void for_each_row(Visit visit) const {
    for_each_group([&](int start) {
#pragma unroll
      for (int i = start; i < start + group; ++i) visit(i);
    });
  }

  GANTRY_DEVICE void keep_places(places_t& places) const {
    for_each_row([&](int i) { set_place(places, i, origin(i)); });
  }

  /// What lies beyond the tile's rows goes to the last bin, and unless that has rows of an unstable split,
  /// stays beyond. A split that is not `stable` is quicker, and needs `pitch` cleared `tallies`. Some thread
  /// calls `report` for each `bin_pair_t`, before the last barrier.
  template <class Report>
  GANTRY_DEVICE void find_places(slots_t& slots, bool stable, std::uint32_t* tallies, places_t& places,
                                 Report report) const {
    if (warp_rows_ < run_ * warp_size) {
      for_each_row([&](int i) {
        if (!has_row(i)) slots[i] = pitch_ - 1;
      });
    }
    std::uint16_t* const own = counters_ + (stable ? warp_id() * pitch_ : 0);
    if (stable) {
      rank_stably(own, slots);
    } else {
      for_each_row([&](int i) { slots[i] = slots[i] << 16 | atomicAdd(tallies + slots[i], 1); });
    }
    __syncthreads();
    std::uint32_t passed = 0;
    int first = 0;
#pragma unroll 1
    do {
      passed = sum_bins(first + threadIdx.x, passed, stable, tallies, report);
      __syncthreads();
    } while (has_few_threads && (first += static_cast<int>(blockDim.x)) < pitch_ / 2);
    for_each_row([&](int i) { set_place(places, i, own[slots[i] >> 16] + slots[i]); });
  }

  /// Moves a column's items to their places. The columns may overlap, as it has a barrier in between.
  template <class T>
  GANTRY_DEVICE void permute(const T* from, T* to, const places_t& places) const {
    T items[most_run]{};
    for_each_row([&](int i) { items[i] = from[origin(i)]; });
    __syncthreads();
    for_each_row([&](int i) { to[place(places, i)] = items[i]; });
  }

 private:
  GANTRY_DEVICE int first() const { return warp_first_ + lane_id(); }

  GANTRY_DEVICE static void set_place(places_t& places, int i, std::uint32_t place) {
    places[i / 2] = i % 2 == 0 ? place : __byte_perm(places[i / 2], place, 0x5410);
  }

  /// Ranks each row among this warp's rows of its bin, by ballots.
  GANTRY_DEVICE void rank_stably(std::uint16_t* own, slots_t& slots) const {
    for (int i = lane_id(); i < pitch_ / 8; i += warp_size) reinterpret_cast<uint4*>(own)[i] = {};
    __syncwarp();
    // It is 1. Given constant masks, ptxas makes predicates of all bits at once, and may fail for lack of
    // them.
    const unsigned lowest_bit = gridDim.y;
    const unsigned up_to_mine = lanes_through_mine();
    for_each_row([&](int i) {
      unsigned peers = all_lanes;
#pragma unroll
      for (int bit = 0; bit < bin_bits; ++bit)
        peers &= lanes_with_same_bit(slots[i], lowest_bit << bit, -lowest_bit);
      const std::uint32_t rank_after = own[slots[i]] + __popc(peers & up_to_mine);
      __syncwarp();
      if (peers <= up_to_mine) own[slots[i]] = rank_after;
      __syncwarp();
      slots[i] = (slots[i] << 16) + rank_after - 1;
    });
  }

  /// Turns the counts into starts. A thread has a pair of bins, in the halves of a word. It takes the
  /// rows that earlier rounds have `passed`, and returns them with this round's.
  template <class Report>
  GANTRY_DEVICE std::uint32_t sum_bins(int pair, std::uint32_t passed, bool stable,
                                       const std::uint32_t* tallies, Report& report) const {
    const int bin = 2 * pair;
    auto* const column = reinterpret_cast<std::uint32_t*>(counters_) + pair;
    const int counter_rows = stable ? block_warps() : 1;
    std::uint32_t sizes = 0;
    if (bin < pitch_) {
      if (!stable) {
        const uint2 counts = reinterpret_cast<const uint2*>(tallies)[pair];
        *column = counts.x | counts.y << 16;
      }
#pragma unroll 8
      for (int row = 0; row < counter_rows; ++row) sizes += column[row * (pitch_ / 2)];
    }
    const std::uint32_t first_size = sizes & 0xffff;
    const auto [before, total] = block_sum(first_size + (sizes >> 16));
    if (bin >= pitch_) return passed + total;
    const std::uint32_t start = passed + before;
    std::uint32_t starts = start | (start + first_size) << 16;
#pragma unroll 8
    for (int row = 0; row < counter_rows; ++row) {
      const std::uint32_t counts = column[row * (pitch_ / 2)];
      column[row * (pitch_ / 2)] = starts;
      starts += counts;
    }
    report(bin_pair_t{bin, start, first_size, sizes >> 16});
    return passed + total;
  }

  int size_;
  int run_;
  int pitch_;
  std::uint16_t* counters_;
  int warp_first_;
  int warp_rows_;
};

}  // namespace gantry::detail
