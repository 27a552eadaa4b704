#pragma once

// A thread block's moves of rows between global and shared memory.

#include <cstdint>

#include <gantry/kernels/detail/sort/columns.cuh>
#include <gantry/kernels/detail/warp/block_scan.cuh>
#include <gantry/kernels/detail/warp/warp_tile.cuh>

namespace gantry::detail {

/// The shared memory for `rows` of one column, which may start anywhere in the first cache line.
template <class T>
GANTRY_HOST_DEVICE constexpr int column_bytes(int rows) {
  return has_values<T> ? (rows * static_cast<int>(sizeof(T)) + 2 * line_bytes - 1) & -line_bytes : 0;
}

template <class T>
GANTRY_DEVICE T* shared_at(int offset) {
  return reinterpret_cast<T*>(dynamic_shared() + offset);
}

/// Tells nvcc what it loses track of where paths meet.
template <class T>
GANTRY_DEVICE T* in_shared(T* place) {
  return static_cast<T*>(__cvta_shared_to_generic(__cvta_generic_to_shared(place)));
}

/// The same place. nvcc would otherwise work out the address of shared memory anew for each guarded copy.
template <class T>
GANTRY_DEVICE T* as_shared_base(T* place) {
  unsigned address = shared_address(place);
  asm volatile("" : "+r"(address));
  return static_cast<T*>(__cvta_shared_to_generic(address));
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

template <class Key, class Value>
GANTRY_DEVICE rows_t<Key, Value> load_rows(char* key_room, char* value_room, rows_t<Key, Value> from,
                                           int size) {
  rows_t<Key, Value> to{load_column(key_room, from.keys, size), nullptr};
  if constexpr (has_values<Value>) to.values = load_column(value_room, from.values, size);
  return to;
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

}  // namespace gantry::detail
