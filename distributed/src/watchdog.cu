#include "watchdog.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include <gantry/context/capture.hpp>
#include <gantry/context/launch.hpp>
#include <gantry/context/misuse.hpp>

#include "failure.hpp"

namespace gantry::distributed::detail {
namespace {

__global__ void mark(unsigned* counter) { atomicAdd_system(counter, 1); }

const gantry::detail::listed_kernel_t listed_mark(mark);

}  // namespace

watchdog_t::watchdog_t(int device, std::chrono::milliseconds timeout, hooks_t hooks)
    : timeout_(timeout),
      hooks_(std::move(hooks)),
      context_({.device = device}),
      marks_(1, context_, memory_space_host) {
  *marks_.data() = {};
  thread_ = std::jthread([this](const std::stop_token& ending) { patrol(ending); });
}

void watchdog_t::watch(context_t& context, const std::function<std::string()>& enqueue) {
  const launch_plan_t one{.grid = 1, .block = 1};
  launch(mark, one, context, &marks_.data()->entered);
  if (const std::string error = enqueue(); !error.empty()) fail(error);
  launch(mark, one, context, &marks_.data()->left);
}

std::string watchdog_t::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

bool watchdog_t::fail(const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  if (!failure_.empty()) return false;
  failure_ = hooks_.describe(cause);
  return true;
}

void watchdog_t::patrol(const std::stop_token& ending) {
  using namespace std::chrono_literals;
  using clock_t = std::chrono::steady_clock;
  const device_guard_t guard(context_.device());
  const gantry::detail::relaxed_capture_t relaxed;
  const auto period = std::clamp<std::chrono::milliseconds>(timeout_ / 16, 1ms, 100ms);
  unsigned seen = 0;
  auto progress = clock_t::now();
  while (failure().empty()) {
    {
      std::unique_lock lock(mutex_);
      wake_.wait_for(lock, ending, period, [] { return false; });
    }
    if (ending.stop_requested() && failure().empty()) return;
    const unsigned left = std::atomic_ref(marks_.data()->left).load();
    if (left != std::exchange(seen, left) || left == std::atomic_ref(marks_.data()->entered).load()) {
      progress = clock_t::now();
      continue;
    }
    std::string cause = hooks_.error();
    if (cause.empty() && clock_t::now() - progress >= timeout_) cause = timed_out(timeout_);
    // The call that queued the exchange has returned, and its caller may read the result with no other call.
    if (!cause.empty() && fail(cause)) report_misuse(failure());
  }
  hooks_.stop();
}

}  // namespace gantry::distributed::detail
