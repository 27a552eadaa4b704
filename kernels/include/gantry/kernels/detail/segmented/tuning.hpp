#pragma once

#include <cstdint>

#include <gantry/kernels/detail/grid/tuning.hpp>

namespace gantry::detail::tuning {

struct segmented_t {
  /// In each lane's run. Registers limit the warps of a reduce, which leaves room for longer runs, unless
  /// they are staged through registers too.
  int pointer_packs = 7;
  int function_packs = 5;
  /// Items and ends differ in cost, so short stretches in several waves are the most even.
  int load_balance_packs = 7;
  int load_balance_tiles_for_another_wave = 4;
  int load_balance_waves = 4;
};

/// One wave, since each block both searches for its stretch and looks back. A small input gets shorter runs,
/// and so more warps.
inline shape_t segmented_reduce(const kernel_t& kernel, std::int64_t work, const staging_t& staging,
                                bool from_pointer) {
  const segmented_t& tuning = tuned<segmented_t>;
  shape_t shape = streamed(kernel, 8 * work / kernel.limits().sms, staging,
                           from_pointer ? tuning.pointer_packs : tuning.function_packs);
  shape.cover(kernel, work, shape.resident_blocks(kernel));
  return shape;
}

inline shape_t load_balance(const kernel_t& kernel, std::int64_t work) {
  const segmented_t& tuning = tuned<segmented_t>;
  shape_t shape = streamed(kernel, work, staging<int>(), tuning.load_balance_packs);
  shape.cover_in_waves(kernel, work, tuning.load_balance_tiles_for_another_wave, tuning.load_balance_waves);
  return shape;
}

}  // namespace gantry::detail::tuning
