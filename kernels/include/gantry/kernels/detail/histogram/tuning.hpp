#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include <gantry/kernels/detail/grid/tuning.hpp>

namespace gantry::detail::tuning {

inline constexpr int histogram_threads = 1024;

struct histogram_t {
  /// Blocks grow before an SM gets two, as each adds all its tallies to the output.
  int fewest_threads = 256;
  int most_tallies = 16'384;  ///< In a block, where it keeps several copies of each.
  int most_slots = 12'288;    ///< For crowded bins, where not every bin has a tally.
  int samples_per_slot = 2;
  int cleared_run = 16;  ///< Bins that a thread clears before another block is called for.
};

/// A launch, and its tallies in shared memory.
struct histogram_shape_t : shape_t {
  int tallies = 0;        ///< 0 where counts go straight to the output.
  int copies = 1;         ///< Of each tally, a power of two. With 32, no two lanes share a bank.
  int slots_of_bins = 0;  ///< Without `tallies`, each holds the tally of some bin.
};

/// Unless they are `required`, tallies pay only where a block has more samples to count than tallies to
/// clear.
inline histogram_shape_t histogram(const kernel_t& kernel, std::int64_t count, int run, std::int64_t tallies,
                                   bool required) {
  const histogram_t& tuning = tuned<histogram_t>;
  const std::int64_t sms = kernel.limits().sms;
  const auto room = static_cast<std::int64_t>(kernel.max_shared_bytes() / sizeof(std::uint32_t));
  const std::int64_t threads =
      clamp(ceil_div(count, sms * run * 32) * 32, tuning.fewest_threads, histogram_threads);
  histogram_shape_t shape{{.threads = fit_threads(kernel, static_cast<int>(threads)), .run = run}};
  const std::int64_t share = std::max<std::int64_t>(count / sms, shape.tile_items());
  if (required && tallies > room) refuse("a histogram of bytes needs 1 KiB of shared memory");
  if (required || tallies <= std::min(room, share)) {
    const std::int64_t words = std::min({room, share, std::int64_t{tuning.most_tallies}});
    shape.tallies = static_cast<int>(tallies);
    shape.copies =
        static_cast<int>(std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(words / tallies, 1, 32)));
    shape.shared_bytes = sizeof(std::uint32_t) * shape.tallies * shape.copies;
  } else {
    if (room < 2) refuse("a histogram needs some shared memory");
    shape.slots_of_bins = static_cast<int>(
        std::min({room / 2, share / tuning.samples_per_slot, std::int64_t{tuning.most_slots}}));
    shape.shared_bytes = 2 * sizeof(std::uint32_t) * shape.slots_of_bins;
  }
  shape.cover(kernel, count, shape.resident_blocks(kernel));
  return shape;
}

/// At most one wave.
inline shape_t clear_bins(const kernel_t& kernel, std::int64_t bins) {
  const histogram_t& tuning = tuned<histogram_t>;
  shape_t shape{.threads = fit_threads(kernel, tuning.fewest_threads), .run = tuning.cleared_run};
  shape.cover(kernel, bins, shape.resident_blocks(kernel));
  return shape;
}

}  // namespace gantry::detail::tuning
