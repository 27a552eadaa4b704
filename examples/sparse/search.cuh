#pragma once

#include "sparse.cuh"

inline constexpr int unreached = -1;

/// Each vertex's distance in edges from vertex 0. The host waits once for each level.
inline gantry::mem_t<int> breadth_first(const sparse_mem_t& graph, gantry::context_t& context) {
  using std::int64_t;
  const int64_t vertices = graph.rows();
  gantry::mem_t<int> result(vertices, context);
  const gantry::mem_t<int> lists(2 * vertices + 1, context);
  const int* const offsets = graph.offsets.data();
  const int* const targets = graph.columns.data();
  int* const levels = result.data();
  int* const frontier = lists.data();
  int* const starts = frontier + vertices;  // Where each frontier vertex's edges start, among the frontier's.

  gantry::transform(GANTRY_LAMBDA(int64_t v) { levels[v] = v == 0 ? 0 : unreached; }, vertices, context);
  for (int level = 0;; ++level) {
    const int64_t size = gantry::transform_compact(
        GANTRY_LAMBDA(int64_t v) { return levels[v] == level ? static_cast<int>(v) : -1; }, vertices,
        frontier, GANTRY_LAMBDA(int v) { return v >= 0; }, context);
    if (size == 0) return result;

    gantry::transform_exclusive_scan(
        GANTRY_LAMBDA(int64_t i) { return offsets[frontier[i] + 1] - offsets[frontier[i]]; }, size, starts, 0,
        cuda::std::plus<>{}, starts + size, context);

    // One call for each of the frontier's edges. Those that meet at a vertex all write the same level.
    gantry::transform_lbs(
        GANTRY_LAMBDA(int64_t /*edge*/, int64_t i, int64_t rank) {
          const int target = targets[offsets[frontier[i]] + rank];
          if (levels[target] == unreached) levels[target] = level + 1;
        },
        gantry::count_at(starts + size, graph.entries()), starts, size, context);
  }
}
