#pragma once

// Maps from a sample to its bin, or to `no_bin`. Each gives the same answer on the host and on the device.

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <gantry/kernels/detail/checks.cuh>
#include <gantry/kernels/detail/values.cuh>

namespace gantry::detail {

inline constexpr std::uint32_t no_bin = UINT32_MAX;

/// For samples that are bins already.
struct given_bins_t {
  std::uint32_t bins;

  template <class Sample>
  GANTRY_HOST_DEVICE std::uint32_t operator()(Sample sample) const {
    static_assert(std::is_integral_v<Sample>, "gantry: a bin must be an integer");
    return static_cast<std::uint64_t>(sample) < bins ? static_cast<std::uint32_t>(sample) : no_bin;
  }
};

/// Exactly `(sample - lower) * bins / (upper - lower)`, rounded down, with no division and no overflow.
template <class Sample>
class integer_bins_t {
 public:
  integer_bins_t(std::uint32_t bins, __int128_t lower, __int128_t upper)
      : lower_(lower), range_(upper - lower), bins_(bins), whole_(bins / range_) {
    constexpr __int128_t wrap = __int128_t{1} << 64;
    using limits_t = std::numeric_limits<Sample>;
    if (limits_t::min() + wrap < upper || limits_t::max() - wrap >= lower) {
      refuse("no 64-bit type holds both the histogram's samples and its range");
    }
    fraction_ = ceil_div<__uint128_t>(__uint128_t{bins % range_} << 64, range_);
  }

  GANTRY_HOST_DEVICE std::uint32_t operator()(Sample sample) const {
    const std::uint64_t above = static_cast<std::uint64_t>(sample) - lower_;
    if (above >= range_) return no_bin;
    if (range_ <= UINT32_MAX) return estimate(static_cast<std::uint32_t>(above));
    const std::uint32_t bin = estimate(above);
    return __uint128_t{bin} * range_ > __uint128_t{above} * bins_ ? bin - 1 : bin;
  }

 private:
  /// The fraction was rounded up. That is too little to matter in a 32-bit range, and may add 1 in a wider.
  GANTRY_HOST_DEVICE std::uint32_t estimate(std::uint64_t above) const {
    return static_cast<std::uint32_t>(above * whole_ + (__uint128_t{above} * fraction_ >> 64));
  }

  std::uint64_t lower_;
  std::uint64_t range_;
  std::uint32_t bins_;
  std::uint32_t whole_;  // bins / range is `whole_` and `fraction_` / 2^64.
  std::uint64_t fraction_ = 0;
};

template <class Real>
class real_bins_t {
 public:
  real_bins_t(std::uint32_t bins, Real lower, Real upper)
      : lower_(lower), upper_(upper), scale_(bins / (upper - lower)), last_(bins - 1) {
    if (!std::isnormal(scale_)) refuse("the histogram's range is too wide or too narrow for its type");
  }

  template <class Sample>
  GANTRY_HOST_DEVICE std::uint32_t operator()(Sample sample) const {
    const auto x = static_cast<Real>(sample);
    if (!(x >= lower_ && x < upper_)) return no_bin;
    // Rounding can carry a sample just under `upper` one bin too far.
    const auto bin = static_cast<std::uint32_t>((x - lower_) * scale_);
    return bin < last_ ? bin : last_;
  }

 private:
  Real lower_;
  Real upper_;
  Real scale_;
  std::uint32_t last_;
};

/// `bins` of equal width over [lower, upper).
template <class Sample, class Level>
auto even_bins(std::uint32_t bins, Level lower, Level upper) {
  static_assert(number<Sample> && std::is_arithmetic_v<Level>, "gantry: a histogram takes numbers");
  if (!(lower < upper)) refuse("the histogram's lower level is not below its upper");
  if constexpr (std::is_integral_v<Sample> && std::is_integral_v<Level>) {
    return integer_bins_t<Sample>(bins, lower, upper);
  } else {
    using real_t =
        wider_t<std::conditional_t<std::is_integral_v<Sample>, double, float>, wider_t<Sample, Level>>;
    return real_bins_t<real_t>(bins, static_cast<real_t>(lower), static_cast<real_t>(upper));
  }
}

}  // namespace gantry::detail
