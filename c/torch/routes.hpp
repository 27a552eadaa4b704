#pragma once

#include <cuda_runtime_api.h>

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <utility>

#include "framework_pools.hpp"

namespace gantry::torch {

/// The filters by which a capture or a `MemPool` claims a device's requests. Thread-safe.
class routes_t {
 public:
  using filter_t = std::function<bool(cudaStream_t)>;

  routes_t(int device, detail::framework_pools_t& pools) : device_(device), pools_(pools) {}

  /// Gives the filter to pass to the native allocator. The route lasts for as long as that keeps it, so the
  /// two agree however a capture ends. PyTorch adds a filter before it begins a capture, so each announces
  /// one.
  filter_t add(filter_t filter) {
    route_t route{std::move(filter), detail::framework_pools_t::announce_capture()};
    const std::scoped_lock lock(mutex_);
    const auto place = routes_.insert(routes_.end(), std::move(route));
    is_empty_ = false;
    const auto remove = [this, place](const filter_t* /*filter*/) {
      const std::scoped_lock held(mutex_);
      routes_.erase(place);
      is_empty_ = routes_.empty();
    };
    return [kept = std::shared_ptr<const filter_t>(&place->filter, remove)](cudaStream_t stream) {
      return (*kept)(stream);
    };
  }

  bool is_empty() const { return is_empty_; }

  /// `is_lasting` says that the stream is never destroyed.
  bool claims(cudaStream_t stream, bool is_lasting) {
    if (is_empty_) return false;
    const auto is_capturing = [&](cudaStream_t handle) { return pools_.may_be_capturing({device_, handle}); };
    const std::scoped_lock lock(mutex_);
    for (route_t& route : routes_) {
      if (route.filter(stream)) {
        if (route.captured == nullptr && is_lasting && is_capturing(stream)) route.captured = stream;
        return true;
      }
      // PyTorch 2.11 never drops the filter of a capture that failed, which would lift the bound for good.
      if (route.announcement.use_count() > 0 && route.captured != nullptr && !is_capturing(route.captured))
        route.announcement.reset();
    }
    return false;
  }

 private:
  struct route_t {
    filter_t filter;
    std::shared_ptr<void> announcement;
    cudaStream_t captured = nullptr;  ///< A stream that it claimed while that was capturing.
  };

  int device_;
  detail::framework_pools_t& pools_;
  std::mutex mutex_;
  std::list<route_t> routes_;
  std::atomic<bool> is_empty_ = true;
};

}  // namespace gantry::torch
