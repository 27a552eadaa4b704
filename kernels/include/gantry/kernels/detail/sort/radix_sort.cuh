#pragma once

// A stable radix sort, least significant digit first, for numbers of one or two bytes. It moves their rows
// once for each byte, where a sample sort would move them three times.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>

#include <gantry/context/mem.hpp>
#include <gantry/kernels/detail/grid/launch.cuh>
#include <gantry/kernels/detail/sort/digit_kernels.cuh>
#include <gantry/kernels/scan.cuh>

namespace gantry::detail {

/// The grid of a pass, with the most digits and then the largest tiles that the context allows.
template <class Scatter>
struct scatter_shape_t : shape_t {
  int digits = 0;
  int tile_rows = 0;

  scatter_shape_t(const kernel_t& kernel, std::int64_t rows, int row_bytes) {
    const tuning::sort_t& knobs = tuned<tuning::sort_t>;
    const bool is_tiny = rows <= knobs.one_tile_rows;
    threads = fit_threads(kernel, Scatter::most_threads);
    digits = std::min(1 << most_digit_bits, static_cast<int>(std::bit_floor(2U * threads)));
    // A small input gets small tiles, to reach more SMs.
    const auto share = ceil_div<std::int64_t>(rows, is_tiny ? 1 : kernel.limits().sms);
    const std::int64_t least_groups =
        is_tiny ? 1 : ceil_div(knobs.least_scattered_bytes, threads * Scatter::group * row_bytes);
    run = static_cast<int>(std::min<std::int64_t>(
        Scatter::most_run,
        std::max(ceil_div<std::int64_t>(share, threads * Scatter::group), least_groups) * Scatter::group));
    while ((shared_bytes = layout().bytes) > kernel.max_shared_bytes()) shrink();
    // Consecutive keys give each digit the same number of rows. Were that a power of two, they would all go
    // to one bank of shared memory. So the last warp leaves a group out, unless that gives an SM a second
    // tile.
    tile_rows = tile_items() - warp_size * Scatter::group;
    if (threads == warp_size) tile_rows = tile_items();
    if (tile_rows < share && share <= tile_items())
      tile_rows = Scatter::always_stable ? static_cast<int>(share) : tile_items();
    cover(kernel, ceil_div<std::int64_t>(rows, tile_rows) * tile_items());
  }

  typename Scatter::layout_t layout() const { return {threads, run, digits}; }

 private:
  void shrink() {
    if (run > Scatter::group) {
      run -= Scatter::group;
    } else if (threads > std::max(digits / 2, warp_size)) {
      threads -= warp_size;
    } else if (digits > 8) {
      digits /= 2;
    } else {
      refuse("a sort needs more shared memory than the context allows");
    }
  }
};

/// Each column of `out` is that of `in`, or apart from it.
template <class Compare, class Key, class Value>
void radix_sort(rows_t<Key, Value> in, const count_t& count, rows_t<Key, Value> out, context_t& context) {
  using scatter_t = scatter_job_t<Key, Value, Compare>;
  using counter_t = count_digits_job_t<Key, Compare>;
  const kernel_t scattering = kernel_for<scatter_t>(context);
  scatter_shape_t<scatter_t> shape(scattering, count.bound(), row_bytes<Key, Value>);
  shape.fit_to(scattering, count);
  const tuning::sort_t& knobs = tuned<tuning::sort_t>;
  const bool leaves_l2 = std::cmp_greater(count.bound() * row_bytes<Key, Value>,
                                          scattering.limits().l2_bytes / knobs.lined_l2_share);
  scatter_t scatter{in,        out,      {count, shape.tile_rows, 0, shape.digits, nullptr}, shape.layout(),
                    shape.run, leaves_l2};
  if (shape.tiles == 1) return launch_job(scattering, shape, scatter, context.stream());

  const int digit_bits = std::countr_zero(static_cast<unsigned>(shape.digits));
  const int passes = ceil_div(8 * static_cast<int>(sizeof(Key)), digit_bits);
  const bool in_place = overwrites(out, in);
  const spare_rows_t<Key, Value> spare(passes > 1 || in_place ? count.bound() : 0, context);
  const std::int64_t most_entries = shape.tiles * shape.digits;
  const mem_t<std::int64_t> table(most_entries + 1, context);
  std::int64_t* const entries = table.data() + most_entries;
  scatter.pass.table = table.data();
  scatter.pass.is_scanned = shape.tiles > knobs.summed_tiles_per_sm * scattering.limits().sms;

  const kernel_t counting = kernel_for<counter_t>(context);
  shape_t counting_shape{.threads = fit_threads(counting, counter_t::most_threads),
                         .run = 1,
                         .shared_bytes = sizeof(std::uint32_t) * shape.digits};
  counting_shape.cover(counting, shape.tiles * counting_shape.threads);
  counting_shape.fit_to(counting, count);

  if (in_place && passes % 2 == 1) {  // The first pass would write what it reads.
    gantry::transform(in.keys, count, spare.rows().keys, pass_on_t{}, context);
    if constexpr (has_values<Value>)
      gantry::transform(in.values, count, spare.rows().values, pass_on_t{}, context);
    scatter.in = spare.rows();
  }
  for (int pass = 0; pass < passes; ++pass) {
    scatter.pass.shift = pass * digit_bits;
    scatter.out = (passes - pass) % 2 == 1 ? out : spare.rows();
    counter_t counter{scatter.in.keys, scatter.pass, entries};
    launch_job(counting, counting_shape, counter, context.stream(), pass > 0);
    if (scatter.pass.is_scanned) {
      gantry::inclusive_scan(table.data(),
                             count.place() != nullptr ? count_at(entries, most_entries) : most_entries,
                             table.data(), cuda::std::plus<>{}, context);
    }
    launch_job(scattering, shape, scatter, context.stream(), true);
    scatter.in = scatter.out;
  }
}

}  // namespace gantry::detail
