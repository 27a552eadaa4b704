#include "framework_pools.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <unordered_set>
#include <utility>

#include <gantry/alloc/caching_context.hpp>

namespace gantry::detail {
namespace {

constexpr memory_space_t space = memory_space_device;
constexpr std::size_t smallest_large = std::size_t{1} << 20;

/// That of the blocks which a capture allocates. Nothing is allocated from it.
cudaStream_t no_cache() { return pool_t::cache(0); }

cudaStream_t usable(cudaStream_t stream) {
  if (stream == cudaStreamPerThread) {
    throw std::invalid_argument(
        "gantry: the per-thread default stream cannot be used here, because a block may be freed by a "
        "thread to which that handle means another stream; create a stream instead");
  }
  return stream == cudaStreamLegacy ? nullptr : stream;
}

}  // namespace

struct framework_pools_t::device_t : parts_t {
  explicit device_t(parts_t parts) : parts_t(std::move(parts)) { attach(nullptr); }
  device_t(const device_t&) = delete;
  device_t& operator=(const device_t&) = delete;
  ~device_t() {
    for (cudaStream_t const stream : kept) detach(stream);
    if (relay != nullptr) backend->destroy_stream(relay);
  }

  void attach(cudaStream_t stream) {
    pool->attach(stream);
    small.attach(stream);
  }

  void detach(cudaStream_t stream) {
    small.detach(stream);
    pool->detach(stream);
  }

  void allow_undeclared_uses() {
    pool->allow_undeclared_uses();
    small.allow_undeclared_uses();
    allows_undeclared_uses = true;
  }

  /// What to allocate on, and what to free on outside a capture. A stream's id names its caches, since its
  /// handle may pass to a new stream.
  std::pair<cudaStream_t, cudaStream_t> route(cudaStream_t stream, client_t client) const {
    if (client == client_t::c) return {stream, stream};
    if (stream == nullptr) stream = cudaStreamLegacy;
    if (backend->is_capturing(stream)) return {stream, no_cache()};
    cudaStream_t const cache = pool_t::cache(backend->stream_id(stream) << 2 | static_cast<unsigned>(client));
    return {cache, cache};
  }

  /// A stream that follows the work on the legacy stream so far, which another device's pool cannot name.
  cudaStream_t behind_legacy_stream() {
    const std::scoped_lock lock(mutex);
    if (relay == nullptr) relay = backend->create_stream();
    const auto destroy = [this](cudaEvent_t event) { backend->destroy_event(event); };
    const std::unique_ptr<CUevent_st, decltype(destroy)> event(backend->create_event(), destroy);
    if (!backend->record(event.get(), cudaStreamLegacy) || !backend->enqueue_wait(relay, event.get()))
      backend->drain();
    return relay;
  }

