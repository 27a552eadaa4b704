#pragma once

#include <algorithm>

#include <gantry/alloc/allocator.hpp>

namespace gantry::detail {

/// Statistics that are kept block by block.
struct tally_t : allocator_stats_t {
  void add(std::size_t bytes) noexcept {
    live += bytes;
    peak_live = std::max(peak_live, live);
    ++allocations;
  }

  /// Counts one call to the upstream, after which `bytes` are held.
  void now_reserved(std::size_t bytes) noexcept {
    reserved = bytes;
    peak_reserved = std::max(peak_reserved, reserved);
    ++upstream_calls;
  }
};

}  // namespace gantry::detail
