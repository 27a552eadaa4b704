#pragma once

// A thread block's gathering of rows that lie in pieces of many tiles.

#include <cstdint>

#include <gantry/kernels/detail/sort/levels.hpp>
#include <gantry/kernels/detail/sort/staging.cuh>
#include <gantry/kernels/detail/warp/owners.cuh>

namespace gantry::detail {

/// The shared memory that a gather needs for each thread.
inline constexpr int gather_thread_bytes = 16;

/// Asks L2 for the entries of the table that a later chunk will need.
GANTRY_DEVICE void prefetch_entries(const pieces_t& from, const piece_table_t& table) {
  if (static_cast<int>(threadIdx.x) < from.tiles)
    prefetch_line(&table.at(from.first_tile + threadIdx.x, from.end_bin));
}

/// A piece may have only a few rows. So lanes take neighbouring places of the chunk, and each finds its piece
/// by counting the bits that mark where pieces start. A chunk has at most 32 rows for each thread.
template <class Key, class Value>
class piece_gather_t {
 public:
  GANTRY_DEVICE piece_gather_t(rows_t<Key, Value> to, void* room)
      : to_(to), marks_(static_cast<std::uint32_t*>(room)) {}

  /// Ends with a barrier.
  GANTRY_DEVICE void run(const chunk_t& chunk, const piece_table_t& table, rows_t<Key, Value> from) const {
    pieces_t batch = chunk.from;
    std::int64_t first_place = -chunk.skip;
    do {
      // Far before the chunk, it does not matter how far.
      const auto near_place = static_cast<int>(max(first_place, -(std::int64_t{1} << 30)));
      const int rows = list(batch, table, near_place, chunk.size);
      load(from.after(batch.start), max(near_place, 0), min(near_place + rows, chunk.size));
      __syncthreads();
      first_place += rows;
      batch = batch.after(thread_tiles * static_cast<int>(blockDim.x), table.tile_rows);
    } while (first_place < chunk.size);
  }

 private:
  static constexpr int thread_tiles = 2;
  /// A lane's rows that are under way together.
  static constexpr int depth = row_bytes<Key, Value> <= 16 ? 8 : 2;

  /// For each listed piece, what turns a place into a row of the batch.
  GANTRY_DEVICE int* shifts() const { return reinterpret_cast<int*>(marks_ + blockDim.x + depth); }

  /// Lists and marks those of a batch's pieces that have rows of the chunk. Returns the batch's rows.
  GANTRY_DEVICE int list(const pieces_t& batch, const piece_table_t& table, int first_place, int size) const {
    const int first_tile = thread_tiles * static_cast<int>(threadIdx.x);
    piece_t pieces[thread_tiles];
    int own_rows = 0;
#pragma unroll
    for (int i = 0; i < thread_tiles; ++i) {
      pieces[i] = table.piece(batch, first_tile + i);
      own_rows += pieces[i].size;
    }
    marks_[threadIdx.x] = 0;
    if (threadIdx.x < depth) marks_[blockDim.x + threadIdx.x] = 0;
    const block_sum_t<int> rows = block_sum(own_rows);

    const auto for_each_listed = [&](auto visit) {
      int place = first_place + rows.before;
#pragma unroll
      for (const piece_t& piece : pieces) {
        if (max(place, 0) < min(place + piece.size, size)) visit(max(place, 0), piece.row - place);
        place += piece.size;
      }
    };
    unsigned listed = 0;
    for_each_listed([&](int /*place*/, int /*shift*/) { ++listed; });
    int* entry = shifts() + block_sum(listed).before;
    for_each_listed([&](unsigned place, int shift) {
      atomicOr(marks_ + place / warp_size, 1U << place % warp_size);
      *entry++ = shift;
    });
    __syncthreads();
    return rows.total;
  }

  /// Starts to load the places from `begin` to `end`. Each warp has a stretch of them.
  GANTRY_DEVICE void load(rows_t<Key, Value> batch, int begin, int end) const {
    if (begin >= end) return;
    const unsigned first_word = static_cast<unsigned>(begin) / warp_size;
    const unsigned stretch = ((end - 1U) / warp_size - first_word) / block_warps() + 1;
    auto word = static_cast<int>(first_word + uniform_warp_id() * stretch);
    end = min(end, static_cast<int>(word + stretch) * warp_size);
    if (word * warp_size >= end) return;
    int earlier = 0;
#pragma unroll 2
    for (int i = lane_id(); i < word; i += warp_size) earlier += __popc(marks_[i]);
    const int* passed = shifts() + warp_fold<warp_fold_t::sum>(earlier) - 1;
    const unsigned up_to_mine = lanes_through_mine();
    const Key* const key_base = as_base(batch.keys);
    const Value* const value_base = has_values<Value> ? as_base(batch.values) : nullptr;

#pragma unroll 1
    for (; word * warp_size < end; word += depth) {
      const int first = word * warp_size + lane_id();
      const rows_t<Key, Value> to{as_shared_base(to_.keys + first),
                                  has_values<Value> ? as_shared_base(to_.values + first) : nullptr};
      const auto has_row = [&](int i) { return i * warp_size < end - first && (i > 0 || first >= begin); };
      // What a lane with no row reads here lies within the room.
      unsigned rows[depth];
#pragma unroll
      for (int i = 0; i < depth; ++i) {
        const std::uint32_t marks = marks_[word + i];
        rows[i] = first + i * warp_size + passed[__popc(marks & up_to_mine)];
        passed += __popc(marks);
      }
      item_load_t<Key> keys[depth];
      item_load_t<Value> values[depth];
#pragma unroll
      for (int i = 0; i < depth; ++i) {
        if (!has_row(i)) continue;
        keys[i].start(to.keys + i * warp_size, key_base + rows[i]);
        values[i].start(to.values + i * warp_size, value_base + rows[i]);
      }
#pragma unroll
      for (int i = 0; i < depth; ++i) {
        if (!has_row(i)) continue;
        keys[i].finish(to.keys + i * warp_size);
        values[i].finish(to.values + i * warp_size);
      }
    }
  }

  rows_t<Key, Value> to_;
  std::uint32_t* marks_;  ///< A bit for each place, and `depth` more words that stay clear.
};

/// Starts to load a chunk into two columns of shared memory, and returns where it will be after
/// `await_async_copies` and a barrier. `gather_room` is free again on return.
template <class Key, class Value>
GANTRY_DEVICE rows_t<Key, Value> gather_chunk(const chunk_t& chunk, const piece_table_t& table,
                                              rows_t<Key, Value> from, char* key_room, char* value_room,
                                              void* gather_room) {
  rows_t<Key, Value> to{reinterpret_cast<Key*>(key_room), reinterpret_cast<Value*>(value_room)};
  if (chunk.from.tiles == 0) {
    to = load_rows(key_room, value_room, from.after(chunk.from.start + chunk.skip), chunk.size);
  } else {
    piece_gather_t<Key, Value>(to, gather_room).run(chunk, table, from);
  }
  return {in_shared(to.keys), has_values<Value> ? in_shared(to.values) : nullptr};
}

}  // namespace gantry::detail
