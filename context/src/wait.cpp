#include <gantry/context/wait.hpp>

#include <gantry/context/detail/handles.hpp>
#include <gantry/context/device.hpp>
#include <gantry/context/error.hpp>

namespace gantry {

void wait_for(context_t& waiter, context_t& other) {
  if (&waiter == &other || other.is_host()) return;
  if (waiter.is_host()) {
    other.synchronize();
    return;
  }
  const int waiter_device = waiter.device();  // Before the guard: by default it is the current one.
  const device_guard_t on_other(other.device());
  // A new event, because `other.event()` is the user's and this may run on any thread.
  const detail::unique_event_t event = detail::record_event(other.stream());
  const device_guard_t on_waiter(waiter_device);
  check(cudaStreamWaitEvent(waiter.stream(), event.get(), 0), "cudaStreamWaitEvent");
}

}  // namespace gantry
