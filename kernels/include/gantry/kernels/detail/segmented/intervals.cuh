#pragma once

// What the interval calls do with each item of a segment.

#include <cstdint>

#include <gantry/kernels/detail/core/operators.cuh>
#include <gantry/kernels/detail/core/values.cuh>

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

  GANTRY_HOST_DEVICE void operator()(std::int64_t /*index*/, std::int64_t segment, std::int64_t rank) {
    const std::uint64_t from = static_cast<std::uint64_t>(sources(segment)) + rank;
    const std::uint64_t to = static_cast<std::uint64_t>(destinations(segment)) + rank;
    if (from < in_size && to < out_size) detail::write(out, to, in[from]);
  }
};

}  // namespace gantry::detail