  pool_t small{{.upstream = pool}, backend};
  std::mutex mutex;
  std::unordered_set<cudaStream_t> kept{nullptr};
  cudaStream_t relay = nullptr;
  std::atomic<bool> allows_undeclared_uses = false;
  std::atomic<std::size_t> limit = no_limit;
};

framework_pools_t::framework_pools_t(opener_t open) : open_(std::move(open)) {}

framework_pools_t::~framework_pools_t() {
  for (const auto& device : devices_) delete device.load();
}

framework_pools_t::device_t* framework_pools_t::opened(int device) const {
  return static_cast<std::size_t>(device) < max_devices ? devices_[device].load() : nullptr;
}

framework_pools_t::device_t& framework_pools_t::open(int device) {
  if (device_t* const found = opened(device)) [[likely]] {
    return *found;
  }
  const std::scoped_lock lock(opening_);
  if (device_t* const found = opened(device)) return *found;
  auto made = std::make_unique<device_t>(open_(device));
  std::atomic<device_t*>& slot = devices_.at(device);
  introduce(*made);
  return *(slot = made.release());
}

void framework_pools_t::introduce(device_t& device) {
  if (neighbour_ == nullptr) return;
  device.pool->set_chunk_observer(
      std::bind_front(&neighbour_t::on_chunk, neighbour_.load(), device.backend->device()));
}

void framework_pools_t::set_neighbour(neighbour_t& neighbour) {
  const std::scoped_lock lock(opening_);
  neighbour_ = &neighbour;
  for (device_t* const device : devices_) {
    if (device != nullptr) introduce(*device);
  }
}

void* framework_pools_t::alloc(std::size_t bytes, device_stream_t stream, client_t client,
                               std::shared_ptr<void> note, const warning_t& may_wait) {
  device_t& device = open(stream.device);
  if (bytes == 0) return nullptr;
  stream.handle = usable(stream.handle);
  const std::size_t size = std::max(bytes, framework_block_t::size_for(bytes));  // The rounding may wrap.
  pool_t* source = size < smallest_large ? &device.small : device.pool.get();
  const bool is_first = client != client_t::c && !device.allows_undeclared_uses;
  const auto [target, cache] = device.route(stream.handle, client);
  void* address = is_first ? nullptr : source->try_alloc(size, target);
  if (address == nullptr) {
    if (may_wait) may_wait();
    if (is_first) device.allow_undeclared_uses();
    try {
      address = source->alloc_for(static_cast<unsigned>(client), size, target);
    } catch (const out_of_memory_t&) {
      trim(stream.device);
      if (neighbour_ != nullptr) neighbour_.load()->give_back();
      source = device.pool.get();
      address = source->alloc_for(static_cast<unsigned>(client), size, target);
    }
  }
  const std::scoped_lock lock(mutex_);
  live_.try_emplace(address,
                    framework_block_t{address, bytes, stream, client, source, cache, std::move(note), {}});
  return address;
}

void framework_pools_t::free(void* address, client_t client, const block_test_t& is_alive,
                             const warning_t& may_wait) {
  if (address == nullptr) return;
  const auto block = take(address, client);
  if (!block) throw std::invalid_argument("gantry: double free or foreign pointer");
  release(*block, !is_alive || is_alive(*block), may_wait);
}

std::optional<framework_block_t> framework_pools_t::take(void* address, client_t client) {
  const std::scoped_lock lock(mutex_);
  const auto found = live_.find(address);
  if (found == live_.end() || found->second.client != client) return std::nullopt;
  return std::move(live_.extract(found).mapped());
}

void framework_pools_t::release(const framework_block_t& block, bool is_alive, const warning_t& may_wait) {
  pool_t& source = *block.source;
  cudaStream_t const stream = block.stream.handle;
  // A free goes on after a failure of CUDA, and the pool then holds the block back.
  const bool in_capture = is_alive && stream != block.cache && may_be_capturing(block.stream);
  // An older block stays with its cache. If the capture ended just now, the stream would pass it to C.
  cudaStream_t const target = in_capture && block.cache == no_cache() ? stream : block.cache;
  if (!in_capture && block.recorded.empty() && source.try_free(block.address, target)) return;
  if (may_wait) may_wait();
  const auto declare_uses = [&] {
    if (in_capture && target != stream) source.record_use(block.address, space, stream);
    for (const auto& [device, handle] : block.recorded) {
      const bool needs_relay = handle == nullptr && device != block.stream.device;
      source.record_use(block.address, space, needs_relay ? open(device).behind_legacy_stream() : handle);
    }
  };
  try {
    declare_uses();
  } catch (const cuda_error_t&) {
    declare_uses();  // As in the pool's own free, it takes two failures to lose the block.
  }
  source.free(block.address, space, target);
}

bool framework_pools_t::record_stream(void* address, cudaStream_t stream, std::optional<int> device) {
  const std::scoped_lock lock(mutex_);
  const auto found = live_.find(address);
  if (found == live_.end()) return false;
  framework_block_t& block = found->second;
  const device_stream_t user{device.value_or(block.stream.device), usable(stream)};
  if (user != block.stream && std::ranges::count(block.recorded, user) == 0) block.recorded.push_back(user);
  return true;
}

void framework_pools_t::attach(device_stream_t stream) { open(stream.device).attach(stream.handle); }

void framework_pools_t::detach(device_stream_t stream) { open(stream.device).detach(stream.handle); }

void framework_pools_t::keep(device_stream_t stream) {
  device_t& device = open(stream.device);
  const std::scoped_lock lock(device.mutex);
  if (device.kept.insert(usable(stream.handle)).second) device.attach(stream.handle);
}

bool framework_pools_t::is_kept(device_stream_t stream) {
  device_t& device = open(stream.device);
  const std::scoped_lock lock(device.mutex);
  return device.kept.contains(stream.handle);
}

bool framework_pools_t::may_be_capturing(device_stream_t stream) try {
  return stream.handle != nullptr && open(stream.device).backend->is_capturing(stream.handle);
} catch (const cuda_error_t&) {
  return true;
}

std::shared_ptr<void> framework_pools_t::announce_capture() { return pool_t::announce_capture(); }

std::optional<framework_block_t> framework_pools_t::find(const void* address) {
  const std::scoped_lock lock(mutex_);
  const auto found = live_.find(address);
  return found == live_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<framework_block_t> framework_pools_t::blocks(int device) {
  std::vector<framework_block_t> found;
  std::unique_lock lock(mutex_);
  for (const auto& [address, block] : live_) {
    if (block.stream.device == device) found.push_back(block);
  }
  lock.unlock();
  std::ranges::sort(found, {}, &framework_block_t::address);
  return found;
}

std::vector<int> framework_pools_t::devices() const {
  std::vector<int> used;
  for (const device_t* const device : devices_) {
    if (device != nullptr) used.push_back(device->backend->device());
  }
  return used;
}

allocator_stats_t framework_pools_t::stats(int device) {
  const allocator_stats_t small = open(device).small.stats(space);
  allocator_stats_t stats = open(device).pool->stats(space);
  stats.live -= std::min(stats.live, small.reserved - small.live);
  return stats;
}

std::size_t framework_pools_t::total_bytes(int device) { return open(device).backend->total_bytes(); }

std::size_t framework_pools_t::spare_bytes(int device) {
  const allocator_stats_t now = stats(device);
  return now.reserved - std::min(now.live, now.reserved);
}

void framework_pools_t::set_limit(int device, std::size_t bytes) {
  open(device).pool->set_device_limit(bytes);
  open(device).limit = bytes;
}

std::size_t framework_pools_t::limit(int device) { return open(device).limit; }

void framework_pools_t::trim(int device) {
  device_t* const found = opened(device);
  if (found == nullptr) return;
  if (spare_bytes(device) > 0) found->backend->drain();
  found->small.trim();
  found->pool->trim();
}

void framework_pools_t::trim() {
  if (neighbour_ != nullptr) neighbour_.load()->give_back();
  for (const int device : devices()) trim(device);
}

framework_pools_t& process_pools() {
  static auto* const pools = new framework_pools_t(
      [](int device) { return framework_pools_t::parts_t{shared_pool(device), backend_ref_t(device)}; });
  return *pools;
}

}  // namespace gantry::detail
