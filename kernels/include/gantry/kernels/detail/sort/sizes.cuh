#pragma once

// The host's part in a sample sort: from the count's bound and the context's limits, it sizes the leaves, the
// tiles and the levels.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include <gantry/kernels/detail/grid/launch.cuh>
#include <gantry/kernels/detail/sort/leaf_kernel.cuh>
#include <gantry/kernels/detail/sort/partition_kernel.cuh>
#include <gantry/kernels/detail/sort/plan_kernel.cuh>

namespace gantry::detail {

template <class Key, class Value, class Compare>
class sort_sizes_t {
 public:
  using order_t = key_order_t<Key, Compare>;
  using plan_t = plan_job_t<Key, Compare>;
  using partition_t = partition_job_t<Key, Value, Compare>;
  using leaf_t = leaf_job_t<Key, Value, Compare>;

  /// For all of `rows`, or for up to so many `ranges` among them.
  sort_sizes_t(std::int64_t rows, std::int64_t ranges, const kernel_t& leaf_kernel, context_t& context)
      : rows_(rows), ranges_(ranges), leaf_kernel_(leaf_kernel) {
    is_in_runs = is_whole() && choose_runs();
    if (is_in_runs) {
      window_rows = leaves.capacity;
      return;
    }
    choose_leaves();
    if (leaves.capacity >= knobs().least_capacity) choose_levels(context);
  }

  /// A small input is simply cut into leaves, and the runs that they become are merged in one pass.
  bool is_in_runs = false;
  int window_rows = 0;  ///< 0 where leaves are listed.
  int leaf_threads = 0;
  leaves_t leaves{};
  int plan_threads = 0;
  shape_t tile;
  int level_count = 0;  ///< 0 where there is too little shared memory, and leaves are merged in pairs.
  std::array<level_t, sort_counts_t::most_levels + 1> levels{};
  std::array<std::int64_t, sort_counts_t::most_levels> most_segments{};

 private:
  static constexpr int leaf_run = leaf_t::sorter_t::run;
  static constexpr int least_pitch = 16;
  static constexpr int value_bytes = has_values<Value> ? sizeof(Value) : 0;

  static const tuning::sort_t& knobs() { return tuned<tuning::sort_t>; }
  static std::size_t leaf_bytes(int capacity) { return leaf_t::shared_bytes(capacity, capacity / leaf_run); }
  bool is_whole() const { return ranges_ == 0; }

  /// The dynamic shared memory with which `blocks` of a kernel share an SM.
  static std::size_t share_of(const kernel_t& kernel, int blocks) {
    constexpr std::size_t reserved = 1024;
    const std::size_t share = kernel.limits().shared_per_sm / blocks;
    return std::min(kernel.max_shared_bytes(),
                    share - std::min(share, reserved + kernel.needs().static_shared_bytes));
  }

  /// The most threads, up to `wanted`, whose leaf fits `bytes`. It may be none.
  int fit_leaf(int wanted, std::size_t bytes) const {
    int threads = std::min(wanted, leaf_kernel_.max_threads()) & -warp_size;
    while (threads > 0 && leaf_bytes(threads * leaf_run) > bytes) threads -= warp_size;
    return threads;
  }

  void set_leaf_threads(int threads) {
    leaf_threads = threads;
    leaves.capacity = threads * leaf_run;
  }

  /// Returns whether the input is small enough. A row is looked up in every run, so the work grows as the
  /// square.
  bool choose_runs() {
    const double most_rows = order_t::is_radix ? knobs().most_merged_numbers : knobs().most_merged_keys;
    const double share = std::sqrt(leaf_kernel_.limits().sms / static_cast<double>(knobs().reference_sms));
    if (static_cast<double>(rows_) > std::max<double>(most_rows * share, knobs().one_leaf_rows)) return false;
    const auto rows = static_cast<int>(rows_);
    const std::size_t most_bytes = leaf_kernel_.max_shared_bytes();
    if (order_t::is_radix) {
      const int runs = rows <= knobs().one_leaf_rows ? 1 : knobs().most_runs;
      set_leaf_threads(fit_leaf(ceil_div(rows, runs * warp_size * leaf_run) * warp_size, most_bytes));
      return leaves.capacity * 2 * knobs().most_runs >= rows;
    }
    leaf_threads = fit_threads(leaf_kernel_, leaf_t::most_threads);
    const int most = std::min(tuning::most_counted_keys, leaf_threads);
    const auto wanted = static_cast<int>(knobs().counted_factor * std::sqrt(rows));
    leaves.capacity = rows <= most / 2 ? ceil_div(rows, leaf_run) * leaf_run
                                       : std::min(std::max(wanted, warp_size), most) / leaf_run * leaf_run;
    return std::cmp_less_equal(leaf_t::shared_bytes(leaves.capacity, leaf_threads), most_bytes) &&
           leaves.capacity * tuning::most_counted_keys >= rows;
  }

