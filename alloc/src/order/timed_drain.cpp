#include "order/timed_drain.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

namespace gantry::detail {

std::shared_ptr<void> timed_drain_t::watch(cudaStream_t stream) {
  std::unique_lock lock(mutex_);
  const auto place = watched_.insert(watched_.end(), stream);
  lock.unlock();
  return {nullptr, [self = shared_from_this(), place](void* /*none*/) {
            const std::scoped_lock held(self->mutex_);
            self->watched_.erase(place);
          }};
}

bool timed_drain_t::is_possible() {
  const std::scoped_lock lock(mutex_);
  return is_possible_under_lock();
}

bool timed_drain_t::is_possible_under_lock() {
  if (stalled_ && !backend_->wait_for(stalled_.get(), {})) return false;
  stalled_.reset();
  return std::ranges::none_of(
      watched_, [&](cudaStream_t stream) { return stream == nullptr || backend_->is_capturing(stream); });
}

bool timed_drain_t::run() {
  // Longer than most programs queue ahead, and short beside the timeouts of those that communicate.
  constexpr std::chrono::seconds patience(1);
  event_t event(backend_->create_event(), std::bind_front(&backend_t::destroy_event, backend_));
  std::unique_lock lock(mutex_);
  if (!is_possible_under_lock() || !backend_->record_device(event.get())) return false;
  lock.unlock();
  if (backend_->wait_for(event.get(), patience)) return true;
  lock.lock();
  stalled_ = std::move(event);
  return false;
}

}  // namespace gantry::detail
