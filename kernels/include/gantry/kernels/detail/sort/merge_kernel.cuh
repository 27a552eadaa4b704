#pragma once

// A stable merge sort by merge path: blocks sort a tile each, and then each pass merges pairs of sorted runs.
// CUB's own is not used, because its kernels start early and read before they wait (NVIDIA/cccl#5297).

#include <bit>
#include <cstddef>
#include <cstdint>

#include <gantry/kernels/detail/grid/launch.cuh>
#include <gantry/kernels/detail/sort/columns.cuh>
#include <gantry/kernels/detail/sort/tuning.hpp>
#include <gantry/kernels/detail/warp/warp_tile.cuh>

namespace gantry::detail {

/// How many of the first `diagonal` keys of a merge come from `a`, whose keys go first among equals.
template <class Index, class Key, class Compare>
GANTRY_HOST_DEVICE Index merge_path(const Key* a, Index a_count, const Key* b, Index b_count, Index diagonal,
                                    Compare& compare) {
  return partition_index<Index>(diagonal > b_count ? diagonal - b_count : 0,
                                diagonal < a_count ? diagonal : a_count,
                                [&](Index i) { return !compare(b[diagonal - 1 - i], a[i]); });
}

/// The two runs of `width` rows that are merged into the place of row `first`.
struct run_pair_t {
  GANTRY_HOST_DEVICE run_pair_t(std::int64_t first, std::int64_t width, std::int64_t count)
      : a(first - first % (2 * width)), b(clamp(a + width, 0, count)), end(clamp(b + width, 0, count)) {}

  std::int64_t a;
  std::int64_t b;
  std::int64_t end;
};

/// Finds where each tile of a pass starts in the first of its two runs.
template <class Key, class Compare>
struct split_runs_t {
  const Key* keys;
  std::int64_t count;
  std::int64_t width;
  int tile_items;
  Compare compare;
  std::int64_t* splits;

  GANTRY_DEVICE void operator()(std::int64_t tile) {
    const run_pair_t runs(tile * tile_items, width, count);
    splits[tile] = runs.a + merge_path(keys + runs.a, runs.b - runs.a, keys + runs.b, runs.end - runs.b,
                                       tile * tile_items - runs.a, compare);
  }
};

/// Sorts each tile, or if `merges_runs`, merges runs of `width` rows. Keys move through shared memory with
/// the places that they came from, and values move once, from those places.
template <bool merges_runs, class Key, class Value, class Compare>
struct merge_sort_job_t {
  static constexpr int run_items = tuning::merge_run(sizeof(Key), sizeof(Value));
  static constexpr int most_threads = tuning::merge_threads;
  static constexpr int fewest_blocks = sizeof(Key) <= 16 ? 4 : 1;
  /// A merge reads, but never compares, up to a run past the tile's keys. One more for each thread covers
  /// that.
  static constexpr std::size_t thread_bytes =
      (run_items + 1) * sizeof(Key) + (has_values<Value> ? 2 * run_items : 0);

  rows_t<Key, Value> in;
  rows_t<Key, Value> out;
  std::int64_t count;
  Compare compare;
  std::int64_t width = 0;
  const std::int64_t* splits = nullptr;

  GANTRY_DEVICE void run() {
    const int tile_items = run_items * blockDim.x;
    for (std::int64_t tile = blockIdx.x; tile * tile_items < count; tile += gridDim.x) {
      const std::int64_t first = tile * tile_items;
      const int size = clamp_to(count - first, tile_items);
      origin_t origin{first, size, first};
      if constexpr (merges_runs) {
        const run_pair_t runs(first, width, count);
        const std::int64_t a = splits[tile];
        const std::int64_t b = runs.b + (first - a);
        // The bounds hold for any comparator, so that a bad one reads nothing outside the runs.
        const std::int64_t a_count = (first + size == runs.end ? runs.b : splits[tile + 1]) - a;
        const auto from_a = static_cast<int>(clamp(a_count, clamp(size - (runs.end - b), 0, size), size));
        origin = {a, from_a, b - from_a};
      }
      load(origin, size);
      if constexpr (merges_runs) {
        merge(0, origin.from_a, size, threadIdx.x * run_items);
      } else {
        sort_tile(size);
      }
      store(origin, first, size);
    }
  }

 private:
  /// Where the rows of a tile come from: `from_a` of them from `a` on, and the rest from `b + from_a` on.
  struct origin_t {
    std::int64_t a;
    int from_a;
    std::int64_t b;

    template <class T>
    GANTRY_DEVICE const T& of(const T* column, int place) const {
      return (merges_runs && place >= from_a ? column + b : column + a)[place];
    }
  };

  struct row_t {
    Key key;
    int place;
  };

  GANTRY_DEVICE static Key* keys() { return reinterpret_cast<Key*>(dynamic_shared()); }
  GANTRY_DEVICE static std::uint16_t* places() {
    return reinterpret_cast<std::uint16_t*>(keys() + (run_items + 1) * blockDim.x);
  }

  /// Calls `visit(i, place)` for this thread's share of a tile, where neighbouring lanes have neighbours.
  template <class Visit>
  GANTRY_DEVICE static void striped(int size, Visit visit) {
    const int first = warp_id() * warp_size * run_items + lane_id();
#pragma unroll
    for (int i = 0; i < run_items; ++i) {
      if (i * warp_size < size - first) visit(i, first + i * warp_size);
    }
  }