  void choose_leaves() {
    const std::size_t most_bytes = leaf_kernel_.max_shared_bytes();
    // Small leaves spread a small input over more SMs.
    const int wanted = knobs().leaf_threads / (is_whole() && rows_ <= knobs().small_leaf_rows ? 2 : 1);
    const int fewest = std::max(knobs().leaf_threads / 2, knobs().least_capacity / leaf_run);
    set_leaf_threads(std::max(fit_leaf(wanted, share_of(leaf_kernel_, knobs().leaves_per_sm)),
                              fit_leaf(fewest, most_bytes)));
    if (leaf_threads > 0) return;
    // Not every thread of one warp gets a run.
    set_leaf_threads(
        fit_threads(leaf_kernel_, warp_size, ceil_div<std::size_t>(leaf_bytes(leaf_run), warp_size)));
    while (leaf_bytes(leaves.capacity) > most_bytes) leaves.capacity -= leaf_run;
  }

  /// After a lone level, each block finds its own leaves, if it has the threads to sum the bins.
  void choose_lone_leaves(int mean_bin, int pitch) {
    const int roomy = ceil_div(static_cast<int>(knobs().lone_bins_per_leaf * static_cast<float>(mean_bin)),
                               warp_size * leaf_run) *
                      warp_size;
    const int wanted =
        std::min(std::max(roomy, knobs().leaf_threads), leaf_t::most_threads / knobs().lone_leaves_per_sm);
    set_leaf_threads(
        std::max(leaf_threads, fit_leaf(wanted, share_of(leaf_kernel_, knobs().lone_leaves_per_sm))));
    if (window_leaves_t::thread_bins * leaf_threads < pitch) return;
    const int wave = std::min(leaf_kernel_.resident_blocks(leaf_threads, leaf_bytes(leaves.capacity)),
                              knobs().lone_leaves_per_sm * leaf_kernel_.limits().sms);
    // Of even keys, the bins that start in a window then fit one leaf.
    const int leaf_bins =
        std::max((leaves.capacity - leaves.capacity / knobs().spare_leaf_share) / mean_bin, 1);
    const int most_rows = std::min(leaf_bins * mean_bin, leaves.capacity);
    // The windows fill whole waves.
    const int windows = wave * static_cast<int>(ceil_div(rows_, std::int64_t{wave} * most_rows));
    window_rows = std::max(ceil_div(static_cast<int>(rows_), windows), std::min(mean_bin, leaves.capacity));
  }

  /// The largest tile of up to `threads` that fits `bytes`, with `pitch` entries for its bins.
  static std::optional<shape_t> fit_tile(const kernel_t& kernel, int threads, int pitch, std::size_t bytes) {
    shape_t shape;
    shape.threads = std::min({threads, partition_t::most_threads, kernel.max_threads()}) & -warp_size;
    shape.run = partition_t::most_run;
    const int fewest_threads = std::min(pitch, usual_pitch) / 2;
    while (std::cmp_greater(typename partition_t::layout_t(shape.threads, shape.run, pitch).bytes, bytes)) {
      if (shape.threads > std::max(fewest_threads, warp_size)) {
        shape.threads -= warp_size;
      } else {
        shape.run -= partition_t::group;
        if (shape.run == 0) return {};
      }
    }
    return shape.threads >= fewest_threads ? std::optional(shape) : std::nullopt;
  }

  /// The same, such that two share an SM if they are then large enough.
  static std::optional<shape_t> fit_tile(const kernel_t& kernel, int threads, int pitch) {
    const std::size_t half = share_of(kernel, 2);
    const auto sharing = fit_tile(kernel, threads, pitch, half);
    if (sharing && std::cmp_greater_equal(half, knobs().least_tile_bytes)) return sharing;
    return fit_tile(kernel, threads, pitch, kernel.max_shared_bytes());
  }

  /// One way to bring the rows down to leaves.
  struct descent_t {
    shape_t tile;
    int pitch;
    int most_inner;  ///< The bins of a level that is not the last.
    int levels;
    double reach;  ///< The rows that the levels take, for each thread of a leaf.
  };

  /// With the fewest levels, for leaves of up to twice the usual threads, even if one then fills an SM.
  descent_t descend(const shape_t& shape, int pitch, float bins_per_leaf) const {
    const int piece_rows =
        ceil_div(knobs().least_piece_bytes, std::max({static_cast<int>(sizeof(Key)), value_bytes, 4}));
    descent_t descent{shape, pitch, std::clamp(shape.tile_items() / piece_rows, 4, pitch - 1), 1,
                      (pitch - 1) * leaf_run / static_cast<double>(bins_per_leaf)};
    const int large_leaf =
        std::max(leaf_threads, fit_leaf(2 * knobs().leaf_threads, share_of(leaf_kernel_, 1)));
    for (; static_cast<double>(rows_) > descent.reach * large_leaf; ++descent.levels)
      descent.reach *= descent.most_inner;
    return descent;
  }

