#pragma once

#include <cstddef>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include <gantry/context/memory_space.hpp>

namespace gantry::detail {

/// Tells the misuse handler of a free that was refused. `actual` is the block's space, if it is live.
void report_bad_free(const void* block, memory_space_t freed_as, std::optional<memory_space_t> actual);

/// The live blocks of an allocator that cannot itself tell a bad free from a good one. Thread-safe.
class block_registry_t {
 public:
  struct entry_t {
    void* block;
    std::size_t bytes;
    memory_space_t space;
    std::size_t serial;  ///< How many blocks were added before it.
  };

  entry_t add(void* block, std::size_t bytes, memory_space_t space);
  /// Forgets a live block. Anything else goes to the misuse handler and gives nothing.
  std::optional<entry_t> remove(void* block, memory_space_t space);
  bool contains(void* block, memory_space_t space) const;
  /// The oldest first.
  std::vector<entry_t> entries() const;
  std::size_t live_bytes(memory_space_t space) const;

 private:
  mutable std::mutex mutex_;
  std::unordered_map<void*, entry_t> blocks_;
  std::size_t added_ = 0;
};

// The blocks of all host contexts, and of all standard ones.
struct host_blocks_t : block_registry_t {};
struct standard_blocks_t : block_registry_t {};

}  // namespace gantry::detail
