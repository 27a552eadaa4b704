#pragma once

#include <c10/core/impl/GPUTrace.h>
#include <c10/cuda/CUDACachingAllocator.h>

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "framework_pools.hpp"
#include "history.hpp"
#include "segments.hpp"
#include "statistics.hpp"

namespace gantry::torch {

/// The graphs that torch.compile is running on this thread, the innermost last.
inline thread_local std::vector<std::string> compile_contexts;

/// All that PyTorch is told of one device's memory: statistics, segments, history and the profiler's events.
/// Thread-safe. A pool and the native allocator call it under their locks, so it calls neither under its own.
class ledger_t {
 public:
  using native_t = c10::cuda::CUDACachingAllocator::CUDAAllocator;
  using change_t = statistics_t::change_t;

  ledger_t(c10::DeviceIndex device, native_t& native, history_t& history)
      : device_(device), native_(native), history_(history) {}

  void on_alloc(void* address, std::size_t bytes, cudaStream_t stream, const context_ptr_t& context) {
    trace(TraceEntry::ALLOC, address, bytes, stream, context);
    count_block(address, bytes, change_t::gain);
    if (const auto* const sanitizer = c10::impl::GPUTrace::get_trace()) [[unlikely]] {
      (*sanitizer)->trace_gpu_memory_allocation(c10::kCUDA, reinterpret_cast<std::uintptr_t>(address));
    }
  }

  /// The pool knows when the block's work is done, and does not tell. So a free counts as complete at once.
  void on_free(const detail::framework_block_t& block) {
    if (const auto* const sanitizer = c10::impl::GPUTrace::get_trace()) [[unlikely]] {
      (*sanitizer)
          ->trace_gpu_memory_deallocation(c10::kCUDA, reinterpret_cast<std::uintptr_t>(block.address));
    }
    if (history_.is_wanted()) {
      context_ptr_t context = history_.gather(RecordContext::ALL);
      if (!context) context = std::static_pointer_cast<c10::GatheredContext>(block.note);
      for (const auto action : {TraceEntry::FREE_REQUESTED, TraceEntry::FREE_COMPLETED})
        trace(action, block.address, block.requested, block.stream.handle, context);
    }
    count_block(block.address, block.requested, change_t::loss);
  }

  void on_chunk(const void* begin, std::size_t bytes, bool held) {
    trace(held ? TraceEntry::SEGMENT_MAP : TraceEntry::SEGMENT_UNMAP, begin, bytes, nullptr, nullptr);
    const std::scoped_lock lock(mutex_);
    statistics_.count_chunk(bytes, held ? change_t::gain : change_t::loss);
    if (held) {
      chunks_[reinterpret_cast<std::uintptr_t>(begin)] = bytes;
    } else {
      chunks_.erase(reinterpret_cast<std::uintptr_t>(begin));
    }
  }

  void on_failure(std::size_t bytes, cudaStream_t stream, std::size_t device_free) {
    // Such an event has the free bytes in place of an address.
    trace(TraceEntry::OOM, reinterpret_cast<void*>(device_free), bytes, stream,
          history_.gather(RecordContext::STATE));
    with_statistics(&statistics_t::count_failure);
    const DeviceStats now = with_statistics(&statistics_t::total);
    c10::reportOutOfMemoryToProfiler(bytes, current(now.allocated_bytes), current(now.reserved_bytes),
                                     {c10::kCUDA, device_});
  }

  void trace(TraceEntry::Action action, const void* address, std::size_t bytes, cudaStream_t stream,
             const context_ptr_t& context) {
    if (!history_.is_wanted()) return;
    history_.add({action, device_, reinterpret_cast<std::uintptr_t>(address), bytes, stream,
                  c10::MempoolId_t(), c10::getApproximateTime(), context,
                  compile_contexts.empty() ? "N/A" : compile_contexts.back(), native_.getUserMetadata()});
  }

  /// Takes in the native allocator's figures.
  void follow_native() {
    const DeviceStats now = native_.getDeviceStats(device_);
    native_.resetPeakStats(device_);
    with_statistics([&](statistics_t& statistics) { statistics.follow(now); });
  }

  template <class Use>
  std::decay_t<std::invoke_result_t<Use, statistics_t&>> with_statistics(Use use) {
    const std::scoped_lock lock(mutex_);
    return std::invoke(use, statistics_);
  }

  /// The lock holds back a chunk's coming and going, so every live block lies in one that it knows.
  std::vector<SegmentInfo> segments(detail::framework_pools_t& pools) {
    const std::scoped_lock lock(mutex_);
    return segments_of(device_, chunks_, pools.blocks(device_));
  }

 private:
  void count_block(void* address, std::size_t bytes, change_t change) {
    const auto [allocated, reserved] = with_statistics([&](statistics_t& statistics) {
      statistics.count_block(bytes, change);
      return std::pair(current(statistics.total().allocated_bytes),
                       current(statistics.total().reserved_bytes));
    });
    const auto size = static_cast<std::int64_t>(detail::framework_block_t::size_for(bytes));
    c10::reportMemoryUsageToProfiler(address, change == change_t::gain ? size : -size, allocated, reserved,
                                     {c10::kCUDA, device_});
  }

  c10::DeviceIndex device_;
  native_t& native_;
  history_t& history_;
  std::mutex mutex_;
  statistics_t statistics_;
  chunks_t chunks_;
};

}  // namespace gantry::torch
