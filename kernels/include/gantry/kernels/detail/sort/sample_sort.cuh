#pragma once

// A stable sample sort, most significant bin first, in which the device makes every choice: the host sizes
// the levels from the count's bound, and queues a plan and a partition for each, and then the leaves.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <gantry/context/mem.hpp>
#include <gantry/kernels/detail/grid/launch.cuh>
#include <gantry/kernels/detail/sort/leaf_kernel.cuh>
#include <gantry/kernels/detail/sort/merge_kernel.cuh>
#include <gantry/kernels/detail/sort/partition_kernel.cuh>
#include <gantry/kernels/detail/sort/plan_kernel.cuh>

namespace gantry::detail {

/// Disjoint ranges of rows on the device, each to be sorted on its own.
struct row_ranges_t {
  const row_range_t* ranges;
  count_t count;
};

/// Takes all its scratch when it is made, so that a failure leaves the rows as they were.
template <class Key, class Value, class Compare>
class sample_sort_t {
 public:
  /// For all of `count` rows, or for some `ranges` among them. The scratch has at least `least_bytes`.
  sample_sort_t(const count_t& count, const row_ranges_t* ranges, context_t& context,
                std::size_t least_bytes = 0)
      : context_(context), count_(count), ranges_(ranges), leaf_kernel_(kernel_for<leaf_t>(context)) {
    choose_leaves();
    if (!is_one_leaf() && leaves_.capacity >= knobs().least_capacity) choose_levels();
    scratch_ = mem_t<std::byte>(std::max(carve(nullptr), least_bytes), context);
    carve(scratch_.data());
  }

  /// Free for other use between runs.
  std::byte* scratch() const { return scratch_.data(); }

  /// Each column of `out` is that of `in`, or apart from it. Rows outside the ranges are not written.
  void run(rows_t<Key, Value> in, rows_t<Key, Value> out, Compare compare) {
    const order_t order{compare};
    if (!is_one_leaf() && (ranges_ != nullptr || level_count_ == 0)) list_roots();
    // A merge by a faulty comparator leaves gaps, which must hold real rows.
    if (!is_one_leaf() && level_count_ == 0) copy_rows(spare_, in, rows(), context_);
    piece_table_t source{};
    for (int i = 0; i < level_count_; ++i) {
      // The leaves must not read from the output.
      const rows_t<Key, Value> to = (level_count_ - i) % 2 == 1 ? spare_ : out;
      run_level(i, in, source, to, order);
      in = to;
      source = levels_[i].table;
    }
    const int ahead = level_count_ > 0 ? ceil_div(prefetch_rows(), leaves_.capacity) : 0;
    const std::int64_t likely_leaves =
        is_one_leaf() ? 1 : rows() * 5 / 4 / leaves_.capacity + last_segments() + 8;
    launch(leaf_kernel_, {.threads = leaf_threads_, .shared_bytes = leaf_bytes(leaves_.capacity)},
           likely_leaves, leaf_t{in, out, source, leaves_, order, count_, ahead});
    if (is_one_leaf()) return;
    const kernel_t merging = kernel_for<merge_t>(context_);
    launch(merging, {.threads = fit_threads(merging, merge_t::most_threads)},
           std::min<std::int64_t>(merging.limits().sms, ceil_div(likely_leaves, 8)),
           merge_t{out, spare_, leaves_, order});
  }

 private:
  using order_t = key_order_t<Key, Compare>;
  using plan_t = plan_job_t<Key, Compare>;
  using partition_t = partition_job_t<Key, Value, Compare>;
  using leaf_t = leaf_job_t<Key, Value, Compare>;
  using merge_t = merge_leaves_job_t<Key, Value, Compare>;
  static constexpr int leaf_run = leaf_t::sorter_t::run;
  static constexpr int value_bytes = has_values<Value> ? sizeof(Value) : 0;

  static const tuning::sort_t& knobs() { return tuned<tuning::sort_t>; }
  static std::size_t leaf_bytes(int capacity) { return leaf_t::shared_bytes(capacity); }
  std::int64_t rows() const { return count_.bound(); }
  std::int64_t roots() const { return ranges_ != nullptr ? ranges_->count.bound() : 1; }
  std::int64_t last_segments() const { return level_count_ > 0 ? most_segments_[level_count_ - 1] : roots(); }
  bool is_one_leaf() const { return ranges_ == nullptr && rows() <= leaves_.capacity; }

