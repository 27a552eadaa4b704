#pragma once

// How a warp reads a stretch of a source, and maps it to an output, with coalesced accesses.

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/detail/pack.cuh>
#include <gantry/kernels/detail/sources.cuh>
#include <gantry/kernels/detail/tuning.hpp>
#include <gantry/kernels/detail/warp.cuh>

namespace gantry::detail {

/// How a source is read on its way to an `Out` (void for none).
template <class Source, class Out = void>
struct sweep_shape_t {
  static constexpr int item_bytes = std::max({Source::item_bytes, bytes_of<written_by_t<Out>>, 1});
  static constexpr bool packs = Source::packs && (std::is_void_v<Out> || is_packable<Out>);
  static constexpr int pack_items = packs ? vector_bytes / item_bytes : 1;
  static constexpr int depth = tuning::loads_in_flight(pack_items * item_bytes);
};

/// Calls `visit(p, item)` for this lane's share of `packs` packs of `N` items, where `item(j)` is the item
/// at `first + p * N + j`. `U` reads are in flight at a time, and none is behind a branch.
template <int N, int U, class Source, class Visit>
GANTRY_DEVICE void sweep(Source& source, std::int64_t first, int packs, Visit visit, int p = lane_id()) {
#pragma unroll 1
  for (; p + (U - 1) * warp_size < packs; p += U * warp_size) {
    auto batch = source.template fetch<N, U>(first + p * N, warp_size * N);
#pragma unroll
    for (int u = 0; u < U; ++u) visit(p + u * warp_size, [&](int j) { return batch(u, j); });
  }
  if constexpr (U > 1) sweep<N, (U >= 8 ? 4 : U / 2)>(source, first, packs, visit, p);
}

/// How many items come before the first one from which a warp's packs of `N` fill whole cache lines.
template <int N, class Out>
GANTRY_HOST_DEVICE int items_before_aligned(const Out& out) {
  if constexpr (N > 1) {
    constexpr int item_bytes = sizeof(*out);
    constexpr int line_items = line_bytes / vector_bytes * N;
    return (line_items - misalignment(out, line_items * item_bytes) / item_bytes) % line_items;
  } else {
    return 0;
  }
}

/// Writes the `count` items of `source` from `first` on to `out`. A `depth` of 0 is the usual one.
template <store_t kind, int depth = 0, class Source, class Out>
GANTRY_DEVICE void map(Source& source, std::int64_t first, int count, Out out) {
  using shape_t = sweep_shape_t<Source, Out>;
  constexpr int N = shape_t::pack_items;
  const int head = kind == store_t::shared ? 0 : min(count, items_before_aligned<N>(out));
  const int packs = (count - head) / N;

  sweep<N, (depth > 0 ? depth : shape_t::depth)>(source, first + head, packs, [&](int p, auto item) {
    if constexpr (std::is_pointer_v<Out>) {
      using item_t = item_of_t<Out>;
      using stored_t = pack_t<item_t, N>;
      stored_t pack;
#pragma unroll
      for (int j = 0; j < N; ++j) pack.set(j, static_cast<item_t>(item(j)));
      item_t* const place = out + head + p * N;
      // Whole items reach an aligned pack only if their own alignment is their size.
      if (alignof(item_t) == sizeof(item_t) || misalignment(place, stored_t::width) == 0) {
        pack.template store<kind>(place);
      } else {
        pack.template store<kind, stored_t::item_width>(place);
      }
    } else {
      detail::write(out, p, item(0));
    }
  });

  if constexpr (N > 1) {
#pragma unroll 1
    for (int i = lane_id(); i < count - packs * N; i += warp_size) {
      const int index = i < head ? i : i + packs * N;
      detail::write(out, index, source(first + index));
    }
  }
}

}  // namespace gantry::detail
