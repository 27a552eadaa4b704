#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include <gantry/kernels/detail/grid/tuning.hpp>

namespace gantry::detail::tuning {

/// Wider keys do not fit registers, and are sorted.
inline constexpr std::size_t widest_selected_key = 32;
inline constexpr int top_k_threads = 256;

/// The keys that a thread holds at a time.
constexpr int top_k_run(std::size_t key_bytes) {
  if (key_bytes <= 4) return 16;
  return key_bytes <= 8 ? 8 : 4;
}

struct top_k_t {
  int fewest_ragged_lanes = 8;
  int group_tiles = 16;      ///< The most that a group takes on, where all warps have work.
  int lone_group_tiles = 2;  ///< And where they do not.
  int group_waves = 8;
  int most_block_k = 2048;       ///< Beyond this, sorting is quicker.
  int most_summarised_k = 1024;  ///< The same for one segment, which would be left to one block.
  int prefetched_tiles = 1;      ///< How far ahead of its loads a block that streams asks L2 for a tile.
  int candidates_per_thread = 2;
  int candidates_per_k = 3;
  int segments_per_sm_to_stream = 1;  ///< With as many, each block streaming its own keeps memory busy.
  int least_summarised_tiles = 3;     ///< A shorter segment is read sooner than a second launch starts.
  int least_summarised_per_k = 128;   ///< Below this, the best `k` groups are most of the segment.
  int least_grouped_items = 1 << 21;  ///< Below this, two sorts of a part cost more than one of the whole.
};

/// The segments that are left to groups of lanes.
struct groups_t {
  int log_lanes = 0;
  int longest = -1;
};

inline groups_t top_k_groups(const limits_t& limits, std::int64_t count, std::int64_t segments,
                             std::int64_t k, bool ragged, int run) {
  const top_k_t& tuning = tuned<top_k_t>;
  if (k > 32) return {};
  const std::int64_t wanted =
      std::max({k, ceil_div(count / segments, run), std::int64_t{ragged ? tuning.fewest_ragged_lanes : 1}});
  const unsigned lanes = std::bit_ceil<unsigned>(clamp_to(wanted, 32));
  const bool busy = segments * lanes >= 512 * limits.sms;
  return {std::countr_zero(lanes),
          static_cast<int>(lanes) * run * (busy ? tuning.group_tiles : tuning.lone_group_tiles)};
}

/// How many candidates a block collects before it thins them.
inline int top_k_candidates(int k, int threads) {
  const top_k_t& tuning = tuned<top_k_t>;
  return std::max(tuning.candidates_per_thread * threads, tuning.candidates_per_k * k);
}

/// The least length of the pieces into which a long segment is cut. One block then reads `k` keys of each, so
/// the two steps take as long when it is the geometric mean of `longest` and `k`.
inline std::int64_t top_k_piece(std::int64_t count, std::int64_t longest, int k, int tile_items, int blocks) {
  const auto balanced = static_cast<std::int64_t>(std::sqrt(static_cast<double>(longest) * k));
  return std::max<std::int64_t>({balanced, count / blocks, tile_items, 2 * k + 32});
}

/// The logarithms of how many keys each best key of the two levels of a summary stands for.
struct fan_t {
  int log_group;
  int log_span;
};

/// One level if that brings `length` down to a tile, and otherwise two that do about so. Small groups leave
/// the descent less to read, and large ones the first pass less to write.
inline fan_t top_k_fan(std::int64_t length, int tile_items, int run) {
  const int least = std::countr_zero(2U * run);
  const int needed = std::bit_width(static_cast<std::uint64_t>((length - 1) / tile_items));
  if (needed <= least + 1) return {std::max(needed, least), 2 * least + 2};
  const int log_span = std::clamp(needed, 2 * least, 2 * least + 4);
  return {(log_span + 1) / 2, log_span};
}

/// The logarithm of the length of the groups whose best keys are sorted, or 0 to sort all keys. The two sorts
/// are as long when that is the root of `count / k`.
inline int top_k_log_group(std::int64_t count, std::int64_t k) {
  const int log = std::min(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(count / k))) / 2, 9);
  return count >= tuned<top_k_t>.least_grouped_items && log >= 2 ? log : 0;
}

}  // namespace gantry::detail::tuning
