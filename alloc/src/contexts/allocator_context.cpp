#include <gantry/alloc/allocator_context.hpp>

#include <stdexcept>
#include <string>
#include <typeinfo>

#include <gantry/alloc/caching_context.hpp>
#include <gantry/context/capture.hpp>
#include <gantry/context/error.hpp>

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
  on_device([&] { allocator_->attach(standard_context_t::stream()); });
}

allocator_context_t::~allocator_context_t() {
  cudaStream_t const own = standard_context_t::stream();
  for (const auto& [block, space] : std::exchange(unfreed_, {})) free_with_care(block, space, own);
  try {
    on_device([&] { allocator_->detach(own); });
  } catch (const cuda_error_t&) {
    allocator_->detach(own);  // The device is out of reach, but the stream must still be let go.
  }
}

void* allocator_context_t::alloc(std::size_t bytes, memory_space_t space) {
  if (bytes == 0) return nullptr;
  return on_device([&] { return allocator_->alloc(bytes, space, stream()); });
}

void allocator_context_t::free(void* block, memory_space_t space) {
  if (block == nullptr) return;
  cudaStream_t const queue = stream();
  if (needs_guard_ || queue == cudaStreamPerThread) [[unlikely]] {
    free_with_care(block, space, queue);
  } else {
    allocator_->free(block, space, queue);
  }
}

void allocator_context_t::free_with_care(void* block, memory_space_t space, cudaStream_t queue) {
  try {
    const device_guard_t guard(device());
    if (is_foreign_thread(queue)) {
      // The handle names this thread's stream, and the block's work is on another's.
      const detail::relaxed_capture_t relaxed;
      check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
    }
    allocator_->free(block, space, queue);
  } catch (const cuda_error_t&) {
    const std::scoped_lock lock(unfreed_mutex_);
    unfreed_.emplace_back(block, space);
  }
}

void allocator_context_t::record_use(void* block, cudaStream_t other, memory_space_t space) {
  if (block == nullptr || on_device([&] { return allocator_->record_use(block, space, other); })) return;
  const device_guard_t guard(device());
  const auto used = detail::make_event(cudaEventDisableTiming);
  check(cudaEventRecord(used.get(), other), "cudaEventRecord");
  check(cudaStreamWaitEvent(stream(), used.get()), "cudaStreamWaitEvent");
}

std::unique_ptr<context_t> allocator_context_t::make_sibling(cudaStream_t stream) {
  if (typeid(*this) != typeid(allocator_context_t) && typeid(*this) != typeid(caching_context_t))
    return nullptr;
  return std::make_unique<allocator_context_t>(allocator_,
                                               context_options_t{.device = device(), .stream = stream});
}

void allocator_context_t::trim() {
  detail::refuse_in_capture(stream(), "trim");
  on_device([&] { allocator_->trim(); });
}

allocator_stats_t allocator_context_t::stats(memory_space_t space) const {
  return on_device([&] { return allocator_->stats(space); });
}

}  // namespace gantry
