#pragma once

#include <memory>

#include <gantry/alloc/allocator.hpp>
#include <gantry/alloc/backend.hpp>

namespace gantry::detail {

/// The part that differs between sources. It is called one at a time, and by default uses the runtime.
class provider_t {
 public:
  explicit provider_t(std::shared_ptr<backend_t> backend) : backend_(std::move(backend)) {}
  provider_t(const provider_t&) = delete;
  provider_t& operator=(const provider_t&) = delete;
  virtual ~provider_t() = default;

  /// Null when memory has run out. `stream` is null where the block must be idle.
  virtual void* acquire(std::size_t bytes, memory_space_t space, cudaStream_t /*stream*/) {
    return backend_->alloc(bytes, space);
  }
  /// Takes back an idle block. If this throws, the block is still held.
  virtual void release(void* block, std::size_t /*bytes*/, memory_space_t space) {
    backend_->free(block, space);
  }
  /// Takes back a block in the order of a stream that is not capturing. False if it cannot.
  virtual bool release_on(void* /*block*/, std::size_t /*bytes*/, memory_space_t /*space*/,
                          cudaStream_t /*stream*/) {
    return false;
  }
  virtual void trim() {}
  /// Corrects the figures on reserved memory, if it caches any.
  virtual void amend(allocator_stats_t& /*stats*/, memory_space_t /*space*/) {}

  backend_t& backend() const noexcept { return *backend_; }
  const std::shared_ptr<backend_t>& shared_backend() const noexcept { return backend_; }

 private:
  std::shared_ptr<backend_t> backend_;
};

/// Adds what every source needs: stream order, captures, checked frees and statistics.
std::shared_ptr<allocator_t> make_source(std::unique_ptr<provider_t> provider);

}  // namespace gantry::detail
