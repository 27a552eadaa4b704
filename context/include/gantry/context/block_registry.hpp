#pragma once

#include <cstddef>
#include <mutex>
#include <unordered_map>

#include <gantry/context/memory_space.hpp>

namespace gantry::detail {

/// The live blocks of an allocator that cannot itself tell a bad free from a good one. Thread-safe.
class block_registry_t {
 public:
  void add(void* block, std::size_t bytes, memory_space_t space);
  /// Forgets a live block. Anything else goes to the misuse handler and gives false.
  bool remove(void* block, memory_space_t space);
  std::size_t live_bytes(memory_space_t space) const;

 private:
  struct entry_t {
    std::size_t bytes;
    memory_space_t space;
  };

  mutable std::mutex mutex_;
  std::unordered_map<void*, entry_t> blocks_;
};

}  // namespace gantry::detail
