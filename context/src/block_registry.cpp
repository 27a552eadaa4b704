#include <gantry/context/detail/block_registry.hpp>

#include <algorithm>
#include <sstream>

#include <gantry/context/misuse.hpp>

namespace gantry::detail {

void report_bad_free(const void* block, memory_space_t freed_as, std::optional<memory_space_t> actual) {
  std::ostringstream message;
  if (actual) {
    message << "wrong memory space: " << block << " is " << memory_space_name(*actual)
            << " memory, but was freed as " << memory_space_name(freed_as);
  } else {
    message << "double free or foreign pointer: " << block << " is not a live block";
  }
  report_misuse(message.str());
}

block_registry_t::entry_t block_registry_t::add(void* block, std::size_t bytes, memory_space_t space) {
  const std::scoped_lock lock(mutex_);
  return blocks_[block] = {.block = block, .bytes = bytes, .space = space, .serial = added_++};
}

std::optional<block_registry_t::entry_t> block_registry_t::remove(void* block, memory_space_t space) {
  std::unique_lock lock(mutex_);
  const auto found = blocks_.find(block);
  const auto actual = found == blocks_.end() ? std::nullopt : std::optional(found->second.space);
  if (actual == space) return blocks_.extract(found).mapped();
  lock.unlock();
  report_bad_free(block, space, actual);
  return std::nullopt;
}

bool block_registry_t::contains(void* block, memory_space_t space) const {
  const std::scoped_lock lock(mutex_);
  const auto found = blocks_.find(block);
  return found != blocks_.end() && found->second.space == space;
}

std::vector<block_registry_t::entry_t> block_registry_t::entries() const {
  const std::scoped_lock lock(mutex_);
  std::vector<entry_t> all;
  all.reserve(blocks_.size());
  for (const auto& [block, entry] : blocks_) all.push_back(entry);
  std::ranges::sort(all, {}, &entry_t::serial);
  return all;
}

std::size_t block_registry_t::live_bytes(memory_space_t space) const {
  const std::scoped_lock lock(mutex_);
  std::size_t bytes = 0;
  for (const auto& [block, entry] : blocks_) bytes += entry.space == space ? entry.bytes : 0;
  return bytes;
}

}  // namespace gantry::detail
