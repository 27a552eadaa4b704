#include "order/holders.hpp"

#include <algorithm>
#include <chrono>

namespace gantry::detail {
namespace {

thread_local holders_t* outermost = nullptr;

}  // namespace

holders_t::holders_t() noexcept {
  if (outermost == nullptr) outermost = this;
}

holders_t::~holders_t() {
  if (outermost == this) outermost = nullptr;
}

void holders_t::add(const std::shared_ptr<const std::atomic<bool>>& graph_lives) {
  if (outermost != nullptr) outermost->graphs_.insert(graph_lives);
}

bool holders_t::wait(backend_t& backend) const {
  constexpr std::chrono::microseconds step(500);
  constexpr std::chrono::milliseconds patience(50);
  if (!backend.synchronize_device()) return false;
  const auto lives = [](const auto& graph) { return graph->load(); };
  for (auto left = patience / step; left > 0 && std::ranges::any_of(graphs_, lives); --left)
    backend.sleep(step);
  return true;
}

}  // namespace gantry::detail
