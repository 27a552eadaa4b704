#include <gantry/context/workspace.hpp>

#include <algorithm>
#include <utility>

#include <gantry/context/capture.hpp>
#include <gantry/context/detail/driver.hpp>

#include "state_store.hpp"

namespace gantry {
namespace {

void give_back(std::unique_ptr<detail::standing_state_t> state) noexcept {
  detail::state_store_t* const store = state->store;
  store->put(std::move(state));
}

}  // namespace

workspace_t::workspace_t() = default;

workspace_t::workspace_t(int device, cudaStream_t stream) { prepare(device, stream); }

workspace_t::~workspace_t() {
  for (auto& state : states_) give_back(std::move(state));
}

void workspace_t::prepare(int device, cudaStream_t stream) {
  const device_guard_t guard(device);
  if (detail::is_legacy(stream) ? !detail::legacy_is_barred() : !is_capturing(stream)) state_for(stream);
}

detail::standing_state_t& workspace_t::state_for(cudaStream_t stream) {
  constexpr std::size_t most_streams = 32;
  // A handle will not do: a dead stream's is given out again, and cudaStreamPerThread names many streams.
  unsigned long long id = 0;
  detail::check_driver(GANTRY_DRIVER(cuStreamGetId)(stream, &id), "cuStreamGetId");
  auto found = std::ranges::find(states_, id, &detail::standing_state_t::stream_id);
  if (found == states_.end()) {
    states_.reserve(states_.size() + 1);
    auto state = detail::state_store_t::current().take();
    state->stream_id = id;
    if (states_.size() == most_streams) {
      give_back(std::move(states_.back()));
      states_.pop_back();
    }
    found = states_.insert(states_.end(), std::move(state));
  }
  std::rotate(states_.begin(), found, found + 1);
  return *states_.front();
}

}  // namespace gantry
