#pragma once

// How a warp reads a stretch of an input, and maps it to an output, with coalesced accesses.

#include <cstdint>
#include <type_traits>
#include <utility>

#include <gantry/kernels/detail/core/inputs.cuh>
#include <gantry/kernels/detail/warp/collectives.cuh>
#include <gantry/kernels/detail/warp/pack.cuh>
#include <gantry/kernels/detail/warp/tuning.hpp>

namespace gantry::detail {

/// How an input is read on its way to an `Out` (void for none).
template <class Input, class Out = void>
struct sweep_shape_t {
  static constexpr int item_bytes = std::max({Input::item_bytes, bytes_of<written_by_t<Out>>, 1});
  static constexpr bool packs = Input::packs && (std::is_void_v<Out> || is_packable<Out>);
  static constexpr int pack_items = packs ? vector_bytes / item_bytes : 1;
  static constexpr int depth = tuning::loads_in_flight(pack_items * item_bytes);
};

/// Calls `visit(p, item)` for this lane's share of `packs` packs of `N` items, where `item(j)` is the item
/// at `first + p * N + j`. `U` reads are in flight at a time, and none is behind a branch.
template <int N, int U, class Input, class Visit>
GANTRY_DEVICE void sweep(Input& input, std::int64_t first, int packs, Visit visit, int p = lane_id()) {
#pragma unroll 1
  for (; p + (U - 1) * warp_size < packs; p += U * warp_size) {
    auto batch = input.template fetch<N, U>(first + p * N, warp_size * N);
#pragma unroll
    for (int u = 0; u < U; ++u) visit(p + u * warp_size, [&](int j) { return batch(u, j); });
  }
  if constexpr (Input::packs && U > 2) {
    // Memory may be read twice, so the rest takes one trip too: a read past the last pack repeats that one.
    const auto visit_rest = [&](auto... batches) {
      ((p < packs ? visit(p, [&](int j) { return batches(0, j); }) : void(), p += warp_size), ...);
    };
    const auto read_rest = [&]<int... u>(std::integer_sequence<int, u...> /*reads*/) {
      visit_rest(input.template fetch<N, 1>(first + min(p + u * warp_size, packs - 1) * N, 0)...);
    };
    if (p < packs) read_rest(std::make_integer_sequence<int, U - 1>{});
  } else if constexpr (U > 1) {
    sweep<N, (U >= 8 ? 4 : U / 2)>(input, first, packs, visit, p);
  }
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

/// Writes the `count` items of `input` from `first` on to `out`. A `depth` of 0 is the usual one.
template <store_t kind, int depth = 0, class Input, class Out>
GANTRY_DEVICE void map(Input& input, std::int64_t first, int count, Out out) {
  using shape_t = sweep_shape_t<Input, Out>;
  constexpr int N = shape_t::pack_items;
  const int head = kind == store_t::shared ? 0 : min(count, items_before_aligned<N>(out));
  const int packs = (count - head) / N;

  sweep<N, (depth > 0 ? depth : shape_t::depth)>(input, first + head, packs, [&](int p, auto item) {
    if constexpr (std::is_pointer_v<Out>) {
      using item_t = item_of_t<Out>;
      using stored_t = pack_t<item_t, N>;
      stored_t pack;
#pragma unroll
      for (int j = 0; j < N; ++j) pack.set(j, detail::convert<item_t>(item(j)));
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
      detail::write(out, index, input(first + index));
    }
  }
}

}  // namespace gantry::detail
