#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>

#include <gantry/context/mem.hpp>
#include <gantry/context/standard_context.hpp>

namespace gantry::distributed::detail {

/// Notices an exchange that does not end. The stream counts, in pinned memory, the exchanges that it enters
/// and leaves. So the clock starts only when the stream gets there, and a graph's replays are watched too.
class watchdog_t {
 public:
  struct hooks_t {
    /// The transport's own error, or nothing.
    std::function<std::string()> error;
    /// The message for a failure with this cause.
    std::function<std::string(const std::string&)> describe;
    /// Unblocks the stream. After a failure it is called once, and is the last hook to be called.
    std::function<void()> stop;
  };

  /// The hooks run on the watchdog's thread.
  watchdog_t(int device, std::chrono::milliseconds timeout, hooks_t hooks);

  /// Watches `enqueue`, which may block, and what it queues on the context. It returns an error, or nothing.
  void watch(context_t& context, const std::function<std::string()>& enqueue);

  /// The first failure's message, or nothing. It is set before the stream is unblocked.
  std::string failure() const;

 private:
  struct marks_t {
    unsigned entered;
    unsigned left;
  };

  void patrol(const std::stop_token& ending);
  bool fail(const std::string& cause);

  std::chrono::milliseconds timeout_;
  hooks_t hooks_;
  standard_context_t context_;
  mem_t<marks_t> marks_;
  mutable std::mutex mutex_;
  std::condition_variable_any wake_;
  std::string failure_;
  std::jthread thread_;  // Last, so that it ends first.
};

}  // namespace gantry::distributed::detail
