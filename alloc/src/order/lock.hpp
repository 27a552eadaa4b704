#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <thread>

namespace gantry::detail {

/// A mutex that knows whether the calling thread holds it, and starves none. A plain one goes back to the
/// thread that released it before a waiter can wake, and a thread that maps and trims in a loop holds it
/// nearly always.
class owned_mutex_t {
 public:
  void lock() {
    const moment_t since = waiting_since_.load(std::memory_order_relaxed);
    const bool may_overtake =
        since == moment_t() || moment_t::clock::now() - since < std::chrono::microseconds(200);
    if (!may_overtake || !mutex_.try_lock()) {
      const std::scoped_lock turn(queue_);
      waiting_since_ = moment_t::clock::now();
      mutex_.lock();
      waiting_since_ = moment_t();
    }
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
  using moment_t = std::chrono::steady_clock::time_point;

  std::mutex mutex_;
  std::mutex queue_;  // The one thread that waits for `mutex_` holds it.
  std::atomic<moment_t> waiting_since_;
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
