#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include <gantry/alloc/backend.hpp>

namespace gantry::detail {

/// While the result lives, `stream` does too, and every timed drain checks it for a capture.
std::shared_ptr<void> watch_for_capture(backend_t& backend, cudaStream_t stream);
/// While the result lives, no timed drain begins.
std::shared_ptr<void> announce_capture();

/// A wait for all work on all devices that gives up in the end, since that work may itself be waiting for the
/// caller. It would ruin any capture, so it must be told where one may be. `backend_t::drain` on another
/// thread would harm none, but the driver holds up every launch until that returns.
///
/// A pool shares it with the pools on top of it. Thread-safe, and it takes no allocator's lock.
class timed_drain_t {
 public:
  explicit timed_drain_t(std::shared_ptr<backend_t> backend) : backend_(std::move(backend)) {}

  /// False beside a capture, and until the work that `run` last gave up on is done.
  bool is_possible();
  /// Of the work that was queued at a call to `run`.
  enum class outcome_t {
    unknown,
    overdue,  // It is done once `is_possible` is true again.
    done,
  };
  outcome_t run();

 private:
  struct mark_t {
    std::shared_ptr<backend_t> device;
    std::shared_ptr<CUevent_st> event;
  };

  bool is_stalled();

  const std::shared_ptr<backend_t> backend_;
  std::mutex mutex_;
  std::vector<mark_t> stalled_;
};

}  // namespace gantry::detail
