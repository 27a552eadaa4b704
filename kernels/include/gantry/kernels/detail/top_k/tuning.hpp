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
/// Up to as many are sorted sooner by comparing all pairs.
inline constexpr int most_counted_entries = 256;
inline constexpr int top_k_slice_threads = 512;

/// The keys that a thread holds at a time.
constexpr int top_k_run(std::size_t key_bytes) {
  if (key_bytes <= 4) return 16;
  return key_bytes <= 8 ? 8 : 4;
}

struct top_k_t {
  int fewest_ragged_lanes = 8;
  int group_tiles = 16;      ///< The most that a group takes on, where all warps have work.
  int lone_group_tiles = 2;  ///< And where they do not.
  int group_waves = 4;
  int most_block_k = 2048;             ///< Beyond this, sorting is quicker.
  int most_summarised_k = 200;         ///< Beyond this, a lone segment is too much for one block.
  int most_computed_k = 1024;          ///< The same for keys that must be stored before they can be sampled.
  int least_wide_descent = 1 << 21;    ///< From this length on, a block that descends has twice the threads.
  int streaming_threads_per_sm = 512;  ///< As many keep an SM busy.
  int prefetched_tiles = 1;  ///< How far ahead of its loads a block that streams asks L2 for a tile.
  int candidates_per_thread = 2;
  int candidates_per_k = 3;
  int segments_per_sm_to_stream = 1;  ///< With as many, each block streaming its own keeps memory busy.
  int least_summarised_tiles = 3;     ///< A shorter segment is read sooner than a second launch starts.
  int least_summarised_per_k = 128;   ///< Below this, the best `k` groups are most of the segment.
  int least_grouped_items = 1 << 21;  ///< Below this, two sorts of a part cost more than one of the whole.
};

/// For a threshold from a sample, and for the slices that are sorted after it.
struct sampling_t {
  int least_filtered_items = 1 << 16;  ///< Every block reads as many sooner than three more launches start.
  int nominees = 512;
  int most_draws = 128;  ///< For each nominee.
  /// In standard deviations. With five, fewer than one threshold in a million is too high.
  float margin = 5;
  int list_per_k = 4;
  int splitter_samples = 512;
  int slice_items = 128;  ///< On average, while there are SMs for more slices.
  int slice_capacity = 4096;
  int most_k_per_capacity = 32;  ///< Beyond this, slices often overflow, and sorting is quicker.

  /// The keys that a nominee is the best of: enough to make up to a fifth of them winners.
  GANTRY_HOST_DEVICE int draws(int count, int k) const { return max(min(count / 4 / k, most_draws), 1); }

  /// The rank of a nominee that is all but certain to be no winner.
  GANTRY_HOST_DEVICE int threshold_rank(int count, int k) const {
    const float share = fminf(static_cast<float>(k) / static_cast<float>(count), 1);
    const float chance = -expm1f(static_cast<float>(draws(count, k)) * log1pf(-share));
    const float expected = chance * static_cast<float>(nominees);
    return max(static_cast<int>(expected + margin * (sqrtf(expected) + 1)), 0);
  }

  /// How many of the best of `samples` of `count` candidates are likely to include all that win.
  GANTRY_HOST_DEVICE static int likely_winners(int samples, int count, int k) {
    const float expected = static_cast<float>(samples) * static_cast<float>(k) / static_cast<float>(count);
    return min(static_cast<int>(expected + 3 * sqrtf(expected)) + 3, samples);
  }

  /// Room that is all but certain to do, or 0 if no list is worth making. A small sample leaves gaps of many
  /// keys between its best ones.
  int list_capacity(int count, int k) const {
    if (count <= least_filtered_items || count / 4 < k) return 0;
    return std::max(list_per_k * (k + 16 * (count / (nominees * most_draws))), nominees);
  }

  int slices(int k, int sms) const { return std::clamp(k / slice_items, 1, sms); }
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

/// For a block that descends through a summary. A threshold from the threads' best keys needs well over `k`.
inline int top_k_descent_threads(std::int64_t length, int k) {
  return length >= tuned<top_k_t>.least_wide_descent || 5 * k > 2 * top_k_threads ? 2 * top_k_threads
                                                                                  : top_k_threads;
}

/// For a block to each of many rows. Much of its work does not shrink with its threads' share of a row, so it
/// has no more than fill the card, or than `k` needs.
inline int top_k_row_threads(const limits_t& limits, std::int64_t rows, int k) {
  const std::int64_t filling = std::int64_t{tuned<top_k_t>.streaming_threads_per_sm} * limits.sms / rows;
  return static_cast<int>(
      std::clamp<std::int64_t>(std::max<std::int64_t>(filling, k - 1), 64, top_k_threads));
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
