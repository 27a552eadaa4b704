#pragma once

#include <c10/core/CachingDeviceAllocator.h>
#include <torch/headeronly/version.h>

#include <cstddef>
#include <cstdint>

#include "framework_pools.hpp"

namespace gantry::torch {

using c10::CachingAllocator::Stat;
using c10::CachingAllocator::StatArray;
using c10::CachingAllocator::StatType;
using c10::CachingDeviceAllocator::DeviceStats;

inline std::size_t current(const StatArray& stats) {
  return stats[static_cast<std::size_t>(StatType::AGGREGATE)].current;
}

/// One device's figures, over the pool and the native allocator. They are kept as one, since the peak of a
/// sum is not the sum of the peaks.
class statistics_t {
 public:
  enum class change_t { gain, loss };

  const DeviceStats& total() const { return total_; }
  std::size_t native_reserved() const {
    const Stat& seen = seen_.reserved_bytes[static_cast<std::size_t>(StatType::AGGREGATE)];
    return seen.allocated - seen.freed;
  }

  void count_block(std::size_t requested, change_t change) {
    constexpr std::size_t largest_small = 1 << 20;
    const std::size_t size = detail::framework_block_t::size_for(requested);
    const StatType kind = size <= largest_small ? StatType::SMALL_POOL : StatType::LARGE_POOL;
    count(total_.allocation, kind, 1, change);
    count(total_.active, kind, 1, change);
    count(total_.allocated_bytes, kind, size, change);
    count(total_.active_bytes, kind, size, change);
    count(total_.requested_bytes, kind, requested, change);
  }

  void count_chunk(std::size_t bytes, change_t change) {
    count(total_.segment, StatType::LARGE_POOL, 1, change);
    count(total_.reserved_bytes, StatType::LARGE_POOL, bytes, change);
    ++(change == change_t::gain ? total_.num_device_alloc : total_.num_device_free);
  }

  void count_retry() { ++total_.num_alloc_retries; }
  void count_failure() { ++total_.num_ooms; }

  /// Takes in what the native allocator has done since the last call, while the pool stood still. Its peaks
  /// are those of that time. Its running totals are never reset, so they only rise, and a reading that
  /// another thread has overtaken adds nothing.
  void follow(const DeviceStats& native) {
    const auto rise = [](std::int64_t& seen, std::int64_t now) {
      return now > seen ? now - std::exchange(seen, now) : 0;
    };
    const auto follow_stat = [&](Stat& total, Stat& seen, const Stat& now) {
      total.decrease(rise(seen.freed, now.freed));
      total.increase(rise(seen.allocated, now.allocated));
      total.peak = std::max(total.peak, total.current - (seen.allocated - seen.freed) + now.peak);
    };
    const auto follow_array = [&](StatArray& total, StatArray& seen, const StatArray& now) {
      for (std::size_t i = 0; i < now.size(); ++i) follow_stat(total[i], seen[i], now[i]);
    };
    for (const auto array : arrays) follow_array(total_.*array, seen_.*array, native.*array);
    for (const auto single : singles) follow_stat(total_.*single, seen_.*single, native.*single);
    for (const auto counter : counters) total_.*counter += rise(seen_.*counter, native.*counter);
    total_.max_split_size = native.max_split_size;
#if TORCH_VERSION_MINOR >= 16
    for (const auto& [id, now] : native.reserved_bytes_by_private_pools) {
      follow_array(total_.reserved_bytes_by_private_pools[id], seen_.reserved_bytes_by_private_pools[id],
                   now);
    }
#endif
  }

  void reset_peaks() { reset(&Stat::reset_peak); }

  void reset_accumulated() {
    reset(&Stat::reset_accumulated);
    for (const auto counter : counters) total_.*counter = 0;
    total_.num_ooms = 0;
  }

 private:
  static constexpr std::array arrays{&DeviceStats::allocation,      &DeviceStats::segment,
                                     &DeviceStats::active,          &DeviceStats::inactive_split,
                                     &DeviceStats::allocated_bytes, &DeviceStats::reserved_bytes,
                                     &DeviceStats::active_bytes,    &DeviceStats::inactive_split_bytes,
                                     &DeviceStats::requested_bytes};
  static constexpr std::array singles{&DeviceStats::oversize_allocations, &DeviceStats::oversize_segments};
  /// Not `num_ooms`: a request that the native allocator fails may succeed once the pool is trimmed.
  static constexpr std::array counters{
      &DeviceStats::num_alloc_retries,  &DeviceStats::num_sync_all_streams,
      &DeviceStats::num_device_alloc,   &DeviceStats::num_device_free,
#if TORCH_VERSION_MINOR >= 16
      &DeviceStats::num_oom_rejections,
#endif
  };

  static void count(StatArray& stats, StatType kind, std::size_t amount, change_t change) {
    for (const StatType type : {StatType::AGGREGATE, kind}) {
      Stat& stat = stats[static_cast<std::size_t>(type)];
      change == change_t::gain ? stat.increase(amount) : stat.decrease(amount);
    }
  }

  void reset(void (Stat::*how)()) {
    const auto reset_array = [&](StatArray& stats) {
      for (Stat& stat : stats) (stat.*how)();
    };
    for (const auto array : arrays) reset_array(total_.*array);
    for (const auto single : singles) (total_.*single.*how)();
#if TORCH_VERSION_MINOR >= 16
    for (auto& [id, stats] : total_.reserved_bytes_by_private_pools) reset_array(stats);
#endif
  }

  DeviceStats total_;
  DeviceStats seen_;  // The native allocator's, as far as they are in `total_`.
};

}  // namespace gantry::torch
