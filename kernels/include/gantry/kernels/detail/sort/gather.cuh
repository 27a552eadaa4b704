#pragma once

// A thread block's gathering of rows that lie in pieces of many tiles.

#include <cstdint>

#include <gantry/kernels/detail/sort/levels.hpp>
#include <gantry/kernels/detail/sort/staging.cuh>

namespace gantry::detail {

/// Asks L2 for the entries of the table that a later chunk will need.
GANTRY_DEVICE void prefetch_entries(const pieces_t& from, const piece_table_t& table) {
  if (static_cast<int>(threadIdx.x) < from.tiles)
    prefetch_line(&table.at(from.first_tile + threadIdx.x, from.end_bin));
}

/// Lines up pieces, one for each thread at a time. Places count from a batch's first row.
class piece_batch_t {
 public:
  /// The places from `begin` to `end` are the rows from `row` on.
  struct alignas(16) piece_t {
    std::int64_t row;
    int begin;
    int end;
  };
  static constexpr int thread_bytes = sizeof(piece_t);

  GANTRY_DEVICE piece_batch_t(const pieces_t& from, const piece_table_t& table, void* room)
      : from_(from), table_(table), pieces_(static_cast<piece_t*>(room)) {
    read_table();
  }

  /// Moves on to the next batch, with each piece as `adjust` leaves it. It has a barrier before it overwrites
  /// the last, and ends with one.
  template <class Adjust>
  GANTRY_DEVICE void advance(Adjust adjust) {
    const auto [before, total] = block_sum(end_ - begin_);
    first_tile = tile_ - static_cast<int>(threadIdx.x);
    first_row += rows;
    rows = total;
    if (tile_ < from_.tiles) {
      piece_t piece{from_.start + std::int64_t{tile_} * table_.tile_rows + begin_, before,
                    before + end_ - begin_};
      adjust(piece);
      pieces_[threadIdx.x] = piece;
    }
    tile_ += static_cast<int>(blockDim.x);
    read_table();
    __syncthreads();
  }

  GANTRY_DEVICE int size() const { return min(from_.tiles - first_tile, static_cast<int>(blockDim.x)); }
  GANTRY_DEVICE const piece_t& operator[](int i) const { return pieces_[i]; }
  GANTRY_DEVICE int find(int place) const {
    return partition_index<int>(0, size() - 1, [&](int i) { return pieces_[i].end <= place; });
  }

  int first_tile = 0;
  std::int64_t first_row = 0;
  int rows = 0;

 private:
  GANTRY_DEVICE void read_table() {
    begin_ = end_ = 0;
    if (tile_ >= from_.tiles) return;
    begin_ = table_.at(from_.first_tile + tile_, from_.first_bin);
    end_ = table_.at(from_.first_tile + tile_, from_.end_bin);
  }

  const pieces_t& from_;
  const piece_table_t& table_;
  piece_t* pieces_;
  int tile_ = static_cast<int>(threadIdx.x);
  int begin_ = 0;
  int end_ = 0;
};

/// A warp's loads of a few pieces, `lane_rows` rows of each to a lane at a time. Each access waits in line
/// behind those of other blocks, so several are under way together.
template <int lane_rows, class Key, class Value>
class piece_loads_t {
  static constexpr bool is_async = item_load_t<Key>::is_async && item_load_t<Value>::is_async;
  static constexpr int fit_registers = row_bytes<Key, Value> <= 16 ? 3 : 1;

 public:
  static constexpr int pieces = is_async ? 2 : fit_registers;

  GANTRY_DEVICE void set(int p, const piece_batch_t::piece_t& piece, rows_t<Key, Value> from,
                         rows_t<Key, Value> to) {
    sources_[p] = from.after(piece.row + lane_id());
    targets_[p] = to.after(piece.begin + lane_id());
    left_[p] = piece.end - piece.begin - lane_id();
    longest_ = max(longest_, piece.end - piece.begin);
  }

