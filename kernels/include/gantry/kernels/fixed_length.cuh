#pragma once

#include <concepts>
#include <cstdint>
#include <string>

#include <gantry/context/buffer.hpp>
#include <gantry/context/detail/refuse.hpp>
#include <gantry/kernels/detail/core/compiler.cuh>

namespace gantry {

/// The result of `fixed_length`.
struct fixed_length_t {
  std::int64_t length;
};

/// Stands for the offsets 0, `length`, 2 * `length`, ... in any segmented call: the rows of a matrix.
inline fixed_length_t fixed_length(std::int64_t length) {
  if (length < 0) detail::refuse("the fixed length " + std::to_string(length), " is negative");
  return {length};
}

/// What the whole-buffer form of a segmented call takes for its offsets.
template <class Offsets>
concept offsets_buffer = buffer<Offsets> || std::same_as<Offsets, fixed_length_t>;

namespace detail {

/// Fixed lengths as an input of offsets.
struct fixed_offsets_t {
  using item_t = std::int64_t;
  static constexpr int item_bytes = 0;
  static constexpr bool on_host = true;

  std::int64_t length;

  GANTRY_HOST_DEVICE std::int64_t operator()(std::int64_t index) const { return index * length; }
};

template <class Offsets>
inline constexpr bool is_fixed = std::same_as<Offsets, fixed_offsets_t>;

}  // namespace detail
}  // namespace gantry
