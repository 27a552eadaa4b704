#pragma once

#include <thrust/device_malloc_allocator.h>
#include <thrust/system/cuda/execution_policy.h>

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>

#include <gantry/context/abstract_context.hpp>
#include <gantry/context/copy.hpp>
#include <gantry/context/device.hpp>
#include <gantry/kernels/with_scratch.hpp>

namespace gantry {
namespace detail {

/// Thrust launches on all that its stream reaches of the current device, whatever the context says.
inline void require_thrust_can_run(context_t& context) {
  if (context.is_host())
    throw std::invalid_argument("gantry: Thrust's CUDA system cannot use a host context");
  if (is_capped(context)) throw std::invalid_argument("gantry: Thrust cannot keep to this context's caps");
  if (context.device() != resolve_device(current_device)) {
    throw std::invalid_argument("gantry: Thrust runs on the current device, but the context is for device " +
                                std::to_string(context.device()) + "; make it current with a device_guard_t");
  }
}

/// Thrust's temporaries, which it uses only on the policy's stream.
struct thrust_scratch_t {
  using value_type = char;

  char* allocate(std::size_t bytes) const {
    return static_cast<char*>(context->alloc(bytes, memory_space_device));
  }
  void deallocate(char* block, std::size_t /*bytes*/) const { context->free(block, memory_space_device); }

  context_t* context;
};

auto on_context(const auto& policy, context_t& context) {
  require_thrust_can_run(context);
  return policy(thrust_scratch_t{&context}).on(context.stream());
}

}  // namespace detail

/// Runs a Thrust algorithm on the context's stream, with temporaries from its `alloc`. Like
/// `thrust::cuda::par`, each call waits for its work.
inline auto thrust_policy(context_t& context) { return detail::on_context(thrust::cuda::par, context); }

/// The same, but like `thrust::cuda::par_nosync`, a call waits only where Thrust must.
inline auto thrust_policy_nosync(context_t& context) {
  return detail::on_context(thrust::cuda::par_nosync, context);
}

/// Gives a `thrust::device_vector` a context's memory. The context must outlive the vector.
template <class T>
class thrust_allocator_t : public thrust::device_malloc_allocator<T> {
  static_assert(alignof(T) <= block_alignment, "gantry: an item may be aligned to at most 256 bytes");

 public:
  using propagate_on_container_move_assignment = std::true_type;
  using propagate_on_container_swap = std::true_type;
  using is_always_equal = std::false_type;
  template <class U>
  struct rebind {  // NOLINT(readability-identifier-naming)
    using other = thrust_allocator_t<U>;
  };

  // NOLINTBEGIN(google-explicit-constructor): a vector takes the context in its allocator's place.
  thrust_allocator_t(context_t& context) : context_(&context) { detail::require_thrust_can_run(context); }
  template <class U>
  __host__ __device__ thrust_allocator_t(const thrust_allocator_t<U>& other) : context_(&other.context()) {}
  // NOLINTEND(google-explicit-constructor)

  /// Waits for the context's stream. The vector fills and copies on the default stream, where the context's
  /// order would protect neither the new block nor the old one.
  thrust::device_ptr<T> allocate(std::size_t count) {
    mem_guard_t block(
        context_->alloc(detail::byte_count(count, sizeof(T), memory_space_device), memory_space_device),
        {context_});
    context_->synchronize();
    return thrust::device_ptr<T>(static_cast<T*>(block.release()));
  }

  void deallocate(thrust::device_ptr<T> block, std::size_t /*count*/) noexcept {
    free_t{context_}(block.get());
  }

  __host__ __device__ context_t& context() const { return *context_; }
  __host__ __device__ bool operator==(const thrust_allocator_t& other) const {
    return context_ == other.context_;
  }
  __host__ __device__ bool operator!=(const thrust_allocator_t& other) const {
    return context_ != other.context_;
  }

 private:
  struct free_t {
    void operator()(void* block) const { context->free(block, memory_space_device); }
    context_t* context;
  };
  using mem_guard_t = std::unique_ptr<void, free_t>;

  context_t* context_;
};

}  // namespace gantry
