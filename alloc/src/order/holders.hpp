#pragma once

#include <atomic>
#include <memory>
#include <set>

#include <gantry/alloc/backend.hpp>

namespace gantry::detail {

/// The graphs that hold freed memory which a request could not have: in its own allocator, in those below it
/// and in dead ones. Only a thread's outermost one gathers any, since an allocator that another has called
/// knows neither whether the request is about to fail, nor whether it is in a capture.
class holders_t {
 public:
  holders_t() noexcept;
  holders_t(const holders_t&) = delete;
  holders_t& operator=(const holders_t&) = delete;
  ~holders_t();

  /// Tells this thread's request, if there is one.
  static void add(const std::shared_ptr<const std::atomic<bool>>& graph_lives);
  bool empty() const noexcept { return graphs_.empty(); }

  /// Lets those that were destroyed finish. CUDA tells of a graph's end only some time after its last launch,
  /// on whichever stream, and until then it looks alive. So this waits for the device, and then for a bounded
  /// time. False if a capture forbids that.
  bool wait(backend_t& backend) const;

 private:
  std::set<std::shared_ptr<const std::atomic<bool>>> graphs_;
};

}  // namespace gantry::detail
