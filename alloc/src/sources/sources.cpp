#include <gantry/alloc/sources.hpp>

#include <new>
#include <stdexcept>
#include <utility>

#include <gantry/context/error.hpp>

#include "private_stream.hpp"
#include "range.hpp"
#include "sources/source.hpp"

namespace gantry {
namespace {

using detail::provider_t;

class virtual_memory_t final : public provider_t {
 public:
  explicit virtual_memory_t(std::shared_ptr<backend_t> device)
      : provider_t(std::move(device)), page_(backend().granularity()) {
    if (page_ == 0)
      throw cuda_error_t(cudaErrorNotSupported, "cuMemCreate", "this device has no virtual memory");
  }

  void* acquire(std::size_t bytes, memory_space_t space, cudaStream_t stream) override {
    if (space != memory_space_device) return provider_t::acquire(bytes, space, stream);
    if (bytes > backend().total_bytes()) return nullptr;
    const std::size_t mapped = detail::round_up(bytes, page_);
    void* const block = backend().reserve(mapped + page_);
    if (block == nullptr) return nullptr;
    try {
      if (backend().map(block, mapped, peers_)) return block;
    } catch (const cuda_error_t&) {
      backend().unreserve(block, mapped + page_);
      throw;
    }
    backend().unreserve(block, mapped + page_);
    return nullptr;
  }

  void release(void* block, std::size_t bytes, memory_space_t space) override {
    if (space != memory_space_device) {
      provider_t::release(block, bytes, space);
      return;
    }
    const std::size_t mapped = detail::round_up(bytes, page_);
    backend().unmap(block, mapped);
    backend().unreserve(block, mapped + page_);
  }

 private:
  std::size_t page_;
  std::vector<int> peers_ = backend().peers();
};

/// `block`, which a callback gave, unless it is misaligned.
void* checked(void* block, std::size_t bytes, memory_space_t space, provider_t& provider) {
  if (detail::address_of(block) % block_alignment == 0) return block;
  provider.release(block, bytes, space);
  throw std::logic_error("gantry: the alloc callback gave a block that is not aligned to 256 bytes");
}

auto both_set(auto callbacks) {
  if (!callbacks.alloc || !callbacks.free) throw std::invalid_argument("gantry: both callbacks must be set");
  return callbacks;
}

class callbacks_t final : public provider_t {
 public:
  callbacks_t(allocator_callbacks_t callbacks, std::shared_ptr<backend_t> device)
      : provider_t(std::move(device)), callbacks_(both_set(std::move(callbacks))) {}

  void* acquire(std::size_t bytes, memory_space_t space, cudaStream_t /*stream*/) override {
    void* block = nullptr;
    backend().run_on_device([&] { block = callbacks_.alloc(bytes, space); });
    return checked(block, bytes, space, *this);
  }

  void release(void* block, std::size_t bytes, memory_space_t space) override {
    backend().run_on_device([&] { callbacks_.free(block, bytes, space); });
  }

 private:
  allocator_callbacks_t callbacks_;
};

class stream_provider_t final : public provider_t {
 public:
  stream_provider_t(stream_callbacks_t callbacks, std::shared_ptr<backend_t> device)
      : provider_t(std::move(device)), stream_(backend()), callbacks_(both_set(std::move(callbacks))) {}

  void* acquire(std::size_t bytes, memory_space_t space, cudaStream_t stream) override {
    if (space != memory_space_device) return provider_t::acquire(bytes, space, stream);
    void* block = nullptr;
    cudaStream_t const queue = stream ? stream : stream_.get();
    backend().run_on_device([&] { block = callbacks_.alloc(bytes, queue); });
    if (stream == nullptr) backend().synchronize(queue);
    return checked(block, bytes, space, *this);
  }

  void release(void* block, std::size_t bytes, memory_space_t space) override {
    if (space == memory_space_device) {
      release_on(block, bytes, space, stream_.get());
    } else {
      provider_t::release(block, bytes, space);
    }
  }

  bool release_on(void* block, std::size_t bytes, memory_space_t space, cudaStream_t stream) override {
    if (space != memory_space_device) return false;
    backend().run_on_device([&] { callbacks_.free(block, bytes, stream); });
    return true;
  }

 private:
  detail::private_stream_t stream_;  // First, since what the callbacks own may use it to the last.
  stream_callbacks_t callbacks_;
};

}  // namespace

std::shared_ptr<allocator_t> make_runtime_allocator(backend_ref_t device) {
  return detail::make_source(std::make_unique<provider_t>(std::move(device)));
}

std::shared_ptr<allocator_t> make_virtual_memory_allocator(backend_ref_t device) {
  return detail::make_source(std::make_unique<virtual_memory_t>(std::move(device)));
}

std::shared_ptr<allocator_t> make_callback_allocator(allocator_callbacks_t callbacks, backend_ref_t device) {
  return detail::make_source(std::make_unique<callbacks_t>(std::move(callbacks), std::move(device)));
}

std::shared_ptr<allocator_t> make_stream_callback_allocator(stream_callbacks_t callbacks,
                                                            backend_ref_t device) {
  return detail::make_source(std::make_unique<stream_provider_t>(std::move(callbacks), std::move(device)));
}

}  // namespace gantry
