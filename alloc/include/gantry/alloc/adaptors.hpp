#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <utility>

#include <gantry/alloc/allocator.hpp>
#include <gantry/alloc/backend.hpp>

namespace gantry {

/// Passes every call on. Derive from it, and override the calls of interest.
class adaptor_t : public allocator_t {
 public:
  explicit adaptor_t(std::shared_ptr<allocator_t> upstream) : upstream_(std::move(upstream)) {
    if (!upstream_) throw std::invalid_argument("gantry: an adaptor got a null allocator");
  }

  void* alloc(std::size_t bytes, memory_space_t space, cudaStream_t stream) override {
    return upstream_->alloc(bytes, space, stream);
  }
  void free(void* block, memory_space_t space, cudaStream_t stream) noexcept override {
    upstream_->free(block, space, stream);
  }
  bool record_use(void* block, memory_space_t space, cudaStream_t stream) override {
    return upstream_->record_use(block, space, stream);
  }
  void attach(cudaStream_t stream) override { upstream_->attach(stream); }
  void detach(cudaStream_t stream) noexcept override { upstream_->detach(stream); }
  void trim() override { upstream_->trim(); }
  allocator_stats_t stats(memory_space_t space) override { return upstream_->stats(space); }
  std::optional<int> device() const override { return upstream_->device(); }

 private:
  std::shared_ptr<allocator_t> upstream_;
};

/// Its `live`, `peak_live` and `allocations` count just the blocks that pass through it, to the byte.
std::shared_ptr<allocator_t> with_statistics(std::shared_ptr<allocator_t> upstream);

/// The same, and it refuses a block that would take `live` in any one space over `bytes`.
std::shared_ptr<allocator_t> with_limit(std::shared_ptr<allocator_t> upstream, std::size_t bytes);

/// Its blocks start on multiples of `alignment`, a power of two. Each takes up to that much more from
/// upstream.
std::shared_ptr<allocator_t> with_alignment(const std::shared_ptr<allocator_t>& upstream,
                                            std::size_t alignment);

/// Writes each `alloc` and `free` to a CSV file for `gantry replay`. The file is whole after `trim`, and once
/// the adaptor is gone.
std::shared_ptr<allocator_t> with_trace(std::shared_ptr<allocator_t> upstream,
                                        const std::filesystem::path& file);

/// What the debug adaptor fills a freed block with. As a float it is a NaN, and as an integer -1.
inline constexpr std::byte poison_byte{0xff};

/// Puts guard bytes around each block and checks them on `free`, poisons freed blocks, and lists the leaks
/// when it dies. Findings go to the misuse handler. Outside a capture, `alloc` and `free` wait for the
/// stream.
std::shared_ptr<allocator_t> with_debug(std::shared_ptr<allocator_t> upstream);
std::shared_ptr<allocator_t> with_debug(std::shared_ptr<allocator_t> upstream, backend_ref_t device);

}  // namespace gantry