  int prefetch_rows() const {
    const std::size_t l2_rows = leaf_kernel_.limits().l2_bytes / (sizeof(Key) + value_bytes);
    return rows() < static_cast<std::int64_t>(l2_rows / 4)
               ? 0
               : static_cast<int>(l2_rows / knobs().prefetched_l2_share);
  }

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
    leaf_threads_ = threads;
    leaves_.capacity = threads * leaf_run;
  }

  void choose_leaves() {
    const std::size_t most_bytes = leaf_kernel_.max_shared_bytes();
    if (ranges_ == nullptr && rows() <= knobs().one_leaf_rows) {
      set_leaf_threads(
          fit_leaf(ceil_div(static_cast<int>(rows()), warp_size * leaf_run) * warp_size, most_bytes));
      if (is_one_leaf()) return;
    }
    // Small leaves spread a small input over more SMs.
    const int wanted =
        knobs().leaf_threads / (ranges_ == nullptr && rows() <= knobs().small_leaf_rows ? 2 : 1);
    const int fewest = std::max(knobs().leaf_threads / 2, knobs().least_capacity / leaf_run);
    set_leaf_threads(std::max(fit_leaf(wanted, share_of(leaf_kernel_, knobs().leaves_per_sm)),
                              fit_leaf(fewest, most_bytes)));
    if (leaf_threads_ > 0) return;
    // Not every thread of one warp gets a run.
    set_leaf_threads(
        fit_threads(leaf_kernel_, warp_size, ceil_div<std::size_t>(leaf_bytes(leaf_run), warp_size)));
    while (leaf_bytes(leaves_.capacity) > most_bytes) leaves_.capacity -= leaf_run;
  }

  /// The largest tile that fits `bytes`, with `pitch` entries for its bins.
  bool fit_tile(const kernel_t& kernel, int pitch, std::size_t bytes) {
    tile_.threads =
        std::min(rows() <= knobs().small_tile_rows ? knobs().small_tile_threads : partition_t::most_threads,
                 kernel.max_threads()) &
        -warp_size;
    tile_.run = partition_t::most_run;
    while (static_cast<std::size_t>(typename partition_t::layout_t(tile_.threads, tile_.run, pitch).bytes) >
           bytes) {
      if (tile_.threads > std::max(pitch / 2, warp_size)) {
        tile_.threads -= warp_size;
      } else {
        tile_.run -= partition_t::group;
        if (tile_.run == 0) return false;
      }
    }
    return 2 * tile_.threads >= pitch;
  }

