#pragma once

#include <cstdint>

#include "range.hpp"

namespace gantry::detail {

/// A free range, a live block, or the mark at either end of a run of those. One cache line.
struct alignas(64) node_t : range_t {
  enum class kind_t : std::uint8_t { free, live, mark };

  // The neighbours by address. Only a mark lacks one.
  node_t* below = nullptr;
  node_t* above = nullptr;
  // The list that holds the node: a bin, a bucket of live blocks, or the spare nodes.
  node_t* next = nullptr;
  node_t** link = nullptr;  // What points here, in a bin.
  std::uint32_t bin = 0;
  kind_t kind = kind_t::mark;

  bool is_free() const noexcept { return kind == kind_t::free; }
  bool is_mark() const noexcept { return kind == kind_t::mark; }
};

}  // namespace gantry::detail
