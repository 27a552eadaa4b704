#include <gantry/context/block_registry.hpp>

#include <sstream>

#include <gantry/context/misuse.hpp>

namespace gantry::detail {

void block_registry_t::add(void* block, std::size_t bytes, memory_space_t space) {
  const std::scoped_lock lock(mutex_);
  blocks_.insert_or_assign(block, entry_t{.bytes = bytes, .space = space});
}

bool block_registry_t::remove(void* block, memory_space_t space) {
  std::unique_lock lock(mutex_);
  const auto found = blocks_.find(block);
  if (found != blocks_.end() && found->second.space == space) {
    blocks_.erase(found);
    return true;
  }
  std::ostringstream message;
  if (found == blocks_.end()) {
    message << "double free or foreign pointer: " << block << " is not a live block";
  } else {
    message << "wrong memory space: " << block << " is " << memory_space_name(found->second.space)
            << " memory, but was freed as " << memory_space_name(space);
  }
  lock.unlock();
  report_misuse(message.str());
  return false;
}

std::size_t block_registry_t::live_bytes(memory_space_t space) const {
  const std::scoped_lock lock(mutex_);
  std::size_t bytes = 0;
  for (const auto& [block, entry] : blocks_) bytes += entry.space == space ? entry.bytes : 0;
  return bytes;
}

}  // namespace gantry::detail
