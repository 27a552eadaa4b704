#pragma once

// A thread block's moves of rows between global and shared memory.

#include <cstdint>

#include <gantry/kernels/detail/sort/columns.cuh>
#include <gantry/kernels/detail/sort/levels.hpp>
#include <gantry/kernels/detail/warp/block_scan.cuh>
#include <gantry/kernels/detail/warp/warp_tile.cuh>

namespace gantry::detail {

/// The shared memory for `rows` of one column, which may start anywhere in the first cache line.
template <class T>
GANTRY_HOST_DEVICE constexpr int column_bytes(int rows) {
  return has_values<T> ? (rows * static_cast<int>(sizeof(T)) + 2 * line_bytes - 1) & -line_bytes : 0;
}

/// Tells nvcc what it loses track of where paths meet.
template <class T>
GANTRY_DEVICE T* in_shared(T* place) {
  return static_cast<T*>(__cvta_shared_to_generic(__cvta_generic_to_shared(place)));
}

/// The place in `room` that lies in its cache line as `global` does.
template <class T>
GANTRY_DEVICE T* aligned_as(char* room, const T* global) {
  return reinterpret_cast<T*>(room + misalignment(global, line_bytes));
}

/// Copies `bytes` between places that are aligned alike. `move(offset, bytes)` gets whole vectors: each warp
/// calls it with a stretch, whose ends are on cache lines where they can be.
template <class Move>
GANTRY_DEVICE void copy_by_vectors(char* to, const char* from, int bytes, const void* global, Move move) {
  const int skew = misalignment(global, line_bytes);
  const int head = min(bytes, -skew & (vector_bytes - 1));
  const int end = head + ((bytes - head) & -vector_bytes);
  const int stretch = (((skew + end) >> (31 - __clz(block_warps()))) + line_bytes) & -line_bytes;
  const int warp = uniform_warp_id();
  const int first = max(warp * stretch - skew, head);
  const int last = min((warp + 1) * stretch - skew, end);
  if (first < last) move(first, last - first);
  const int edge = threadIdx.x < head ? threadIdx.x : threadIdx.x - head + end;
  if (edge < bytes) to[edge] = from[edge];
}

GANTRY_DEVICE void copy_vectors(char* to, const char* from, int bytes) {
#pragma unroll 4
  for (int at = lane_id() * vector_bytes; at < bytes; at += warp_size * vector_bytes)
    *reinterpret_cast<uint4*>(to + at) = *reinterpret_cast<const uint4*>(from + at);
}

/// Starts to load neighbouring items, and returns their place in `room`.
template <class T>
GANTRY_DEVICE T* load_column(char* room, const T* global, int size) {
  T* const items = aligned_as(room, global);
  auto* const to = reinterpret_cast<char*>(items);
  const auto* const from = reinterpret_cast<const char*>(global);
  copy_by_vectors(to, from, size * sizeof(T), global, [&](int first, int bytes) {
    if constexpr (has_async_copy) {
#pragma unroll 2
      for (int at = first + lane_id() * vector_bytes; at < first + bytes; at += warp_size * vector_bytes)
        copy_async(to + at, from + at);
    } else {
      copy_vectors(to + first, from + first, bytes);
    }
  });
  return items;
}

/// Stores items that are `aligned_as` their place, after a barrier.
template <class T>
GANTRY_DEVICE void store_column(T* global, const T* items, int size) {
  auto* const to = reinterpret_cast<char*>(global);
  const auto* const from = reinterpret_cast<const char*>(items);
  copy_by_vectors(to, from, size * sizeof(T), global, [&](int first, int bytes) {
    if constexpr (has_bulk_copy) {
      store_bulk(to + first, from + first, bytes);
    } else {
      copy_vectors(to + first, from + first, bytes);
    }
  });
}

/// One item on its way to shared memory. Several may be started before the first is finished.
template <class T>
class item_load_t {
 public:
  static constexpr bool is_async = !has_values<T> || (has_async_copy && alignof(T) >= 4);

  GANTRY_DEVICE void start(T* shared, const T* global) {
    if constexpr (!is_async) {
      item_ = *global;
    } else if constexpr (has_values<T>) {
      constexpr int word = alignof(T) < vector_bytes ? alignof(T) : vector_bytes;
#pragma unroll
      for (int at = 0; at < static_cast<int>(sizeof(T)); at += word)
        copy_word_async<word>(reinterpret_cast<char*>(shared) + at,
                              reinterpret_cast<const char*>(global) + at);
    }
  }

