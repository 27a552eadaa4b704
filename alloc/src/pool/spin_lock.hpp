#pragma once

#include <atomic>
#include <thread>

namespace gantry::detail {

/// For a lock that is all but never contended: it costs one atomic operation, where a mutex costs two.
class spin_lock_t {
 public:
  void lock() noexcept {
    while (!try_lock()) continue;
  }

  /// It outlasts a brief holder, and gives up on one that may be waiting for the device.
  bool try_lock() noexcept {
    for (int spins = 0; held_.exchange(true, std::memory_order_acquire);) [[unlikely]] {
      for (; held_.load(std::memory_order_relaxed); ++spins) {
        if (spins > 320) return false;
        if (spins > 256) std::this_thread::yield();
      }
    }
    return true;
  }

  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_ = false;
};

}  // namespace gantry::detail
