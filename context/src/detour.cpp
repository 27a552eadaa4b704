#include <gantry/context/detail/detour.hpp>

#include <gantry/context/detail/handles.hpp>

namespace gantry::detail {

constinit thread_local const detour_t* detour_t::innermost = nullptr;

cudaStream_t detour_t::follow(cudaStream_t stream) const noexcept {  // NOLINT(misc-no-recursion)
  if (outer_ != nullptr) stream = outer_->follow(stream);
  return stream == from_ ? to_ : stream;
}

void detour_t::order_free(const void* block) const {
  if (block == passage_->block) {
    passage_->freed = true;
    return;
  }
  // The derived context is letting go of a block of its own, which work on its own stream may still use.
  const unique_event_t event = record_event(from_);
  check(cudaStreamWaitEvent(to_, event.get()), "cudaStreamWaitEvent");
}

}  // namespace gantry::detail
