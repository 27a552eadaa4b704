#include "order/timed_drain.hpp"

#include <algorithm>
#include <chrono>
#include <list>
#include <utility>

#include <gantry/context/detail/immortal.hpp>

namespace gantry::detail {

/// It has external linkage, so that shared libraries that each link Gantry still share one.
struct capture_watch_t {  // NOLINT(misc-use-internal-linkage)
  std::shared_ptr<void> add(std::function<bool()> check) {
    std::unique_lock lock(mutex);
    const auto place = checks.insert(checks.end(), std::move(check));
    lock.unlock();
    return {nullptr, [this, place](void* /*none*/) {
              const std::scoped_lock held(mutex);
              checks.erase(place);
            }};
  }

  /// `mutex` is held.
  bool sees_capture() const {
    return std::ranges::any_of(checks, [](const auto& check) { return check(); });
  }

  std::mutex mutex;
  std::list<std::function<bool()>> checks;
};

std::shared_ptr<void> watch_for_capture(backend_t& backend, cudaStream_t stream) {
  return immortal<capture_watch_t>().add([&backend, stream] { return backend.is_capturing(stream); });
}

std::shared_ptr<void> announce_capture() {
  return immortal<capture_watch_t>().add([] { return true; });
}

bool timed_drain_t::is_stalled() {
  const std::scoped_lock lock(mutex_);
  while (!stalled_.empty() && stalled_.back().device->wait_for(stalled_.back().event.get(), {}))
    stalled_.pop_back();
  return !stalled_.empty();
}

bool timed_drain_t::is_possible() {
  if (is_stalled()) return false;
  auto& watch = immortal<capture_watch_t>();
  const std::scoped_lock lock(watch.mutex);
  return !watch.sees_capture();
}

timed_drain_t::outcome_t timed_drain_t::run() {
  // Longer than most programs queue ahead, and short beside the timeouts of those that communicate.
  constexpr std::chrono::seconds patience(1);
  if (is_stalled()) return outcome_t::unknown;
  std::vector<std::shared_ptr<backend_t>> devices = backend_->other_devices();
  devices.push_back(backend_);
  std::vector<mark_t> marks;
  marks.reserve(devices.size());
  for (const auto& device : devices)
    marks.push_back({device, {device->create_event(), std::bind_front(&backend_t::destroy_event, device)}});
  {
    auto& watch = immortal<capture_watch_t>();
    const std::scoped_lock lock(watch.mutex);
    const auto record = [](const mark_t& mark) { return mark.device->record_device(mark.event.get()); };
    if (watch.sees_capture() || !std::ranges::all_of(marks, record)) return outcome_t::unknown;
  }
  const auto deadline = std::chrono::steady_clock::now() + patience;
  const auto ends_in_time = [&](const mark_t& mark) {
    const auto left = deadline - std::chrono::steady_clock::now();
    return mark.device->wait_for(mark.event.get(), std::chrono::ceil<std::chrono::milliseconds>(left));
  };
  if (std::ranges::all_of(marks, ends_in_time)) return outcome_t::done;
  const std::scoped_lock lock(mutex_);
  stalled_.insert(stalled_.end(), marks.begin(), marks.end());  // Another thread may have given up too.
  return outcome_t::overdue;
}

}  // namespace gantry::detail
