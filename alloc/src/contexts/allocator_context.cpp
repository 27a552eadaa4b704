#include <gantry/alloc/allocator_context.hpp>

#include <stdexcept>
#include <string>

#include <gantry/context/capture.hpp>
#include <gantry/context/detail/tile_state.hpp>
#include <gantry/context/error.hpp>

#include "streams.hpp"

namespace gantry {
namespace {

context_options_t on_device_of(const allocator_t* allocator, context_options_t options) {
  if (allocator == nullptr) throw std::invalid_argument("gantry: allocator_context_t got a null allocator");
  const std::optional<int> device = allocator->device();
  if (!device) return options;
  if (options.device != current_device && options.device != *device) {
    throw std::invalid_argument("gantry: the context is for device " + std::to_string(options.device) +
                                ", but its allocator is for device " + std::to_string(*device));
  }
  options.device = *device;
  return options;
}

}  // namespace

template <class Call>
auto allocator_context_t::on_device(Call call) const {
  if (!needs_guard_) return call();
  const device_guard_t guard(device());
  return call();
}

allocator_context_t::allocator_context_t(std::shared_ptr<allocator_t> allocator,
                                         const context_options_t& options)
    : standard_context_t(on_device_of(allocator.get(), options)),
      allocator_(std::move(allocator)),
      needs_guard_(!allocator_->device()) {
  // A derived class may destroy a borrowed stream before this one's destructor runs.
  if (!options.stream || detail::is_legacy(*options.stream)) attachment_ = attach(own_stream());
}

/// Until the result goes.
std::shared_ptr<void> allocator_context_t::attach(cudaStream_t stream) const {
  on_device([&] { allocator_->attach(stream); });
  const auto detach = [allocator = allocator_, device = device()](cudaStream_t attached) {
    const bool detached = detail::attempt([&] {
      const device_guard_t guard(device);
      allocator->detach(attached);
    });
    if (!detached) allocator->detach(attached);  // Even with the device out of reach, it must be let go.
  };
  return {stream, detach};
}

void* allocator_context_t::alloc(std::size_t bytes, memory_space_t space) {
  if (bytes == 0) return nullptr;
  cudaStream_t const queue = stream();
  if (const auto* const passage = detail::detour_t::passage_on(queue)) [[unlikely]] {
    if (passage->attachment != nullptr && !*passage->attachment) *passage->attachment = attach(queue);
  }
  void* const block = on_device([&] { return allocator_->alloc(bytes, space, queue); });
  detail::detour_t::note_alloc(queue, block, bytes);
  return block;
}

void allocator_context_t::free(void* block, memory_space_t space) {
  if (block == nullptr) return;
  cudaStream_t const queue = stream();
  if (needs_guard_ || queue == cudaStreamPerThread || detail::detour_t::passage_on(queue) != nullptr)
      [[unlikely]] {
    free_with_care(block, space, queue);
  } else {
    allocator_->free(block, space, queue);
  }
}

void allocator_context_t::free_with_care(void* block, memory_space_t space, cudaStream_t queue) {
  const auto free = [&] { allocator_->free(block, space, queue); };
  const bool freed = detail::attempt([&] {
    // The handle names this thread's stream, and the block's work is on another's.
    if (is_foreign_thread(queue)) backend_ref_t(device())->drain();
    detail::detour_t::note_free(queue, block);
    on_device(free);
  });
  if (!freed) free();  // The device has failed or the process is ending, so no work will touch the block.
}

void allocator_context_t::record_use(void* block, cudaStream_t other, memory_space_t space) {
  if (block == nullptr || on_device([&] { return allocator_->record_use(block, space, other); })) return;
  const device_guard_t guard(device());
  const detail::unique_event_t used(backend_ref_t(device())->create_event_for(other));
  check(cudaEventRecord(used.get(), other), "cudaEventRecord");
  check(cudaStreamWaitEvent(stream(), used.get()), "cudaStreamWaitEvent");
}

void allocator_context_t::trim() {
  detail::refuse_in_capture(*this, "trim");
  on_device([&] { allocator_->trim(); });
  detail::trim_tile_states(device());
}

allocator_stats_t allocator_context_t::stats(memory_space_t space) const {
  return on_device([&] { return allocator_->stats(space); });
}

}  // namespace gantry
