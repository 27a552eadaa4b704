#include <gantry/context/detail/room.hpp>

#include <atomic>

#include <gantry/context/device.hpp>

namespace gantry::detail {
namespace {

constinit std::atomic<reclaimer_t::function_t> installed = nullptr;

}  // namespace

reclaimer_t::reclaimer_t(function_t function) noexcept : function_(function) { installed = function; }

reclaimer_t::~reclaimer_t() { installed.compare_exchange_strong(function_, nullptr); }

void reclaim() {
  if (const auto function = installed.load()) function(resolve_device(current_device));
}

}  // namespace gantry::detail