  GANTRY_DEVICE void run() {
#pragma unroll 1
    for (; longest_ > 0; longest_ -= lane_rows * warp_size) {
      item_load_t<Key> keys[pieces][lane_rows];
      item_load_t<Value> values[pieces][lane_rows];
      for_each_row([&](int p, int i, int at) {
        keys[p][i].start(targets_[p].keys + at, sources_[p].keys + at);
        values[p][i].start(targets_[p].values + at, sources_[p].values + at);
      });
      for_each_row([&](int p, int i, int at) {
        keys[p][i].finish(targets_[p].keys + at);
        values[p][i].finish(targets_[p].values + at);
      });
#pragma unroll
      for (int p = 0; p < pieces; ++p) {
        sources_[p] = sources_[p].after(lane_rows * warp_size);
        targets_[p] = targets_[p].after(lane_rows * warp_size);
        left_[p] -= lane_rows * warp_size;
      }
    }
  }

 private:
  template <class Visit>
  GANTRY_DEVICE void for_each_row(Visit visit) const {
#pragma unroll
    for (int p = 0; p < pieces; ++p) {
#pragma unroll
      for (int i = 0; i < lane_rows; ++i) {
        if (i * warp_size < left_[p]) visit(p, i, i * warp_size);
      }
    }
  }

  rows_t<Key, Value> sources_[pieces];
  rows_t<Key, Value> targets_[pieces];
  int left_[pieces];
  int longest_ = 0;
};

/// The warps take the pieces in turn.
template <int lane_rows, class Key, class Value>
GANTRY_DEVICE void gather_pieces(const chunk_t& chunk, const piece_table_t& table, rows_t<Key, Value> from,
                                 rows_t<Key, Value> to, void* batch_room) {
  using loads_t = piece_loads_t<lane_rows, Key, Value>;
  piece_batch_t batch(chunk.from, table, batch_room);
  do {
    batch.advance([&](piece_batch_t::piece_t& piece) {
      const std::int64_t shift = batch.first_row - chunk.skip;
      const int begin = clamp_to(piece.begin + shift, chunk.size);
      piece = {piece.row + begin - (piece.begin + shift), begin, clamp_to(piece.end + shift, chunk.size)};
    });
#pragma unroll 1
    for (int first = uniform_warp_id(); first < batch.size(); first += loads_t::pieces * block_warps()) {
      loads_t loads;
#pragma unroll
      for (int p = 0; p < loads_t::pieces; ++p) {
        const int index = first + p * block_warps();
        piece_batch_t::piece_t piece = batch[min(index, batch.size() - 1)];
        if (index >= batch.size()) piece.end = piece.begin;
        loads.set(p, piece, from, to);
      }
      loads.run();
    }
  } while (batch.first_row + batch.rows < chunk.skip + chunk.size);
  __syncthreads();
}

/// Starts to load a chunk into two columns of shared memory, and returns where it will be after
/// `await_async_copies` and a barrier. `batch_room` is free again on return.
template <int lane_rows, class Key, class Value>
GANTRY_DEVICE rows_t<Key, Value> gather_chunk(const chunk_t& chunk, const piece_table_t& table,
                                              rows_t<Key, Value> from, char* key_room, char* value_room,
                                              void* batch_room) {
  rows_t<Key, Value> to{reinterpret_cast<Key*>(key_room), reinterpret_cast<Value*>(value_room)};
  if (chunk.from.tiles == 0) {
    to = load_rows(key_room, value_room, from.after(chunk.from.start + chunk.skip), chunk.size);
  } else {
    gather_pieces<sizeof(Key) + sizeof(Value) <= 16 ? lane_rows : 2>(chunk, table, from, to, batch_room);
  }
  return {in_shared(to.keys), has_values<Value> ? in_shared(to.values) : nullptr};
}

}  // namespace gantry::detail
