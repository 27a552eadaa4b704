#pragma once

// A stable sample sort, most significant bin first, in which the device makes every choice. The host queues a
// plan and a partition for each level, and then the leaves.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <gantry/context/mem.hpp>
#include <gantry/kernels/detail/grid/launch.cuh>
#include <gantry/kernels/detail/sort/merge_kernel.cuh>
#include <gantry/kernels/detail/sort/merge_runs_kernel.cuh>
#include <gantry/kernels/detail/sort/sizes.cuh>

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
      : context_(context),
        count_(count),
        ranges_(ranges),
        leaf_kernel_(kernel_for<leaf_t>(context)),
        sizes_(count.bound(), ranges != nullptr ? ranges->count.bound() : 0, leaf_kernel_, context) {
    scratch_ = mem_t<std::byte>(std::max(carve(nullptr), least_bytes), context);
    carve(scratch_.data());
  }

  /// Free for other use between runs.
  std::byte* scratch() const { return scratch_.data(); }

  /// Each column of `out` is that of `in`, or apart from it. Rows outside the ranges are not written.
  void run(rows_t<Key, Value> in, rows_t<Key, Value> out, Compare compare) {
    const order_t order{compare};
    if (sizes_.is_in_runs) return sort_in_runs(in, out, order);
    if (ranges_ != nullptr || sizes_.level_count == 0) list_roots();
    // A merge by a faulty comparator leaves gaps, which must hold real rows.
    if (sizes_.level_count == 0) copy_rows(spare_, in, rows(), context_);
    level_t last{};
    for (int i = 0; i < sizes_.level_count; ++i) {
      // The leaves must not read from the output.
      const rows_t<Key, Value> to = (sizes_.level_count - i) % 2 == 1 ? spare_ : out;
      run_level(i, in, last.table, to, order);
      in = to;
      last = sizes_.levels[i];
    }
    const std::int64_t likely_leaves = sizes_.window_rows > 0
                                           ? ceil_div<std::int64_t>(rows(), sizes_.window_rows)
                                           : rows() * 5 / 4 / leaves_.capacity + last_segments() + 8;
    sort_leaves(likely_leaves, in, out, last, order);
    const kernel_t merging = kernel_for<merge_t>(context_);
    launch(merging, {.threads = fit_threads(merging, merge_t::most_threads)},
           std::min<std::int64_t>(merging.limits().sms, ceil_div(likely_leaves, 8)),
           merge_t{out, spare_, leaves_, order});
  }

 private:
  using sizes_t = sort_sizes_t<Key, Value, Compare>;
  using order_t = typename sizes_t::order_t;
  using plan_t = typename sizes_t::plan_t;
  using partition_t = typename sizes_t::partition_t;
  using leaf_t = typename sizes_t::leaf_t;
  using merge_t = merge_leaves_job_t<Key, Value, Compare>;

  static const tuning::sort_t& knobs() { return tuned<tuning::sort_t>; }
  std::int64_t rows() const { return count_.bound(); }
  std::int64_t roots() const { return ranges_ != nullptr ? ranges_->count.bound() : 1; }
  std::int64_t last_segments() const {
    return sizes_.level_count > 0 ? sizes_.most_segments[sizes_.level_count - 1] : roots();
  }
  bool is_one_leaf() const { return sizes_.is_in_runs && rows() <= leaves_.capacity; }

  std::uint32_t most_crowd() const {
    return rows() <= knobs().hurried_rows ? knobs().most_crowd : UINT32_MAX;
  }

  int prefetch_rows() const {
    const auto l2_rows = static_cast<std::int64_t>(leaf_kernel_.limits().l2_bytes / row_bytes<Key, Value>);
    return rows() < l2_rows / 4 ? 0 : static_cast<int>(l2_rows / knobs().prefetched_l2_share);
  }

  std::int64_t most_tiles(int level) const {
    return rows() / sizes_.tile.tile_items() + sizes_.most_segments[level];
  }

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
    if (sizes_.is_in_runs) return bytes;
    take(counts_, 1);
    leaves_.counts = &counts_->leaves;
    // Two neighbouring leaves hold more than a third of a capacity, except where packing starts anew.
    leaves_.most = static_cast<int>(7 * (rows() / leaves_.capacity + 1) + 8 * last_segments());
    if (sizes_.window_rows == 0) take(leaves_.chunks, leaves_.most);
    take(leaves_.unmerged, 2 * (rows() / leaves_.capacity));
    for (int i = 0; i < sizes_.level_count; ++i) {
      level_t& level = sizes_.levels[i];
      const std::int64_t entries = sizes_.most_segments[i] * level.pitch;
      const bool is_whole = i == 0 && ranges_ == nullptr;
      level.most_tiles = static_cast<int>(most_tiles(i));
      level.size = counts_->levels + i;
      take(level.segments, sizes_.most_segments[i]);
      if (!is_whole) take(level.tiles, most_tiles(i));
      // A bin's pieces are read together. Where blocks take neighbouring tiles, they can be written so as
      // well.
      level.table = {nullptr, is_whole ? 1 : level.pitch, is_whole ? level.most_tiles : 1,
                     sizes_.tile.tile_items()};
      take(level.table.starts, most_tiles(i) * level.pitch);
      level.size_copies = static_cast<int>(std::bit_ceil((rows() >> 31) + 1UL));
      if (is_whole && sizes_.window_rows == 0 && level.most_tiles > knobs().copied_tiles)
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

  void sort_leaves(std::int64_t blocks, rows_t<Key, Value> in, rows_t<Key, Value> out, const level_t& last,
                   const order_t& order) {
    const int ahead = sizes_.level_count > 0 ? ceil_div(prefetch_rows(), leaves_.capacity) : 0;
    // The bins that start in a smaller window hardly ever overflow its leaf.
    const int window_blocks = sizes_.level_count > 0 && 2 * sizes_.window_rows > leaves_.capacity ? 2 : 1;
    const auto bytes = static_cast<std::size_t>(leaf_t::shared_bytes(leaves_.capacity, sizes_.leaf_threads));
    launch(leaf_kernel_, {.threads = sizes_.leaf_threads, .shared_bytes = bytes}, blocks * window_blocks,
           leaf_t{in, out, last, leaves_, order, count_, sizes_.window_rows, window_blocks, ahead,
                  leaf_t::keys_offset(leaves_.capacity, sizes_.leaf_threads), most_crowd()});
  }

  void sort_in_runs(rows_t<Key, Value> in, rows_t<Key, Value> out, const order_t& order) {
    const auto runs = static_cast<int>(ceil_div<std::int64_t>(rows(), leaves_.capacity));
    sort_leaves(runs, in, is_one_leaf() ? out : spare_, {}, order);
    if (is_one_leaf()) return;
    using job_t = merge_runs_job_t<Key, Value, Compare>;
    const kernel_t kernel = kernel_for<job_t>(context_);
    const int warps = fit_threads(kernel, job_t::most_threads, sizeof(int)) / warp_size;
    const int team = std::min(ceil_div(runs, job_t::searches), warps);
    const int row_warps =
        std::clamp(static_cast<int>(rows()) / (warp_size * 4 * kernel.limits().sms), 1, warps / team);
    const int threads = row_warps * team * warp_size;
    launch(kernel, {.threads = threads, .shared_bytes = sizeof(int) * threads},
           ceil_div<std::int64_t>(rows(), row_warps * warp_size),
           job_t{spare_, out, order, count_, leaves_.capacity, row_warps * warp_size});
  }

  void list_roots() {
    using job_t = list_roots_job_t<>;
    const kernel_t kernel = kernel_for<job_t>(context_);
    launch(kernel, {.threads = fit_threads(kernel, job_t::most_threads)}, 1,
           job_t{ranges_ != nullptr ? ranges_->ranges : nullptr, ranges_ != nullptr ? ranges_->count : count_,
                 counts_, sizes_.levels[0], leaves_});
  }

  void run_level(int i, rows_t<Key, Value> in, const piece_table_t& source, rows_t<Key, Value> out,
                 const order_t& order) {
    const level_t& level = sizes_.levels[i];
    const int needed =
        std::max(level.pitch / 2, ceil_div(level.pitch * level.samples_per_bin, plan_t::thread_samples));
    const int threads =
        std::min(sizes_.plan_threads, std::max(ceil_div(needed, warp_size) * warp_size, i == 0 ? 256 : 512));
    launch(kernel_for<plan_t>(context_),
           {.threads = threads, .shared_bytes = std::size_t{plan_t::thread_bytes} * threads},
           sizes_.most_segments[i], plan_t{in.keys, source, level, order, count_, counts_});
    const typename partition_t::layout_t layout(sizes_.tile.threads, sizes_.tile.run, level.pitch);
    launch(kernel_for<partition_t>(context_),
           {.threads = sizes_.tile.threads, .shared_bytes = static_cast<std::size_t>(layout.bytes)},
           most_tiles(i),
           partition_t{in, out, source, level, order, count_, layout, sizes_.tile.run, prefetch_rows()});
    if (sizes_.window_rows > 0) return;
    using children_job_t = list_children_job_t<>;
    launch(kernel_for<children_job_t>(context_),
           {.threads = std::max(level.pitch / 2, warp_size),
            .shared_bytes = std::size_t{children_t::bin_bytes} * level.pitch},
           sizes_.most_segments[i], children_job_t{level, sizes_.levels[i + 1], leaves_});
  }

  context_t& context_;
  count_t count_;
  const row_ranges_t* ranges_;
  kernel_t leaf_kernel_;
  sizes_t sizes_;
  leaves_t& leaves_ = sizes_.leaves;
  rows_t<Key, Value> spare_{};
  sort_counts_t* counts_ = nullptr;
  mem_t<std::byte> scratch_;
  bool has_launched_ = false;
};

}  // namespace gantry::detail