  GANTRY_DEVICE void finish(T* shared) const {
    if constexpr (!is_async) *shared = item_;
  }

 private:
  T item_{};
};

/// Asks L2 for every vector that has a part of these items.
template <class T>
GANTRY_DEVICE void prefetch_column(const T* items, int size) {
  const int before = misalignment(items, vector_bytes);
  prefetch(reinterpret_cast<const char*>(items) - before, before + size * sizeof(T) + vector_bytes - 1);
}

template <class Key, class Value>
GANTRY_DEVICE void prefetch_rows(rows_t<Key, Value> rows, std::int64_t first, int size) {
  prefetch_column(rows.keys + first, size);
  if constexpr (has_values<Value>) prefetch_column(rows.values + first, size);
}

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

/// The warps take the pieces in turn, `lane_rows` rows to a lane at a time.
template <int lane_rows, class Key, class Value>
GANTRY_DEVICE void gather_pieces(const chunk_t& chunk, const piece_table_t& table, rows_t<Key, Value> from,
                                 rows_t<Key, Value> to, void* batch_room) {
  constexpr bool is_async = item_load_t<Key>::is_async && item_load_t<Value>::is_async;
  constexpr int together = is_async || sizeof(Key) + sizeof(Value) > 16 ? 1 : 3;  // Pieces in flight.
  piece_batch_t batch(chunk.from, table, batch_room);
  do {
    batch.advance([&](piece_batch_t::piece_t& piece) {
      const std::int64_t shift = batch.first_row - chunk.skip;
      const int begin = clamp_to(piece.begin + shift, chunk.size);
      piece = {piece.row + begin - (piece.begin + shift), begin, clamp_to(piece.end + shift, chunk.size)};
    });
#pragma unroll 1
    for (int first = uniform_warp_id(); first < batch.size(); first += together * block_warps()) {
      rows_t<Key, Value> sources[together];
      rows_t<Key, Value> targets[together];
      int left[together];
      int longest = 0;
#pragma unroll
      for (int p = 0; p < together; ++p) {
        const int index = first + p * block_warps();
        const piece_batch_t::piece_t piece =
            p == 0 || index < batch.size() ? batch[index] : piece_batch_t::piece_t{};
        sources[p] = from.after(piece.row + lane_id());
        targets[p] = to.after(piece.begin + lane_id());
        left[p] = piece.end - piece.begin - lane_id();
        longest = max(longest, piece.end - piece.begin);
      }
      if (batch[first].begin == chunk.size) break;
#pragma unroll 1
      for (; longest > 0; longest -= lane_rows * warp_size) {
        item_load_t<Key> keys[together][lane_rows];
        item_load_t<Value> values[together][lane_rows];
        const auto for_each_row = [&](auto visit) {
#pragma unroll
          for (int p = 0; p < together; ++p) {
#pragma unroll
            for (int i = 0; i < lane_rows; ++i) {
              if (i * warp_size < left[p]) visit(p, i, i * warp_size);
            }
          }
        };
        for_each_row([&](int p, int i, int at) {
          keys[p][i].start(targets[p].keys + at, sources[p].keys + at);
          values[p][i].start(targets[p].values + at, sources[p].values + at);
        });
        for_each_row([&](int p, int i, int at) {
          keys[p][i].finish(targets[p].keys + at);
          values[p][i].finish(targets[p].values + at);
        });
#pragma unroll
        for (int p = 0; p < together; ++p) {
          sources[p] = sources[p].after(lane_rows * warp_size);
          targets[p] = targets[p].after(lane_rows * warp_size);
          left[p] -= lane_rows * warp_size;
        }
      }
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
    const std::int64_t first = chunk.from.start + chunk.skip;
    to.keys = load_column(key_room, from.keys + first, chunk.size);
    if constexpr (has_values<Value>) to.values = load_column(value_room, from.values + first, chunk.size);
  } else {
    gather_pieces<sizeof(Key) + sizeof(Value) <= 16 ? lane_rows : 2>(chunk, table, from, to, batch_room);
  }
  return {in_shared(to.keys), in_shared(to.values)};
}

}  // namespace gantry::detail
