#include "order/retirement.hpp"

#include <exception>
#include <list>
#include <mutex>
#include <utility>

#include <gantry/context/detail/immortal.hpp>

namespace gantry::detail {
namespace {

using closers_t = std::list<std::function<bool()>>;

struct unfinished_t {
  std::mutex mutex;
  closers_t closers;
};

thread_local int upstream_depth = 0;

/// No lock is held meanwhile, since closing an allocator may retire its upstream.
void run(closers_t closers) {
  closers.remove_if([](const auto& close) {
    try {
      return close();
    } catch (const std::exception&) {
      return false;  // The device has failed, or the process is ending.
    }
  });
  auto& unfinished = immortal<unfinished_t>();
  const std::scoped_lock lock(unfinished.mutex);
  unfinished.closers.splice(unfinished.closers.end(), closers);
}

}  // namespace

void retire(std::function<bool()> close) noexcept {
  resume_retirements();
  run({std::move(close)});
}

void resume_retirements() noexcept {
  if (upstream_depth > 0) return;
  auto& unfinished = immortal<unfinished_t>();
  std::unique_lock lock(unfinished.mutex);
  closers_t closers = std::exchange(unfinished.closers, {});
  lock.unlock();
  run(std::move(closers));
}

void call_upstream(backend_t& backend, const std::function<void()>& call) {
  const std::unique_ptr<int, decltype([](int* depth) { --*depth; })> nested(&++upstream_depth);
  backend.run_on_device(call);
}

}  // namespace gantry::detail
