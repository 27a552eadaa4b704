#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <optional>

#include <gantry/context/memory_space.hpp>

namespace gantry {

/// An allocator's figures for one memory space. Sizes are in bytes.
struct allocator_stats_t {
  std::size_t live = 0;      ///< Handed out and not yet freed.
  std::size_t reserved = 0;  ///< Held by the allocator, live or not.
  std::size_t peak_live = 0;
  std::size_t peak_reserved = 0;
  std::size_t allocations = 0;     ///< Blocks handed out so far.
  std::size_t upstream_calls = 0;  ///< Times that it got memory from below, or gave some back.

  friend bool operator==(const allocator_stats_t&, const allocator_stats_t&) = default;
};

/// Hands out memory in stream order, to any thread. Only `alloc` and `free` need be written.
/// Stream 0 is the legacy stream.
class allocator_t {
 public:
  allocator_t() = default;
  allocator_t(const allocator_t&) = delete;
  allocator_t& operator=(const allocator_t&) = delete;
  virtual ~allocator_t() = default;

  /// A block aligned to 256 bytes, or null for 0 bytes. Work queued on `stream` from now on may use it, and
  /// the CPU may use a pinned or managed one at once. Throws `out_of_memory_t` when there is none.
  virtual void* alloc(std::size_t bytes, memory_space_t space, cudaStream_t stream) = 0;
  /// Work already queued on `stream` may still use the block. Null is fine.
  virtual void free(void* block, memory_space_t space, cudaStream_t stream) noexcept = 0;

  /// Keeps a live block from reuse until the work queued on `stream` so far is done, wherever it is freed.
  /// False if this allocator cannot: the freeing stream must then wait for that work.
  [[nodiscard]] virtual bool record_use(void* /*block*/, memory_space_t /*space*/, cudaStream_t /*stream*/) {
    return false;
  }

  /// Promises that `stream` lives until the matching `detach`. An allocator may use the handle in between,
  /// which spares a pool an event on each free. The pair is optional, and nests.
  virtual void attach(cudaStream_t /*stream*/) {}
  virtual void detach(cudaStream_t /*stream*/) noexcept {}

  /// Gives back the memory that is neither live nor a graph's. It waits for work on freed blocks.
  virtual void trim() {}
  /// All zeros from an allocator that does not count.
  virtual allocator_stats_t stats(memory_space_t /*space*/) { return {}; }

  /// The one device that it serves, whichever is current. With none, it serves the current device, and a
  /// context makes its own current around each call.
  virtual std::optional<int> device() const { return std::nullopt; }
};

}  // namespace gantry
