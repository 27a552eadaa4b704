#include <gantry/context/misuse.hpp>

#include <cstdio>
#include <mutex>
#include <utility>

#include <gantry/context/detail/immortal.hpp>

namespace gantry {
namespace detail {

struct handler_slot_t {  // NOLINT(misc-use-internal-linkage): see `immortal`.
  std::mutex mutex;
  misuse_handler_t handler;
};

}  // namespace detail

namespace {

void print(std::string_view message) noexcept {
  static_cast<void>(std::fprintf(stderr, "gantry: %.*s\n", static_cast<int>(message.size()), message.data()));
}

}  // namespace

misuse_handler_t set_misuse_handler(misuse_handler_t handler) {
  auto& slot = detail::immortal<detail::handler_slot_t>();
  const std::scoped_lock lock(slot.mutex);
  return std::exchange(slot.handler, std::move(handler));
}

void report_misuse(std::string_view message) noexcept {
  try {
    auto& slot = detail::immortal<detail::handler_slot_t>();
    std::unique_lock lock(slot.mutex);
    const misuse_handler_t handler = slot.handler ? slot.handler : print;
    lock.unlock();
    handler(message);
  } catch (...) {
    print(message);  // The handler threw, and the report must not be lost.
  }
}

}  // namespace gantry
