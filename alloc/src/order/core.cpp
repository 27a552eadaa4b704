#include "order/core.hpp"

#include <algorithm>
#include <chrono>
#include <list>
#include <map>
#include <utility>

#include <gantry/context/detail/immortal.hpp>
#include <gantry/context/detail/room.hpp>

namespace gantry::detail {

/// It has external linkage, so that shared libraries that each link Gantry still share one.
struct cores_t {  // NOLINT(misc-use-internal-linkage)
  /// A call from within a locked core, as its upstream makes, must leave all other cores alone: any of them
  /// may sit on top of the locked one. `mutex` is held.
  bool is_caller_inside() const {
    return std::ranges::any_of(all, [](const auto& entry) { return entry.first->mutex.is_mine(); });
  }

  std::mutex mutex;
  std::map<const core_t*, std::weak_ptr<core_t>> all;
  std::list<std::shared_ptr<core_t>> retired;
};

const reclaimer_t reclaimer(core_t::trim_all);

namespace {

/// Whether it is the device that has run out, and not just a limit. Memory comes in pages and slabs, hence
/// the margin.
bool is_device_full(memory_space_t space, const memory_shortage_t& shortage) {
  constexpr std::size_t margin = std::size_t{64} << 20;
  return space == memory_space_device &&
         shortage.device_free < std::max(shortage.requested, shortage.requested + margin);
}

}  // namespace

core_t::~core_t() {
  auto& cores = immortal<cores_t>();
  const std::scoped_lock lock(cores.mutex);
  cores.all.erase(this);
}

std::shared_ptr<void> core_t::enrol_base(std::shared_ptr<core_t> core) {
  wind_up(core->backend->device());
  auto& cores = immortal<cores_t>();
  const std::scoped_lock lock(cores.mutex);
  cores.all.emplace(core.get(), core);
  const auto retire = [&cores, core = std::move(core)](void* /*none*/) {
    wind_up(core->backend->device());
    core->set_shortage_handler(nullptr);
    {
      const std::scoped_lock held(core->mutex);
      core->abandon(core->order.abandon());
    }
    if (core->try_to_close()) return;
    const std::scoped_lock held(cores.mutex);
    cores.retired.push_back(core);
  };
  return {nullptr, retire};
}

bool core_t::try_to_close() noexcept try {
  const std::scoped_lock lock(mutex);
  give_back(nullptr);
  return close();
} catch (const std::exception&) {
  return false;  // The device has failed, or the process is ending.
}

/// Tries the retired cores again. True if one on `device` still waits for a graph.
bool core_t::wind_up(int device) noexcept {
  auto& cores = immortal<cores_t>();
  std::unique_lock lock(cores.mutex);
  if (cores.retired.empty() || cores.is_caller_inside()) return false;
  auto retired = std::exchange(cores.retired, {});
  lock.unlock();  // The end of one core may retire its upstream.
  retired.remove_if([](const auto& core) { return core->try_to_close(); });
  const bool waits = std::ranges::any_of(retired, [&](const auto& core) {
    const std::scoped_lock held(core->mutex);
    return core->backend->device() == device && core->graph_bytes() > 0;
  });
  lock.lock();
  cores.retired.splice(cores.retired.end(), retired);
  return waits;
}

void core_t::trim_all(int device) noexcept {
  wind_up(device);
  auto& cores = immortal<cores_t>();
  std::unique_lock lock(cores.mutex);
  if (cores.is_caller_inside()) return;
  const auto all = cores.all;
  lock.unlock();
  for (const auto& [address, weak] : all) {
    const std::shared_ptr<core_t> core = weak.lock();
    if (!core || core->backend->device() != device) continue;
    try {
      lock_t held(core->mutex);
      core->give_back(&held);
    } catch (const std::exception&) {
      continue;  // The others may still have something to give.
    }
  }
}

void* core_t::alloc(const request_t& request, effort_t most) {
  lock_t lock(mutex);
  bool trimmed_others = false;
  bool waited_for_graphs = false;
  for (effort_t effort = effort_t::no_wait;;) {
    if (const address_t block = take(request, effort, lock)) return pointer_to(block);
    if (effort != effort_t::all) {
      if (effort == most) return nullptr;
      effort = effort == effort_t::no_wait ? effort_t::wait : effort_t::all;
      if (effort == effort_t::all) unlocked(&lock, [&] { wind_up(backend->device()); });
      continue;
    }
    const allocator_stats_t now = stats(request.space);
    const memory_shortage_t shortage{request.bytes, now.live, now.reserved, backend->free_bytes()};
    auto remedy = [&, copy = handler_]() mutable {
      const shortage_handler_t handler =
          std::move(copy);  // If this is its last copy, it dies with no lock held.
      if (waited_for_graphs) return false;
      if (!std::exchange(trimmed_others, true) && request.bytes <= backend->total_bytes() &&
          is_device_full(request.space, shortage)) {
        trim_all(backend->device());
        return true;
      }
      if (handler && handler(request.space, shortage)) return true;
      waited_for_graphs = true;
      return wait_for_graphs();
    };
    if (!unlocked(&lock, remedy)) throw out_of_memory_t(request.space, shortage, whereabouts(request.space));
    effort = effort_t::no_wait;
  }
}

/// Lets the graphs that were destroyed finish. CUDA tells of a graph's end only some time after its last
/// launch, on whichever stream, and until then it looks alive. So this waits for the device, and then for a
/// bounded time. False if no graph held freed memory.
bool core_t::wait_for_graphs() {
  const auto any_holds = [&] {
    if (wind_up(backend->device())) return true;
    const std::scoped_lock lock(mutex);
    return graph_bytes() > 0;
  };
  if (!any_holds()) return false;
  backend->drain();
  constexpr std::chrono::microseconds step(500);
  constexpr std::chrono::milliseconds patience(50);
  for (auto left = patience / step; left > 0; --left) {
    {
      const std::scoped_lock lock(mutex);
      order.poll_graphs();
    }
    if (!any_holds()) break;
    backend->sleep(step);
  }
  return true;
}

void core_t::trim() {
  wind_up(backend->device());
  lock_t lock(mutex);
  give_back(&lock);
}

void core_t::set_shortage_handler(shortage_handler_t handler) {
  const std::scoped_lock lock(mutex);
  handler_.swap(handler);
}

}  // namespace gantry::detail
