#pragma once

#include <c10/cuda/CUDACachingAllocator.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace gantry::torch {

using c10::CachingDeviceAllocator::AllocatorTraceTracker;
using c10::CachingDeviceAllocator::CreateContextFn;
using c10::CachingDeviceAllocator::RecordContext;
using c10::CachingDeviceAllocator::TraceEntry;
/// A stack trace.
using context_ptr_t = std::shared_ptr<c10::GatheredContext>;

/// The latest events of each device, the pool's and the native allocator's in one order. Thread-safe.
class history_t {
 public:
  struct settings_t {
    bool enabled = false;
    CreateContextFn gather = nullptr;
    std::size_t max_entries = 1;
    RecordContext when = RecordContext::NEVER;
    std::set<TraceEntry::Action> skipped;
  };

  void configure(settings_t settings, bool clear) {
    const std::scoped_lock lock(mutex_);
    settings_ = std::move(settings);
    if (clear || !settings_.enabled) events_.clear();
    gather_ = settings_.enabled ? settings_.gather : nullptr;
    when_ = settings_.when;
    is_wanted_ = settings_.enabled || !trackers_.empty();
  }

  void attach(AllocatorTraceTracker tracker) {
    const std::scoped_lock lock(mutex_);
    trackers_.push_back(std::move(tracker));
    is_wanted_ = true;
  }

  bool is_wanted() const { return is_wanted_; }

  /// The caller's stack, if stacks are kept at that level. It may take the GIL, so hold no lock.
  context_ptr_t gather(RecordContext level) const {
    const CreateContextFn function = gather_;
    return function != nullptr && when_ >= level ? function() : nullptr;
  }

  void add(TraceEntry event) {
    const std::scoped_lock lock(mutex_);
    if (settings_.when < RecordContext::ALLOC) event.context_ = nullptr;
    for (const AllocatorTraceTracker& tracker : trackers_) tracker(event);
    if (!settings_.enabled || settings_.skipped.contains(event.action_)) return;
    std::deque<TraceEntry>& events = events_[event.device_];
    events.push_back(std::move(event));
    while (events.size() > std::max<std::size_t>(settings_.max_entries, 1)) events.pop_front();
  }

  /// By device, with times in microseconds since the epoch.
  std::vector<std::vector<TraceEntry>> traces(std::size_t devices) {
    std::vector<std::vector<TraceEntry>> traces(devices);
    const std::scoped_lock lock(mutex_);
    if (events_.empty()) return traces;
    const auto to_nanoseconds = clock_.makeConverter();
    for (const auto& [device, events] : events_) {
      traces.at(device).assign(events.begin(), events.end());
      for (TraceEntry& event : traces[device]) event.time_.t_ = to_nanoseconds(event.time_.approx_t_) / 1000;
    }
    return traces;
  }

 private:
  std::mutex mutex_;
  settings_t settings_;
  std::vector<AllocatorTraceTracker> trackers_;
  std::map<int, std::deque<TraceEntry>> events_;
  c10::ApproximateClockToUnixTimeConverter clock_;
  // For the warm path, which takes no lock.
  std::atomic<CreateContextFn> gather_ = nullptr;
  std::atomic<RecordContext> when_ = RecordContext::NEVER;
  std::atomic<bool> is_wanted_ = false;
};

}  // namespace gantry::torch
