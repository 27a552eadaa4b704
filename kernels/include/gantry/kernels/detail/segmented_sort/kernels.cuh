#pragma once

// The first kernel sorts the segments that fit a warp, and lists the others by length, in powers of two. The
// second sorts those that fit a block. The longest are left to the plain sort.

#include <cstddef>
#include <cstdint>

#include <gantry/kernels/detail/grid/launch.cuh>
#include <gantry/kernels/detail/segmented/merge_path.cuh>
#include <gantry/kernels/detail/segmented_sort/block_merge.cuh>
#include <gantry/kernels/detail/segmented_sort/group_sort.cuh>
#include <gantry/kernels/detail/segmented_sort/tuning.hpp>
#include <gantry/kernels/detail/sort/levels.hpp>

namespace gantry::detail {

/// The segments that the first kernel leaves to others.
struct sort_lists_t {
  /// A middling segment's bin is the logarithm of its length, rounded up.
  static constexpr int first_bin = 9;
  static constexpr int bins = 16;
  static constexpr int long_bin = 0;
  static constexpr int disordered =
      1;  ///< In place of a count: whether any offset is below the one before it.

  unsigned long long* counts = nullptr;  ///< For each bin. Null if no segment is listed.
  span_t* spans = nullptr;
  row_range_t* longs = nullptr;
  std::int64_t bound = 0;  ///< Of the items.
  int longest_middle = 0;

  /// A bin can hold fewer than `bound >> (bin - 1)`, so it ends where the bin below it starts.
  static std::int64_t spans_for(std::int64_t bound) { return bound >> (first_bin - 2); }
  GANTRY_DEVICE span_t& span(int bin, std::int64_t index) const {
    return spans[(bound >> (bin - 1)) + index];
  }
};

template <class Offsets>
GANTRY_DEVICE bool descends_at(Offsets& offsets, std::int64_t segment) {
  return static_cast<std::int64_t>(offsets(segment + 1)) < static_cast<std::int64_t>(offsets(segment));
}

/// With `alone`, this launch is the only one, and its blocks sort all their segments themselves.
template <class Key, class Value, class Compare, class Offsets>
struct short_sort_job_t {
  static constexpr int run_items =
      tuning::short_sort_run(sizeof(typename network_order_t<Key, Value, Compare>::type::entry_t));
  static_assert(warp_size * run_items >= 1 << (sort_lists_t::first_bin - 1));
  using sorter_t = group_sort_t<run_items, Key, Value, Compare>;
  static constexpr int most_threads = tuning::short_sort_threads;
  static constexpr int fewest_blocks = sizeof(typename sorter_t::entry_t) <= 8 && sizeof(Value) <= 4 ? 4 : 2;
  /// Each thread bins a segment at a time, and there are no more pieces of long ones than threads.
  static constexpr std::size_t thread_bytes = sorter_t::thread_bytes + 2 * sizeof(span_t);

  sorter_t sorter;
  count_t count;
  segmentation_t<Offsets> segmentation;
  bool alone = false;
  int batch = 0;  ///< The segments that a block takes at a time.
  sort_lists_t lists{};
  rows_t<Key, Value> spare{};  ///< For `alone`.

  GANTRY_DEVICE void run() {
    const std::int64_t items = count.read();
    segments_t segments(segmentation, items);
    // Overlapping segments would lose rows, so disordered offsets leave everything as it is.
    if (is_disordered(segments.count())) return copy(0, items);
    for (std::int64_t first = std::int64_t{blockIdx.x} * batch; first < segments.count();
         first += std::int64_t{gridDim.x} * batch) {
      __syncthreads();  // It tells the compiler that warps are whole, which halves the code of their
                        // shuffles.
      const auto size = static_cast<int>(min(segments.count() - first, std::int64_t{batch}));
      if (__syncthreads_or(static_cast<int>(sort_short_ones(segments, first, size))) == 0) continue;
#pragma unroll 1
      for (int done = 0; done < size; done += threads())
        take_longer_ones(segments, first + done, min(size - done, threads()));
    }
    if (segments.end() - segments.begin() == items) return;
    copy(0, segments.begin());
    copy(segments.end(), items);
  }

 private:
  static constexpr int warp_items = warp_size * run_items;
  static constexpr int classes = std::bit_width(1U * most_threads);
  struct shared_t {
    int counts[classes];
    int starts[classes];
    int listed[sort_lists_t::bins];
    std::int64_t list_starts[sort_lists_t::bins];
  };

  GANTRY_DEVICE static int thread() { return static_cast<int>(threadIdx.x); }
  GANTRY_DEVICE static int threads() { return static_cast<int>(blockDim.x); }
  GANTRY_DEVICE static span_t* spans() {
    return reinterpret_cast<span_t*>(dynamic_shared() + threads() * sorter_t::thread_bytes);
  }
  GANTRY_DEVICE static int tile_items() { return threads() * run_items; }

  GANTRY_DEVICE bool is_disordered(std::int64_t segments) {
    if constexpr (is_fixed<Offsets>) {
      return false;
    } else {
      if (!alone) return lists.counts[sort_lists_t::disordered] != 0;
      bool found = false;
#pragma unroll 8
      for (int s = thread(); s < segments; s += threads()) found |= descends_at(segmentation.offsets, s);
      return __syncthreads_or(static_cast<int>(found)) != 0;
    }
  }

  GANTRY_DEVICE void copy(std::int64_t begin, std::int64_t end) const {
    if (sorter.in.keys == sorter.out.keys && sorter.in.values == sorter.out.values) return;
    for (std::int64_t i = begin + grid_warp_id() * warp_size + lane_id(); i < end;
         i += grid_warps() * warp_size)
      copy_row(sorter.out, i, sorter.in, i);
  }

