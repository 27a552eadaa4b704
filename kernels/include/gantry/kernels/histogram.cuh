#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <string>

#include <gantry/context/abstract_context.hpp>
#include <gantry/context/copy.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/histogram_kernel.cuh>

namespace gantry {
namespace detail {

inline std::uint32_t checked_bins(std::int64_t bins) {
  if (bins < 1 || bins > INT32_MAX) {
    refuse("a histogram has from 1 to 2^31 - 1 bins, not " + std::to_string(bins));
  }
  return static_cast<std::uint32_t>(bins);
}

template <class Source, class Bins, class Counter>
void count_bins(Source source, count_t count, Counter* out, std::int64_t bins, Bins bin_of,
                context_t& context) {
  static_assert(
      std::integral<Counter> && !std::is_const_v<Counter> && (sizeof(Counter) == 4 || sizeof(Counter) == 8),
      "gantry: a histogram's output must be writable 32- or 64-bit integers");
  if (static_cast<std::uint64_t>(count.bound()) > std::uint64_t{std::numeric_limits<Counter>::max()}) {
    refuse("the histogram's counters cannot hold " + std::to_string(count.bound()) + ": use 64-bit ones");
  }
  const extent_t written = extent("the output", out, bins);
  check_apart(written, {extent("the input", pointer_of(source), count.bound()), extent(count)});
  if (context.is_host() && !Source::on_host) refuse_on_host("histogram");

  set_bytes(out, 0, written.bytes, context);
  if (!context.is_host()) {
    if (count.bound() == 0) return;
    histogram_on_device(histogram_job_t<Source, Bins, Counter>{source, count, bin_of, out}, bins, context);
  } else if constexpr (Source::on_host) {
    for (std::int64_t i = 0, end = count.read(); i < end; ++i) {
      if (const std::uint32_t bin = bin_of(source(i)); bin != no_bin) ++out[bin];
    }
  }
}

}  // namespace detail

/// Counts the samples in each of `bins` equal parts of [lower, upper). Others, and NaNs, are left out.
template <class In, class Counter, class Level>
void histogram(In in, count_t count, Counter* out, std::int64_t bins, Level lower, Level upper,
               context_t& context) {
  const auto source = detail::read_from(in);
  using sample_t = typename decltype(source)::item_t;
  detail::count_bins(source, count, out, bins,
                     detail::even_bins<sample_t>(detail::checked_bins(bins), lower, upper), context);
}

/// `out[b]` is the number of indices for which `f(i)` is `b`. Results outside [0, bins) are left out.
template <class F, class Counter>
void transform_histogram(F f, count_t count, Counter* out, std::int64_t bins, context_t& context) {
  detail::count_bins(detail::call_with_index(f), count, out, bins,
                     detail::given_bins_t{detail::checked_bins(bins)}, context);
}

}  // namespace gantry
