#pragma once

// Maps from a sample to its bin, or to `no_bin`. Each gives the same answer on the host and on the device.

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include <gantry/kernels/detail/core/checks.cuh>
#include <gantry/kernels/detail/core/values.cuh>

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

/// The same for floating point. The bin is estimated in `Real`, and settled exactly near an edge, so a sample
/// on an edge goes above it and one just below does not.
template <class Real>
class real_bins_t {
 public:
  real_bins_t(std::uint32_t bins, double lower, double upper)
      : lower_(lower),
        upper_(upper),
        bins_(bins),
        scale_(bins / (upper - lower)),
        near_lower_(static_cast<Real>(lower)),
        near_scale_(static_cast<Real>(scale_)),
        error_(
            static_cast<Real>(4 * std::numeric_limits<Real>::epsilon() * (bins + std::abs(lower) * scale_))),
        end_(static_cast<Real>(bins) + error_) {
    if (!std::isnormal(near_scale_) || !std::isfinite(static_cast<Real>(upper - lower)) ||
        !std::isfinite((std::abs(lower) + std::abs(upper)) * bins)) {
      refuse("the histogram's range is too wide or too narrow for its type");
    }
  }

  template <class Sample>
  GANTRY_HOST_DEVICE std::uint32_t operator()(Sample sample) const {
    const auto x = detail::convert<Real>(sample);
    const Real place = (x - near_lower_) * near_scale_;
    if (!(place >= -error_ && place <= end_)) return no_bin;
    const Real bin = std::floor(place + error_);
    return place - error_ >= bin ? static_cast<std::uint32_t>(bin) : settle(x);
  }

 private:
  /// The sign of `x * bins - lower * (bins - edge) - upper * edge`, with each rounding error carried along.
  /// An `fma` with 0 is a product that the compiler does not fuse into the next sum.
  GANTRY_HOST_DEVICE std::uint32_t settle(double x) const {
    const bool inside = x >= lower_ && x < upper_;  // A NaN is not.
    if (!inside) return no_bin;
    const double edge = std::rint((x - lower_) * scale_);
    const double low = std::fma(lower_, bins_ - edge, 0.0);
    const double high = std::fma(upper_, edge, 0.0);
    const double sum = low + high;
    const double high_part = sum - low;
    const double errors = std::fma(lower_, bins_ - edge, -low) + std::fma(upper_, edge, -high) +
                          ((low - (sum - high_part)) + (high - high_part));
    return static_cast<std::uint32_t>(std::fma(x, bins_, -sum) >= errors ? edge : edge - 1);
  }

  double lower_;
  double upper_;
  double bins_;
  double scale_;
  Real near_lower_;
  Real near_scale_;
  Real error_;  // More than the estimate can be off by, in bins.
  Real end_;
};

/// `bins` of equal width over [lower, upper).
template <class Sample, class Level>
auto even_bins(std::uint32_t bins, Level lower, Level upper) {
  static_assert(number<Sample> && std::is_arithmetic_v<Level>, "gantry: a histogram takes numbers");
  static_assert(!is_long_double<Level>, "gantry: a GPU has no long double: use double");
  if (!(lower < upper)) refuse("the histogram's lower level is not below its upper");
  if constexpr (std::is_integral_v<Sample> && std::is_integral_v<Level>) {
    return integer_bins_t<Sample>(bins, lower, upper);
  } else {
    constexpr bool fits_float =
        floating_number<Sample> && holds<float, Sample> && !std::is_same_v<Level, double>;
    return real_bins_t<std::conditional_t<fits_float, float, double>>(bins, lower, upper);
  }
}

}  // namespace gantry::detail