  /// Each warp sorts its share of `size` segments, but for those that are too long. Returns whether it met
  /// any.
  GANTRY_DEVICE bool sort_short_ones(segments_t<Offsets>& segments, std::int64_t first, int size) {
    const int share = ((size - 1) >> (__ffs(block_warps()) - 1)) + 1;
    const int end = min(size, (warp_id() + 1) * share);
    bool met_longer = false;
#pragma unroll 1
    for (int next = warp_id() * share; any_lane(next < end);) {
      const interval_t mine = segments.interval(first + min(next + lane_id(), end - 1));
      const int rows = next + lane_id() < end ? clamp_to(mine.size, warp_items + 1) : warp_items + 1;
      const int longer = leading_lanes(rows > warp_items);
      met_longer |= longer > 0;
      next += longer > 0 ? longer : sorter.sort_neighbours(detail::shuffle(mine.first, 0), rows);
    }
    return met_longer;
  }

  /// Lists, or if it is `alone` sorts, those of up to a block's threads of segments that do not fit a warp.
  GANTRY_DEVICE void take_longer_ones(segments_t<Offsets>& segments, std::int64_t first, int size) {
    auto& shared = block_shared<shared_t>();
    interval_t mine = thread() < size ? segments.interval(first + thread()) : interval_t{};
    if (mine.size <= warp_items) mine.size = 0;
    if (thread() < classes) shared.counts[thread()] = 0;
    if (thread() < sort_lists_t::bins) shared.listed[thread()] = 0;
    const bool any_pieces = __syncthreads_or(static_cast<int>(mine.size > tile_items())) != 0;
    if (alone) {
      bin(mine);
      sorter.sort_classes(
          __ffs(threads()) - 1, thread(), threads(), [&](int c) { return shared.counts[c]; },
          [&](int c, int i) { return spans()[shared.starts[c] + i]; });
    } else {
      list(mine);
    }
    __syncthreads();
    if (!alone || !any_pieces) return;
    for (int s = 0; s < size; ++s) {
      const interval_t rows = segments.interval(first + s);
      if (rows.size > tile_items()) merge_in_block(sorter.out, spare, rows, tile_items(), sorter.order);
    }
  }

  /// Orders the threads' segments by class in `spans()`. One that is too long for the block goes in pieces.
  GANTRY_DEVICE static void bin(const interval_t& mine) {
    auto& shared = block_shared<shared_t>();
    const auto size = static_cast<int>(mine.size);
    const int pieces = (size + tile_items() - 1) >> (__ffs(tile_items()) - 1);
    const int c = sorter_t::class_of(min(max(size, 1), tile_items()));
    int nth = pieces > 0 ? atomicAdd(shared.counts + c, pieces) : 0;
    __syncthreads();
    int start = 0;
#pragma unroll
    for (int below = log_warp_size; below < classes; ++below) {
      if (thread() == below) shared.starts[below] = start;
      if (below == c) nth += start;
      start += shared.counts[below];
    }
#pragma unroll 1
    for (int done = 0; done < size; done += tile_items())
      spans()[nth++] = span_t::of(mine.first + done, min(size - done, tile_items()));
    __syncthreads();
  }

  GANTRY_DEVICE void list(const interval_t& mine) const {
    auto& shared = block_shared<shared_t>();
    const int bin = mine.size > lists.longest_middle ? sort_lists_t::long_bin : 64 - __clzll(mine.size - 1);
    const int nth = mine.size > 0 ? atomicAdd(shared.listed + bin, 1) : 0;
    __syncthreads();
    if (thread() < sort_lists_t::bins && shared.listed[thread()] > 0)
      shared.list_starts[thread()] = atomicAdd(lists.counts + thread(), shared.listed[thread()]);
    __syncthreads();
    if (mine.size == 0) return;
    if (bin == sort_lists_t::long_bin) {
      lists.longs[shared.list_starts[bin] + nth] = {mine.first, mine.size};
    } else {
      lists.span(bin, shared.list_starts[bin] + nth) = span_t::of(mine.first, static_cast<int>(mine.size));
    }
  }
};

/// One wave of blocks deals out the listed segments, the longest first.
template <class Key, class Value, class Compare>
struct middle_sort_job_t {
  static constexpr std::size_t entry_bytes =
      sizeof(typename network_order_t<Key, Value, Compare>::type::entry_t);
  static constexpr int run_items =
      tuning::middle_sort_run(entry_bytes, sizeof(Value), is_radix_order<Compare>);
  using sorter_t = group_sort_t<run_items, Key, Value, Compare>;
  static constexpr int most_threads = tuning::most_middle_sort_threads;
  static constexpr int fewest_blocks = entry_bytes <= 12 && sizeof(Value) <= 4 ? 2 : 1;

  sorter_t sorter;
  sort_lists_t lists;

  GANTRY_DEVICE void run() {
    constexpr int shift = sorter_t::log_run;
    const auto threads = static_cast<int>(blockDim.x);
    const unsigned long long counts = lists.counts[lane_id() % sort_lists_t::bins];
    if (!any_lane(counts != 0 && lane_id() % sort_lists_t::bins >= sort_lists_t::first_bin)) return;
    sorter.sort_classes(
        __ffs(threads) - 1, grid_warp_id() * warp_size + lane_id(), static_cast<int>(gridDim.x) * threads,
        [&](int c) { return detail::shuffle(counts, c + shift); },
        [&](int c, std::int64_t i) { return lists.span(c + shift, i); });
  }
};

}  // namespace gantry::detail