  /// Small tiles and the usual pitch are quickest, unless the others save a level or keep pieces long.
  std::optional<descent_t> choose_descent(const kernel_t& partitioning) const {
    const int most_samples = plan_threads * plan_t::thread_samples;
    auto pitch = static_cast<int>(std::bit_floor(static_cast<unsigned>(
        std::min({usual_pitch, 2 * plan_threads, most_samples / knobs().last_samples}))));
    std::optional<shape_t> small;
    while (pitch >= least_pitch && !(small = fit_tile(partitioning, knobs().small_tile_threads, pitch)))
      pitch /= 2;
    if (!small) return {};
    const descent_t usual = descend(*small, pitch, knobs().fewest_bins_per_leaf);
    if (usual.levels == 1) return usual;

    if (partition_t::may_be_wide && is_whole() && plan_threads >= usual_pitch) {
      const auto shape = fit_tile(partitioning, small->threads, 2 * pitch);
      if (shape && shape->run == small->run) {
        const descent_t wide = descend(*shape, 2 * pitch, knobs().fewest_wide_bins);
        if (wide.levels == 1) return wide;
      }
    }
    const descent_t large = descend(fit_tile(partitioning, partition_t::most_threads, pitch).value_or(*small),
                                    pitch, knobs().fewest_bins_per_leaf);
    const bool has_short_pieces = usual.levels == 2 && rows_ / small->tile_items() > knobs().most_small_tiles;
    return large.levels < usual.levels || has_short_pieces ? large : usual;
  }

  /// Shares the bins out among the levels.
  void choose_levels(context_t& context) {
    const kernel_t partitioning = kernel_for<partition_t>(context);
    const kernel_t planning = kernel_for<plan_t>(context);
    plan_threads =
        static_cast<int>(std::min<std::size_t>(std::min(knobs().plan_threads, planning.max_threads()),
                                               planning.max_shared_bytes() / plan_t::thread_bytes)) &
        -warp_size;
    const std::optional<descent_t> descent = choose_descent(partitioning);
    if (!descent) return;
    tile = descent->tile;
    level_count = descent->levels;
    const int pitch = descent->pitch;
    const auto size = static_cast<double>(rows_);
    while (size > descent->reach * leaf_threads) set_leaf_threads(leaf_threads + warp_size);

    int last_bin = leaves.capacity / knobs().bins_per_leaf;
    const bool is_lone = level_count == 1 && is_whole();
    if (is_lone) {
      last_bin = std::max(ceil_div(static_cast<int>(rows_), pitch - 1), last_bin);
      choose_lone_leaves(last_bin, pitch);
    }
    const double even = std::pow(size / leaves.capacity, 1.0 / level_count);
    const double needed = level_count > 1 ? std::pow(size / last_bin / pitch, 1.0 / (level_count - 1)) : 0;
    const int inner = std::clamp(static_cast<int>(std::ceil(std::max(even, needed))), 2, descent->most_inner);
    std::int64_t segment = rows_;
    most_segments[0] = std::max<std::int64_t>(ranges_, 1);
    for (int i = 0; i < level_count; ++i) {
      level_t& level = levels[i];
      const bool is_last = i + 1 == level_count;
      level.mean_bin = is_last ? last_bin : ceil_div<std::int64_t>(segment, inner);
      level.largest_bin = is_last ? leaves.capacity : 2 * level.mean_bin;
      level.samples_per_bin = is_last ? knobs().last_samples : knobs().inner_samples;
      level.first_samples_per_bin =
          level.samples_per_bin / knobs().first_sample_share / (pitch > usual_pitch ? 2 : 1);
      if (is_lone && leaves.capacity >= knobs().bins_per_leaf * last_bin)
        level.samples_per_bin = knobs().lone_samples;
      const std::int64_t bins = ceil_div(i == 0 ? segment : 2 * segment, level.mean_bin);
      if (is_lone && ceil_div(rows_, level.mean_bin) * level.samples_per_bin <= knobs().lone_samples_at_once)
        level.first_samples_per_bin = level.samples_per_bin;
      level.pitch = std::clamp(static_cast<int>(std::bit_ceil(bins + 1UL)), least_pitch, pitch);
      level.bin_allowance = is_last ? level.pitch : 2;
      if (!is_last) {
        most_segments[i + 1] = std::min(most_segments[i] * (level.pitch - 1),
                                        level.bin_allowance * (most_segments[i] + rows_ / level.mean_bin));
      }
      segment = level.mean_bin;
    }
    // A small input gets small tiles, to reach more SMs.
    const std::int64_t wave_groups =
        std::int64_t{partitioning.limits().sms} * tile.threads * partition_t::group;
    tile.run =
        static_cast<int>(std::min<std::int64_t>(tile.run, ceil_div(rows_, wave_groups) * partition_t::group));
  }

  std::int64_t rows_;
  std::int64_t ranges_;
  const kernel_t& leaf_kernel_;
};

}  // namespace gantry::detail
