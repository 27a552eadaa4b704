// The simulated device's memory, and the checks on who touches it.

#include <algorithm>
#include <numeric>

#include "simulated_device.hpp"

namespace gantry::sim {

using detail::address_of;
using detail::pointer_to;

constexpr std::size_t region_bytes = detail::mebibyte;

std::unique_lock<std::mutex> device_t::enter(std::string_view call) {
  if (before_call) before_call(call);
  return std::unique_lock(mutex_);
}

void device_t::require(bool holds, const char* fault) {
  if (!holds) faults_.emplace_back(fault);
}

std::vector<std::string> device_t::faults() const {
  const std::scoped_lock lock(mutex_);
  return faults_;
}

std::size_t device_t::resources() const {
  const std::scoped_lock lock(mutex_);
  return memory_.size() + reservations_.size() + handles_.size() + events_.size();
}

void device_t::require_backed(range_t range) {
  auto next = memory_.upper_bound(range.begin);
  address_t reached = 0;
  if (next != memory_.begin()) {
    const auto& [begin, first] = *std::prev(next);
    reached = begin + first.size;
    // Mappings may be spanned, but two allocations that happen to touch may not.
    for (; first.mapped && reached < range.end() && next != memory_.end() && next->first == reached &&
           next->second.mapped;
         ++next) {
      reached += next->second.size;
    }
  }
  require(reached >= range.end(), "a block is not within the device's memory");
}

/// Those that are over are dropped on the way.
std::vector<device_t::access_t>& device_t::accesses_near(address_t region) {
  std::vector<access_t>& accesses = accesses_[region];
  std::erase_if(accesses, [&](const access_t& access) {
    return access.graph != 0 ? !graphs_.contains(access.graph) : access.operation <= done_.of(access.stream);
  });
  if (accesses.capacity() > 4 * accesses.size() + 16) accesses.shrink_to_fit();
  return accesses;
}

void device_t::note(const access_t& access) {
  for (address_t region = access.range.begin / region_bytes; region * region_bytes < access.range.end();
       ++region) {
    std::vector<access_t>& accesses = accesses_[region];
    if (accesses.size() == accesses.capacity()) accesses_near(region);
    accesses.push_back(access);
  }
}

/// `stream` is null for the CPU and the driver.
void device_t::require_clear(range_t range, const stream_t* stream, const char* fault) {
  const graph_id_t capture = stream != nullptr ? stream->capture : 0;
  for (address_t region = range.begin / region_bytes; region * region_bytes < range.end(); ++region) {
    if (!accesses_.contains(region)) continue;
    for (const access_t& access : accesses_near(region)) {
      if (!access.range.overlaps(range)) continue;
      if (access.graph == 0) {
        require(stream != nullptr && capture == 0 && access.operation <= stream->now.of(access.stream),
                fault);
      } else if (access.graph == capture) {
        require(precedes(access.node, stream->frontier), "parallel branches of a graph share a block");
      } else {
        require(false, "memory was taken from a graph");
      }
    }
  }
}

void device_t::touch(const void* block, std::size_t bytes, cudaStream_t stream) {
  const std::scoped_lock lock(mutex_);
  queue({address_of(block), bytes}, stream_of(stream));
}

void device_t::claim(const void* block, std::size_t bytes, std::optional<cudaStream_t> stream) {
  const std::scoped_lock lock(mutex_);
  const range_t range{address_of(block), bytes};
  require_backed(range);
  require_clear(range, stream ? &stream_of(*stream) : nullptr, "a block was handed out under unordered work");
}

bool device_t::add_memory(address_t address, const memory_t& memory) {
  if (memory.size > options_.total_bytes - used_[memory.space]) return false;
  used_[memory.space] += memory.size;
  memory_[address] = memory;
  return true;
}

void device_t::remove_memory(address_t address, const memory_t& memory) {
  const auto found = memory_.find(address);
  const bool known = found != memory_.end() && found->second.mapped == memory.mapped &&
                     found->second.space == memory.space &&
                     (!memory.mapped || found->second.size == memory.size);
  require(known, "what was given back is not what was got");
  if (!known) return;
  require_clear({address, found->second.size}, nullptr, "memory was given back under running work");
  used_[memory.space] -= found->second.size;
  memory_.erase(found);
}

std::size_t device_t::free_bytes() {
  const auto lock = enter("free_bytes");
  return options_.total_bytes - used_[memory_space_device];
}

std::vector<int> device_t::peers() {
  std::vector<int> others(options_.peers);
  std::iota(others.begin(), others.end(), options_.ordinal + 1);
  return others;
}

bool device_t::is_mapped_for(int peer, const void* block, std::size_t bytes) const {
  const std::scoped_lock lock(mutex_);
  const auto first = memory_.upper_bound(address_of(block));
  return first != memory_.begin() &&
         std::all_of(std::prev(first), memory_.lower_bound(address_of(block) + bytes),
                     [&](const auto& entry) { return entry.second.peers.contains(peer); });
}

void* device_t::alloc(std::size_t bytes, memory_space_t space) {
  const auto lock = enter("alloc");
  if (!add_memory(next_address_, {bytes, space, false})) return nullptr;
  return pointer_to(std::exchange(next_address_, next_address_ + detail::round_up(bytes, block_alignment)));
}

void device_t::free(void* block, memory_space_t space) {
  const auto lock = enter("free");
  remove_memory(address_of(block), {0, space, false});
}

void* device_t::reserve(std::size_t bytes) {
  const auto lock = enter("reserve");
  const address_t begin = detail::round_up(next_address_, options_.granularity);
  reservations_[begin] = bytes;
  next_address_ = begin + bytes;
  return pointer_to(begin);
}

void device_t::unreserve(void* address, std::size_t bytes) noexcept {
  const std::scoped_lock lock(mutex_);
  const auto entry = reservations_.extract(address_of(address));
  require(entry && entry.mapped() == bytes, "addresses were given back that were not reserved");
  require(memory_.lower_bound(address_of(address)) == memory_.lower_bound(address_of(address) + bytes),
          "addresses were given back with memory under them");
}

bool device_t::map(void* address, std::size_t bytes, std::span<const int> peers) {
  const auto lock = enter("map");
  const range_t range{address_of(address), bytes};
  const auto within = [&](const auto& reserved) {
    return reserved.first <= range.begin && range.end() <= reserved.first + reserved.second;
  };
  const auto after = memory_.lower_bound(range.end());
  require((range.begin | bytes) % options_.granularity == 0, "a mapping is not whole pages");
  require(std::ranges::any_of(reservations_, within), "a mapping is outside the reserved addresses");
  require(after == memory_.begin() || std::prev(after)->first + std::prev(after)->second.size <= range.begin,
          "two mappings overlap");
  return add_memory(range.begin, {bytes, memory_space_device, true, {peers.begin(), peers.end()}});
}

void device_t::unmap(void* address, std::size_t bytes) {
  const auto lock = enter("unmap");
  remove_memory(address_of(address), {bytes, memory_space_device, true});
}

void device_t::fill(void* address, std::size_t bytes, std::byte value, cudaStream_t stream) {
  const range_t range{address_of(address), bytes};
  synchronize(stream);
  claim(address, bytes, std::nullopt);
  const std::scoped_lock lock(mutex_);
  fills_.remove_if(
      [&](const auto& old) { return range.begin <= old.first.begin && old.first.end() <= range.end(); });
  fills_.emplace_back(range, value);
}

void device_t::read(std::span<std::byte> out, const void* address, cudaStream_t stream) {
  const range_t range{address_of(address), out.size()};
  synchronize(stream);
  const std::scoped_lock lock(mutex_);
  require_backed(range);
  for (const auto& [filled, value] : fills_) {
    const address_t end = std::min(range.end(), filled.end());
    for (address_t at = std::max(range.begin, filled.begin); at < end; ++at) out[at - range.begin] = value;
  }
}

}  // namespace gantry::sim
