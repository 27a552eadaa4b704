#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <utility>

namespace gantry::torch {

/// The filters by which a capture or a `MemPool` claims a device's requests. Thread-safe.
class routes_t {
 public:
  using filter_t = std::function<bool(cudaStream_t)>;

  /// Gives the filter to pass to the native allocator. The route lasts for as long as that keeps it, so the
  /// two agree however a capture ends.
  filter_t add(filter_t filter) {
    const std::scoped_lock lock(mutex_);
    const auto place = filters_.insert(filters_.end(), std::move(filter));
    is_empty_ = false;
    const auto remove = [this, place](const filter_t* /*filter*/) {
      const std::scoped_lock held(mutex_);
      filters_.erase(place);
      is_empty_ = filters_.empty();
    };
    return [route = std::shared_ptr<const filter_t>(&*place, remove)](cudaStream_t stream) {
      return (*route)(stream);
    };
  }

  bool is_empty() const { return is_empty_; }

  bool claims(cudaStream_t stream) {
    if (is_empty_) return false;
    const std::scoped_lock lock(mutex_);
    return std::ranges::any_of(filters_, [&](const filter_t& filter) { return filter(stream); });
  }

 private:
  std::mutex mutex_;
  std::list<filter_t> filters_;
  std::atomic<bool> is_empty_ = true;
};

}  // namespace gantry::torch
