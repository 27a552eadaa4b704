#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <thread>

namespace gantry::detail {

/// A mutex that knows whether the calling thread holds it.
class owned_mutex_t {
 public:
  void lock() {
    mutex_.lock();
    owner_.store(std::this_thread::get_id(), std::memory_order_relaxed);
  }

  void unlock() noexcept {
    owner_.store({}, std::memory_order_relaxed);
    mutex_.unlock();
  }

  bool is_mine() const noexcept {
    return owner_.load(std::memory_order_relaxed) == std::this_thread::get_id();
  }

 private:
  std::mutex mutex_;
  std::atomic<std::thread::id> owner_;
};

using lock_t = std::unique_lock<owned_mutex_t>;

/// Runs `call` with `lock` released. With no lock, it just runs it.
auto unlocked(lock_t* lock, auto&& call) {
  const std::unique_ptr<lock_t, decltype([](lock_t* held) { held->lock(); })> relock(lock);
  if (lock != nullptr) lock->unlock();
  return call();
}

}  // namespace gantry::detail
