#pragma once

#include <algorithm>

namespace gantry::detail::tuning {

inline constexpr int merge_threads = 256;

/// The rows that a thread merges. They fit its registers, and an odd number keeps lanes on different banks.
constexpr int merge_run(int key_bytes, int value_bytes) {
  return std::min(17, 68 / std::max(key_bytes, value_bytes)) | 1;
}

}  // namespace gantry::detail::tuning