  /// Takes the fewest levels that bring the rows down to leaves, and shares the bins out among them.
  void choose_levels() {
    const kernel_t partitioning = kernel_for<partition_t>(context_);
    const kernel_t planning = kernel_for<plan_t>(context_);
    plan_threads_ =
        static_cast<int>(std::min<std::size_t>(std::min(knobs().plan_threads, planning.max_threads()),
                                               planning.max_shared_bytes() / plan_t::thread_bytes)) &
        -warp_size;
    constexpr int least_pitch = 16;
    const int most_samples = plan_threads_ * plan_t::thread_samples;
    auto pitch = static_cast<int>(std::bit_floor(static_cast<unsigned>(
        std::min({most_bins + 1, 2 * plan_threads_, most_samples / knobs().last_samples}))));
    const std::size_t tile_bytes = share_of(partitioning, 2);
    const bool shares = tile_bytes >= static_cast<std::size_t>(knobs().least_tile_bytes);
    while (pitch >= least_pitch && !(shares && fit_tile(partitioning, pitch, tile_bytes)) &&
           !fit_tile(partitioning, pitch, partitioning.max_shared_bytes()))
      pitch /= 2;
    if (pitch < least_pitch) return;

    const int piece_rows =
        ceil_div(knobs().least_piece_bytes, std::max({static_cast<int>(sizeof(Key)), value_bytes, 4}));
    const int most_inner = std::clamp(tile_.tile_items() / piece_rows, 4, pitch - 1);
    const int large_leaf = std::max(leaf_threads_, fit_leaf(2 * leaf_threads_, share_of(leaf_kernel_, 1)));
    const auto size = static_cast<double>(rows());
    double reach = (pitch - 1) * leaf_run / knobs().fewest_bins_per_leaf;
    for (level_count_ = 1; size > reach * large_leaf; ++level_count_) reach *= most_inner;
    while (size > reach * leaf_threads_) set_leaf_threads(leaf_threads_ + warp_size);

    const int last_bin = leaves_.capacity / knobs().bins_per_leaf;
    const double even = std::pow(size / leaves_.capacity, 1.0 / level_count_);
    const double needed = level_count_ > 1 ? std::pow(size / last_bin / pitch, 1.0 / (level_count_ - 1)) : 0;
    const double all_values =
        order_t::is_radix && sizeof(Key) == 1 ? 260 : 0;  // Then one level tells all apart.
    const int inner =
        std::clamp(static_cast<int>(std::ceil(std::max({even, needed, all_values}))), 2, most_inner);
    std::int64_t segment = rows();
    most_segments_[0] = roots();
    for (int i = 0; i < level_count_; ++i) {
      level_t& level = levels_[i];
      const bool is_last = i + 1 == level_count_;
      level.mean_bin = is_last ? last_bin : ceil_div<std::int64_t>(segment, inner);
      level.largest_bin = is_last ? leaves_.capacity : 2 * level.mean_bin;
      level.samples_per_bin = is_last ? knobs().last_samples : knobs().inner_samples;
      level.first_samples_per_bin = level.samples_per_bin / knobs().first_sample_share;
      const std::int64_t bins = ceil_div(i == 0 ? segment : 2 * segment, level.mean_bin);
      level.pitch = std::clamp(static_cast<int>(std::bit_ceil(bins + 1UL)), least_pitch, pitch);
      level.bin_allowance = is_last ? most_bins : 2;
      if (!is_last) {
        most_segments_[i + 1] = std::min(most_segments_[i] * (level.pitch - 1),
                                         level.bin_allowance * (most_segments_[i] + rows() / level.mean_bin));
      }
      segment = level.mean_bin;
    }
    // A small input gets small tiles, to reach more SMs.
    const std::int64_t wave_groups =
        std::int64_t{partitioning.limits().sms} * tile_.threads * partition_t::group;
    tile_.run = static_cast<int>(
        std::min<std::int64_t>(tile_.run, ceil_div(rows(), wave_groups) * partition_t::group));
  }

  std::int64_t most_tiles(int level) const { return rows() / tile_.tile_items() + most_segments_[level]; }

  /// Lays the scratch out from `base`, and returns its size.
  std::size_t carve(std::byte* base) {
    if (is_one_leaf()) return 0;
    std::size_t bytes = 0;
    const auto take = [&]<class T>(T*& place, std::int64_t count) {
      place =
          reinterpret_cast<T*>(reinterpret_cast<std::uintptr_t>(base) + bytes);  // NOLINT(*-no-int-to-ptr)
      bytes += (count * sizeof(T) + line_bytes - 1) / line_bytes * line_bytes;
    };
    take(spare_.keys, rows());
    take(spare_.values, has_values<Value> ? rows() : 0);
    take(counts_, 1);
    leaves_.counts = &counts_->leaves;
    // Two neighbouring leaves hold more than a third of a capacity, except where packing starts anew.
    leaves_.most = static_cast<int>(7 * (rows() / leaves_.capacity + 1) + 8 * last_segments());
    take(leaves_.chunks, leaves_.most);
    take(leaves_.unmerged, 2 * (rows() / leaves_.capacity));
    for (int i = 0; i < level_count_; ++i) {
      level_t& level = levels_[i];
      const std::int64_t entries = most_segments_[i] * level.pitch;
      const bool is_whole = i == 0 && ranges_ == nullptr;
      level.most_tiles = static_cast<int>(most_tiles(i));
      level.size = counts_->levels + i;
      take(level.segments, most_segments_[i]);
      if (!is_whole) take(level.tiles, most_tiles(i));
      // A bin's pieces are read together. Where blocks take neighbouring tiles, they can be written so as
      // well.
      level.table = {nullptr, is_whole ? 1 : level.pitch, is_whole ? level.most_tiles : 1,
                     tile_.tile_items()};
      take(level.table.starts, most_tiles(i) * level.pitch);
      level.size_copies = static_cast<int>(std::bit_ceil((rows() >> 31) + 1UL));
      if (is_whole && level.most_tiles > 32)
        level.size_copies = std::max(level.size_copies, knobs().size_copies);
      take(level.bin_sizes, entries / 2 * level.size_copies);
      take(level.equal_bins, entries);
      typename order_t::rank_t* splitters = nullptr;
      take(splitters, entries);
      level.splitters = splitters;
    }
    return bytes;
  }

