#pragma once

// What the interval calls do with each item of a segment.

#include <cstdint>

#include <gantry/kernels/detail/core/operators.cuh>
#include <gantry/kernels/detail/core/values.cuh>
#include <gantry/kernels/detail/warp/neighbours.cuh>

namespace gantry::detail {

struct index_itself_t {
  static constexpr bool runs_on_host = true;
  GANTRY_HOST_DEVICE std::int64_t operator()(std::int64_t index) const { return index; }
};

template <class Values, class Out>
struct expand_t {
  static constexpr bool runs_on_host = Values::on_host && host_can_write<Out, typename Values::item_t>;
  Values values;
  Out out;

  GANTRY_HOST_DEVICE void operator()(std::int64_t index, std::int64_t segment, std::int64_t /*rank*/) {
    detail::write(out, index, values(segment));
  }
};

template <class T, class Sources, class Destinations>
struct move_t {
  static constexpr bool runs_on_host = Sources::on_host && Destinations::on_host;
  const T* in;
  std::uint64_t in_size;
  Sources sources;
  T* out;
  std::uint64_t out_size;
  Destinations destinations;

  static constexpr int line_items = ceil_div<int>(line_bytes, sizeof(T));

  struct fetched_t {
    raw_t<T> item;
    std::uint64_t to;
  };

  /// `in` has an item. An item that is skipped reads that one, so that no read is behind a branch.
  GANTRY_HOST_DEVICE fetched_t fetch(std::int64_t /*index*/, std::int64_t segment, std::int64_t rank) {
    const std::uint64_t from = static_cast<std::uint64_t>(sources(segment)) + rank;
    const std::uint64_t to = static_cast<std::uint64_t>(destinations(segment)) + rank;
    return {in[from < in_size ? from : 0], from < in_size ? to : out_size};
  }

  /// Asks L2 for the cache line that `fetch` will read from.
  GANTRY_DEVICE void announce(std::int64_t segment, std::int64_t rank) {
    const std::uint64_t from = static_cast<std::uint64_t>(sources(segment)) + rank;
    if (from < in_size) prefetch_line(in + from);
    if constexpr (reads_memory<Destinations>) prefetch_line(destinations.items + segment);
  }

  GANTRY_HOST_DEVICE void put(const fetched_t& fetched) {
    if (fetched.to < out_size) detail::write(out, fetched.to, fetched.item.value);
  }

  GANTRY_HOST_DEVICE void operator()(std::int64_t index, std::int64_t segment, std::int64_t rank) {
    put(fetch(index, segment, rank));
  }
};

/// How many items' reads a lane has in flight before it writes any. A compiler must assume that a write
/// changes what the next call reads, so only a function in parts, `announce`, `fetch` and `put`, can have
/// several.
template <class G>
inline constexpr int fetched_together = 1;
template <class T, class Sources, class Destinations>
inline constexpr int fetched_together<move_t<T, Sources, Destinations>> = sizeof(T) <= 16 ? 4 : 1;

}  // namespace gantry::detail
