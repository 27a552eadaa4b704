#include "biased_lock.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>

namespace gantry::detail {
namespace {

bool membarrier(int command) noexcept { return syscall(SYS_membarrier, command, 0, 0) == 0; }

// Asked for at start-up, since the kernel takes milliseconds over it once a process has threads.
const bool can_fence_others = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);

void fence_all_threads() noexcept {
  // It fails only for want of kernel memory.
  while (!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void wait_until_clear(const std::atomic<bool>& flag) noexcept {
  for (std::size_t spins = 0; flag.load(std::memory_order_acquire); ++spins) {
    if (spins > 256) std::this_thread::yield();
  }
}

}  // namespace

void biased_lock_t::lock() noexcept {
  while (held_.exchange(true, std::memory_order_acquire)) wait_until_clear(held_);
  const seat_t* const seat = favoured_.load(std::memory_order_relaxed);
  if (seat == nullptr || seat->thread == this_thread()) return;
  favoured_.store(nullptr);
  fence_all_threads();
  wait_until_clear(seat->inside);
  streak_ = 0;
  streak_needed_ = std::min<std::size_t>(streak_needed_ * 4, 16384);
}

std::atomic<bool>* biased_lock_t::enter_unfavoured() noexcept {
  lock();
  streak_ = last_thread_ == this_thread() ? streak_ + 1 : 0;
  last_thread_ = this_thread();
  if (streak_ < streak_needed_ || !can_fence_others) return &held_;
  try {
    const auto seat = std::ranges::find(seats_, this_thread(), &seat_t::thread);
    favoured_.store(seat != seats_.end() ? &*seat : &seats_.emplace_front(this_thread()),
                    std::memory_order_release);
  } catch (const std::bad_alloc&) {
    streak_ = 0;
  }
  return &held_;
}

}  // namespace gantry::detail