  template <class Job>
  void launch(const kernel_t& kernel, shape_t shape, std::int64_t blocks, Job job) {
    std::int64_t most = kernel.max_blocks(shape.threads, shape.shared_bytes);
    if (count_.place() != nullptr)
      most = std::min<std::int64_t>(most, std::int64_t{knobs().waves} * kernel.limits().sms);
    // A list of ranges is often empty, and every block of a grid takes time to find that out.
    if (ranges_ != nullptr)
      most = std::min<std::int64_t>(most, 2 * kernel.resident_blocks(shape.threads, shape.shared_bytes));
    shape.blocks = static_cast<int>(std::clamp<std::int64_t>(blocks, 1, most));
    launch_job(kernel, shape, job, context_.stream(), std::exchange(has_launched_, true));
  }

  void list_roots() {
    using job_t = list_roots_job_t<>;
    const kernel_t kernel = kernel_for<job_t>(context_);
    launch(kernel, {.threads = fit_threads(kernel, job_t::most_threads)}, 1,
           job_t{ranges_ != nullptr ? ranges_->ranges : nullptr, ranges_ != nullptr ? ranges_->count : count_,
                 counts_, levels_[0], leaves_});
  }

  void run_level(int i, rows_t<Key, Value> in, const piece_table_t& source, rows_t<Key, Value> out,
                 const order_t& order) {
    const level_t& level = levels_[i];
    const int needed =
        std::max(level.pitch / 2, ceil_div(level.pitch * level.samples_per_bin, plan_t::thread_samples));
    const int threads =
        std::min(plan_threads_, std::max(ceil_div(needed, warp_size) * warp_size, i == 0 ? 256 : 512));
    launch(kernel_for<plan_t>(context_),
           {.threads = threads, .shared_bytes = std::size_t{plan_t::thread_bytes} * threads},
           most_segments_[i], plan_t{in.keys, source, level, order, count_, counts_});
    const typename partition_t::layout_t layout(tile_.threads, tile_.run, level.pitch);
    launch(kernel_for<partition_t>(context_),
           {.threads = tile_.threads, .shared_bytes = static_cast<std::size_t>(layout.bytes)}, most_tiles(i),
           partition_t{in, out, source, level, leaves_, order, count_, layout, tile_.run, prefetch_rows(),
                       level_count_ == 1});
    if (level_count_ == 1) return;
    using children_job_t = list_children_job_t<>;
    launch(kernel_for<children_job_t>(context_),
           {.threads = std::max(level.pitch / 2, warp_size),
            .shared_bytes = std::size_t{children_t::bin_bytes} * level.pitch},
           most_segments_[i], children_job_t{level, levels_[i + 1], leaves_});
  }

  context_t& context_;
  count_t count_;
  const row_ranges_t* ranges_;
  kernel_t leaf_kernel_;
  int leaf_threads_ = 0;
  int plan_threads_ = 0;
  shape_t tile_;
  int level_count_ = 0;
  std::array<level_t, sort_counts_t::most_levels + 1> levels_{};
  std::array<std::int64_t, sort_counts_t::most_levels> most_segments_{};
  leaves_t leaves_{};
  rows_t<Key, Value> spare_{};
  sort_counts_t* counts_ = nullptr;
  mem_t<std::byte> scratch_;
  bool has_launched_ = false;
};

}  // namespace gantry::detail
