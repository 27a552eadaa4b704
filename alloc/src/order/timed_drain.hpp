#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>

#include <gantry/alloc/backend.hpp>

namespace gantry::detail {

/// A wait for all work on the device that gives up in the end, since that work may itself be waiting for the
/// caller. It would ruin any capture, so it must be told where one may be. A pool shares it with the pools
/// on top of it. Thread-safe, and it takes no other lock.
class timed_drain_t : public std::enable_shared_from_this<timed_drain_t> {
 public:
  explicit timed_drain_t(std::shared_ptr<backend_t> backend) : backend_(std::move(backend)) {}

  /// While the result lives, `stream` does too, and is checked for a capture. Null counts as capturing.
  std::shared_ptr<void> watch(cudaStream_t stream);

  /// False beside a capture, and until the work that `run` last gave up on is done.
  bool is_possible();
  /// Whether the work that was queued at the call is done.
  bool run();

 private:
  using event_t = std::unique_ptr<CUevent_st, std::function<void(cudaEvent_t)>>;

  bool is_possible_under_lock();

  const std::shared_ptr<backend_t> backend_;
  std::mutex mutex_;
  std::list<cudaStream_t> watched_;
  event_t stalled_;
};

}  // namespace gantry::detail
