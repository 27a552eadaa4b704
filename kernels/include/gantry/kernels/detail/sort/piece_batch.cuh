#pragma once

// A thread block's walk over all pieces of a segment, to find the rows at some of its places.

#include <cstdint>

#include <gantry/kernels/detail/core/order.cuh>
#include <gantry/kernels/detail/sort/levels.hpp>
#include <gantry/kernels/detail/warp/block_scan.cuh>

namespace gantry::detail {

/// Lines up pieces, a few for each thread at a time. Places count from a batch's first row.
class piece_batch_t {
  static constexpr int thread_tiles = 4;

 public:
  static constexpr int thread_bytes = 8 * thread_tiles;

  GANTRY_DEVICE piece_batch_t(const pieces_t& from, const piece_table_t& table, void* room)
      : from_(from), table_(table), ends_(static_cast<int*>(room)) {
    read_table();
  }

  /// Moves on to the next batch. It has a barrier before it overwrites the last, and ends with one.
  GANTRY_DEVICE void advance() {
    int own_rows = 0;
#pragma unroll
    for (const piece_t& piece : next_) own_rows += piece.size;
    auto [place, total] = block_sum(own_rows);
    first_row += rows;
    rows = total;
#pragma unroll
    for (int i = 0; i < thread_tiles; ++i) {
      shifts()[thread_tiles * threadIdx.x + i] = next_[i].row - place;
      ends_[thread_tiles * threadIdx.x + i] = place += next_[i].size;
    }
    first_tile_ += size();
    read_table();
    __syncthreads();
  }

  GANTRY_DEVICE std::int64_t row_at(int place) const {
    return from_.after(first_tile_, table_.tile_rows).start + shifts()[find(place)] + place;
  }

  struct rest_t {
    pieces_t pieces;
    int skip;  ///< The rows of the first piece that are before the place.
  };
  GANTRY_DEVICE rest_t from_place(int place) const {
    const int nth = find(place);
    return {from_.after(first_tile_ + nth, table_.tile_rows), place - (nth > 0 ? ends_[nth - 1] : 0)};
  }

  std::int64_t first_row = 0;  ///< Among the segment's rows.
  int rows = 0;

 private:
  GANTRY_DEVICE static int size() { return thread_tiles * static_cast<int>(blockDim.x); }
  GANTRY_DEVICE int* shifts() const { return ends_ + size(); }
  GANTRY_DEVICE int find(int place) const {
    return partition_index<int>(0, min(from_.tiles - first_tile_, size()) - 1,
                                [&](int i) { return ends_[i] <= place; });
  }

  GANTRY_DEVICE void read_table() {
    const pieces_t batch = from_.after(first_tile_ + size(), table_.tile_rows);
#pragma unroll
    for (int i = 0; i < thread_tiles; ++i) next_[i] = table_.piece(batch, thread_tiles * threadIdx.x + i);
  }

  const pieces_t& from_;
  const piece_table_t& table_;
  int* ends_;
  int first_tile_ = -size();
  piece_t next_[thread_tiles];
};

}  // namespace gantry::detail
