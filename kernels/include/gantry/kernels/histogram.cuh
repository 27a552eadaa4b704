#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

#include <gantry/context/buffer.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/entry.cuh>
#include <gantry/kernels/detail/histogram/kernel.cuh>

namespace gantry {
namespace detail {

inline std::uint32_t checked_bins(std::int64_t bins) {
  if (bins < 1 || bins > INT32_MAX) {
    refuse("a histogram has from 1 to 2^31 - 1 bins, not " + std::to_string(bins));
  }
  return static_cast<std::uint32_t>(bins);
}

template <class Input, class Bins, class Counter>
void count_bins(std::string_view name, Input input, count_t count, Counter* out, std::int64_t bins,
                Bins bin_of, context_t& context) {
  static_assert(
      std::integral<Counter> && !std::is_const_v<Counter> && (sizeof(Counter) == 4 || sizeof(Counter) == 8),
      "gantry: a histogram's output must be writable 32- or 64-bit integers");
  check_holds_count<Counter*>("the histogram's counters", count.bound());
  const extent_t written = extent("the output", out, bins);
  check_apart(written, {extent(input, count), extent(count)});
  enter({name, count.bound(), bytes_of_pass<Input>(count.bound()) + written.bytes},
        histogram_job_t<Input, Bins, Counter>{input, count, bin_of, out, bins}, context);
}

}  // namespace detail

/// Counts the samples in each of `bins` equal parts of [lower, upper). Others, and NaNs, are left out.
template <class In, class Counter, class Level>
void histogram(In in, count_t count, Counter* out, std::int64_t bins, Level lower, Level upper,
               context_t& context) {
  const detail::call_name_t named("histogram");
  const auto input = detail::read_from(in);
  using sample_t = typename decltype(input)::item_t;
  detail::count_bins("histogram", input, count, out, bins,
                     detail::even_bins<sample_t>(detail::checked_bins(bins), lower, upper), context);
}

/// `out[b]` is the number of indices for which `f(i)` is `b`. Results outside [0, bins) are left out.
template <class F, class Counter>
void transform_histogram(F f, count_t count, Counter* out, std::int64_t bins, context_t& context) {
  const detail::call_name_t named("transform_histogram");
  detail::count_bins("transform_histogram", detail::call_with_index(f), count, out, bins,
                     detail::given_bins_t{detail::checked_bins(bins)}, context);
}

/// There are as many bins as `out` has items.
template <buffer In, buffer Out, class Level>
void histogram(const In& in, Out&& out, Level lower, Level upper, context_t& context) {
  const detail::call_name_t named("histogram");
  gantry::histogram(in.data(), detail::reachable_size(in, context), out.data(),
                    detail::reachable_size(out, context), lower, upper, context);
}

}  // namespace gantry
