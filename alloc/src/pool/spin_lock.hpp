#pragma once

#include <atomic>
#include <thread>

namespace gantry::detail {

/// For a lock that is all but never contended: it costs one atomic operation, where a mutex costs two.
class spin_lock_t {
 public:
  void lock() noexcept {
    while (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      for (int spins = 0; held_.load(std::memory_order_relaxed); ++spins) {
        if (spins > 256) std::this_thread::yield();
      }
    }
  }

  void unlock() noexcept { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_ = false;
};

}  // namespace gantry::detail
