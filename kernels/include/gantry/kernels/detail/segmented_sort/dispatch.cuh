#pragma once

// The launches of a segmented sort. Everything is allocated before the first is queued.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <gantry/context/mem.hpp>
#include <gantry/kernels/detail/segmented_sort/kernels.cuh>
#include <gantry/kernels/detail/sort/rows.cuh>
#include <gantry/kernels/reduce.cuh>

namespace gantry::detail {

/// Whether an offset is below the one before it. It also clears the counts of the lists, to save a launch.
template <class Offsets>
struct prepare_lists_t {
  segmentation_t<Offsets> segmentation;
  unsigned long long* counts;

  GANTRY_DEVICE unsigned long long operator()(std::int64_t i) const {
    if (i < sort_lists_t::bins && i != sort_lists_t::disordered) counts[i] = 0;
    Offsets offsets = segmentation.offsets;
    return static_cast<unsigned long long>(i < segmentation.segments.read() && descends_at(offsets, i));
  }
};

/// The network needs a power of two of threads.
inline shape_t network_shape(const kernel_t& kernel, int wanted, int run, std::size_t thread_bytes) {
  shape_t shape{.threads = static_cast<int>(std::bit_floor(1U * fit_threads(kernel, wanted, thread_bytes))),
                .run = run};
  shape.shared_bytes = shape.threads * thread_bytes;
  return shape;
}

template <class Key, class Value, class Compare, class Offsets>
class segmented_sort_t {
  using short_t = short_sort_job_t<Key, Value, Compare, Offsets>;
  using middle_t = middle_sort_job_t<Key, Value, Compare>;

 public:
  segmented_sort_t(rows_t<Key, Value> in, const count_t& count, const segmentation_t<Offsets>& segmentation,
                   rows_t<Key, Value> out, const Compare& compare, context_t& context)
      : job_{{in, out, {compare}}, count, segmentation},
        context_(context),
        kernel_(kernel_for<short_t>(context)),
        shape_(network_shape(kernel_, short_t::most_threads, short_t::run_items, short_t::thread_bytes)) {}

  void launch() {
    const auto& tuning = tuned<tuning::segmented_sort_t>;
    if (is_fixed<Offsets> && longest() <= warp_size * short_t::run_items) return launch_short();
    if (items() > std::min(tuning.lone_launch_items, shape_.threads * shape_.tile_items()) ||
        segments() > tuning.lone_launch_segments || items() > segments() * tuning.lone_launch_mean_length)
      return launch_all();
    const spare_rows_t<Key, Value> spare(longest() > shape_.tile_items() ? items() : 0, context_);
    job_.alone = true;
    job_.spare = spare.rows();
    launch_short();
  }

 private:
  std::int64_t items() const { return job_.count.bound(); }
  std::int64_t segments() const { return job_.segmentation.segments.bound(); }
  std::int64_t longest() const { return job_.segmentation.longest(items()); }

  void launch_short() {
    const auto& tuning = tuned<tuning::segmented_sort_t>;
    const std::int64_t blocks = std::int64_t{tuning.short_blocks_per_sm} * kernel_.limits().sms;
    // A batch of fewer items than a block holds would leave its threads idle, and gain nothing.
    const std::int64_t filling = segments() * (shape_.tile_items() / 4) / items();
    job_.batch = static_cast<int>(clamp(std::max(segments() / blocks, filling), 1,
                                        std::int64_t{tuning.segments_per_thread} * shape_.threads));
    // Blocks also copy the items outside all segments.
    const std::int64_t copying = job_.alone ? 0 : std::min(items() / shape_.tile_items(), blocks);
    shape_.cover(kernel_, std::max(ceil_div(segments(), job_.batch), copying) * shape_.tile_items());
    launch_job(kernel_, shape_, job_, context_.stream(), /*follows_own=*/job_.lists.counts != nullptr);
  }

