#pragma once

#include <cstdint>

namespace gantry::detail::tuning {

/// Needles are searched in groups. The place of each group's first needle is found beforehand, and for
/// sorted needles those places fence the others into a few cache lines.
inline constexpr int search_group = 64;

struct search_t {
  /// With fewer needles, the second launch costs more than it saves.
  std::int64_t fenced_needles = 1 << 19;
};

}  // namespace gantry::detail::tuning
