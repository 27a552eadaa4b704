#pragma once

#include <atomic>
#include <cstddef>
#include <forward_list>
#include <memory>

namespace gantry::detail {

/// A spin lock that a thread which keeps coming back can enter with plain stores. Atomic operations would be
/// a third of the pool's warm path.
///
/// The favoured thread says that it is inside, and then checks that it is still favoured. Any other thread
/// withdraws the favour, and then checks that nobody is inside. That needs a full fence on both sides; the
/// other thread has the kernel run both, at a cost of microseconds. Each withdrawal makes the favour harder
/// to earn. Where the kernel cannot do that, no thread is ever favoured.
class biased_lock_t {
 public:
  struct leave_t {
    void operator()(std::atomic<bool>* inside) const noexcept {
      inside->store(false, std::memory_order_release);
    }
  };
  using guard_t = std::unique_ptr<std::atomic<bool>, leave_t>;

  /// Locks, and counts towards the favour.
  [[nodiscard]] guard_t enter() noexcept {
    seat_t* const seat = favoured_.load(std::memory_order_acquire);
    if (seat != nullptr && seat->thread == this_thread()) [[likely]] {
      seat->inside.store(true, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      guard_t guard(&seat->inside);
      if (favoured_.load(std::memory_order_acquire) == seat) [[likely]] {
        return guard;
      }
    }
    return guard_t(enter_unfavoured());
  }

  void lock() noexcept;
  void unlock() noexcept { leave_t{}(&held_); }

 private:
  /// Each thread has its own, since one that lost the favour may still write there before it notices.
  struct seat_t {
    explicit seat_t(const void* sitter) : thread(sitter) {}

    alignas(64) const void* const thread;
    std::atomic<bool> inside = false;
  };

  static const void* this_thread() noexcept { return __builtin_thread_pointer(); }
  std::atomic<bool>* enter_unfavoured() noexcept;

  std::atomic<seat_t*> favoured_ = nullptr;
  std::atomic<bool> held_ = false;  // Guards the rest, and each change of `favoured_`.
  const void* last_thread_ = nullptr;
  std::size_t streak_ = 0;
  std::size_t streak_needed_ = 64;
  std::forward_list<seat_t> seats_;
};

}  // namespace gantry::detail