  void launch_all() {
    const kernel_t kernel = kernel_for<middle_t>(context_);
    shape_t shape = network_shape(kernel, tuned<tuning::segmented_sort_t>.middle_threads, middle_t::run_items,
                                  middle_t::sorter_t::thread_bytes);
    const int longest_middle = std::max(shape.tile_items(), warp_size * short_t::run_items);
    const std::int64_t most_longs =
        longest() > longest_middle ? std::min(segments(), items() / longest_middle) : 0;
    const mem_t<unsigned long long> counts(sort_lists_t::bins, context_);
    const mem_t<span_t> spans(sort_lists_t::spans_for(items()), context_);
    const mem_t<row_range_t> longs(most_longs, context_);
    const row_ranges_t ranges{longs.data(), count_at(counts.data() + sort_lists_t::long_bin, most_longs)};
    std::optional<sample_sort_t<Key, Value, Compare>> long_sort;
    if (most_longs > 0) long_sort.emplace(job_.count, &ranges, context_);
    job_.lists = {counts.data(), spans.data(), longs.data(), items(), longest_middle};

    if constexpr (is_fixed<Offsets>) {
      counts.fill(0);
    } else {
      gantry::transform_reduce(prepare_lists_t<Offsets>{job_.segmentation, counts.data()},
                               std::max<std::int64_t>(segments(), sort_lists_t::bins),
                               counts.data() + sort_lists_t::disordered, 0ULL, cuda::std::bit_or<>{},
                               context_);
    }
    launch_short();
    middle_t middle{{job_.sorter.in, job_.sorter.out, {job_.sorter.order.compare}}, job_.lists};
    shape.cover(kernel, 2 * items(), shape.resident_blocks(kernel));
    launch_job(kernel, shape, middle, context_.stream(), /*follows_own=*/true);
    if (long_sort) long_sort->run(job_.sorter.in, job_.sorter.out, job_.sorter.order.compare);
  }

  short_t job_;
  context_t& context_;
  kernel_t kernel_;
  shape_t shape_;
};

/// Sorts each segment stably, and copies the rows outside all of them. Each column of `out` is that of `in`,
/// or apart from it.
template <class Key, class Value, class Compare, class Offsets>
void sort_segments_on_device(rows_t<Key, Value> in, const count_t& count,
                             const segmentation_t<Offsets>& segmentation, rows_t<Key, Value> out,
                             const Compare& compare, context_t& context) {
  if (count.bound() == 0) return;
  if constexpr (std::max(sizeof(Key), sizeof(Value)) <= tuning::widest_networked_item) {
    segmented_sort_t<Key, Value, Compare, Offsets>(in, count, segmentation, out, compare, context).launch();
  } else {
    constexpr bool moves_keys = sizeof(Key) > tuning::widest_networked_item;
    const mem_t<std::uint64_t> numbers(count.bound(), context);
    const mem_t<std::byte> spare(
        count.bound() * std::max(moves_keys && in.keys == out.keys ? sizeof(Key) : 0,
                                 has_values<Value> && in.values == out.values ? sizeof(Value) : 0),
        context);
    gantry::transform(write_number_t{numbers.data()}, count, context);
    if constexpr (moves_keys) {
      const rows_t rows{numbers.data(), no_values};
      sort_segments_on_device(rows, count, segmentation, rows, by_number_t<Key, Compare>{in.keys, compare},
                              context);
      detail::gather(in.keys, numbers.data(), out.keys, count, spare.data(), context);
    } else {
      sort_segments_on_device(rows_t{in.keys, numbers.data()}, count, segmentation,
                              rows_t{out.keys, numbers.data()}, compare, context);
    }
    if constexpr (has_values<Value>)
      detail::gather(in.values, numbers.data(), out.values, count, spare.data(), context);
  }
}

template <class Key, class Value, class Compare, class Offsets>
void sort_segments_on_host(rows_t<Key, Value> in, const count_t& count,
                           const segmentation_t<Offsets>& segmentation, rows_t<Key, Value> out,
                           const Compare& compare, context_t& context) {
  copy_rows(out, in, count.read(), context);
  segments_t(segmentation, count.read())
      .for_each([&](std::int64_t /*segment*/, std::int64_t first, std::int64_t last) {
        if (last - first > 1) sort_on_host(out.after(first), last - first, out.after(first), compare);
      });
}

}  // namespace gantry::detail