  GANTRY_DEVICE void load(const origin_t& origin, int size) const {
    raw_t<Key> loaded[run_items];
    striped(size, [&](int i, int place) { loaded[i].set(origin.of(in.keys, place)); });
    striped(size, [&](int i, int place) { keys()[place] = loaded[i].value; });
    __syncthreads();
  }

  /// Replaces this thread's run of the tile, once all threads have read theirs.
  GANTRY_DEVICE static void put(const row_t (&rows)[run_items]) {
    __syncthreads();
#pragma unroll
    for (int i = 0; i < run_items; ++i) {
      keys()[threadIdx.x * run_items + i] = rows[i].key;
      if constexpr (has_values<Value>) places()[threadIdx.x * run_items + i] = rows[i].place;
    }
    __syncthreads();
  }

  /// Merges this thread's run, which starts at `mine`, from the tile's keys `a` to `b` and `b` to `end`.
  GANTRY_DEVICE void merge(int a, int b, int end, int mine) {
    const Key* const tile = keys();
    const int diagonal = min(mine, end) - a;
    const int taken = merge_path(tile + a, b - a, tile + b, end - b, diagonal, compare);
    int i = a + taken;
    int j = b + diagonal - taken;
    Key left = tile[i];
    Key right = tile[j];
    row_t rows[run_items];
#pragma unroll
    for (int k = 0; k < run_items; ++k) {
      const bool from_b = j < end && (i >= b || compare(right, left));
      rows[k] = {from_b ? right : left, from_b ? j++ : i++};
      const Key next = tile[from_b ? j : i];
      if (from_b) {
        right = next;
      } else {
        left = next;
      }
    }
    if constexpr (has_values<Value> && !merges_runs) {
#pragma unroll
      for (row_t& row : rows) row.place = places()[min(row.place, end - 1)];
    }
    put(rows);
  }

  GANTRY_DEVICE void sort_tile(int size) {
    const int mine = threadIdx.x * run_items;
    row_t rows[run_items];
#pragma unroll
    for (int i = 0; i < run_items; ++i) rows[i] = {keys()[mine + i], mine + i};
    // Odd-even transposition is stable, as it swaps only neighbours.
#pragma unroll
    for (int round = 0; round < run_items; ++round) {
#pragma unroll
      for (int i = round % 2; i + 1 < run_items; i += 2) {
        if (i + 1 < size - mine && compare(rows[i + 1].key, rows[i].key)) {
          const row_t later = rows[i];
          rows[i] = rows[i + 1];
          rows[i + 1] = later;
        }
      }
    }
    put(rows);
#pragma unroll 1
    for (int threads = 1; threads * run_items < size; threads *= 2) {
      const int a = min(static_cast<int>(threadIdx.x & -(2 * threads)) * run_items, size);
      merge(a, min(a + threads * run_items, size), min(a + 2 * threads * run_items, size), mine);
    }
  }

  GANTRY_DEVICE void store(const origin_t& origin, std::int64_t first, int size) const {
    striped(size, [&](int /*i*/, int place) { (out.keys + first)[place] = keys()[place]; });
    raw_t<Value> values[run_items];
    if constexpr (has_values<Value>)
      striped(size,
              [&](int i, int place) { values[i].set(origin.of(in.values, min(places()[place], size - 1))); });
    __syncthreads();  // The output may be the input, and the next tile needs the shared memory.
    if constexpr (has_values<Value>)
      striped(size, [&](int i, int place) { (out.values + first)[place] = values[i].value; });
  }
};

template <class Key, class Value, class Compare>
void merge_sort(rows_t<Key, Value> in, std::int64_t count, rows_t<Key, Value> out, Compare compare,
                context_t& context) {
  using sort_t = merge_sort_job_t<false, Key, Value, Compare>;
  using merge_t = merge_sort_job_t<true, Key, Value, Compare>;
  const kernel_t sorting = kernel_for<sort_t>(context);
  const kernel_t merging = kernel_for<merge_t>(context);
  shape_t shape{.threads = fit_threads(sorting, sort_t::most_threads, sort_t::thread_bytes),
                .run = sort_t::run_items};
  shape.shared_bytes = shape.threads * sort_t::thread_bytes;
  shape.cover(sorting, count);
  const int passes = std::bit_width(static_cast<std::uint64_t>(shape.tiles - 1));
  const spare_rows_t<Key, Value> spare(passes > 0 ? count : 0, context);
  const mem_t<std::int64_t> splits(passes > 0 ? shape.tiles : 0, context);

  // The passes go back and forth, and the last ends in the output.
  const auto rows_after = [&](int pass) { return (passes - pass) % 2 == 0 ? out : spare.rows(); };
  sort_t sort{in, rows_after(0), count, compare};
  launch_job(sorting, shape, sort, context.stream());
  for (int pass = 1; pass <= passes; ++pass) {
    const std::int64_t width = std::int64_t{shape.tile_items()} << (pass - 1);
    merge_t merge{rows_after(pass - 1), rows_after(pass), count, compare, width, splits.data()};
    gantry::transform(
        split_runs_t<Key, Compare>{merge.in.keys, count, width, shape.tile_items(), compare, splits.data()},
        shape.tiles, context);
    launch_job(merging, shape, merge, context.stream());
  }
}

}  // namespace gantry::detail
