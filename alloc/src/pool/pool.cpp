#include <gantry/alloc/pool.hpp>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <utility>

#include <gantry/context/detail/block_registry.hpp>
#include <gantry/context/misuse.hpp>

#include "pool/arena.hpp"
#include "spaces.hpp"

namespace gantry {

using detail::address_of;
using detail::address_t;
using detail::arena_t;
using detail::canonical;

struct pool_t::state_t final : detail::core_t {
  state_t(pool_options_t settings, std::shared_ptr<backend_t> device)
      : core_t(std::move(device)), options(std::move(settings)), heaps(*backend, order) {
    const auto upstream_device = options.upstream ? options.upstream->device() : std::nullopt;
    if (upstream_device && *upstream_device != backend->device()) {
      throw std::invalid_argument("gantry: a pool and its upstream must be on one device");
    }
    const std::vector<int> reachable = backend->peers();
    for (const int peer : options.peers) {
      if (peer == backend->device() || std::ranges::count(reachable, peer) > 0) continue;
      throw std::invalid_argument("gantry: there is no device " + std::to_string(peer) +
                                  " that can reach the memory of device " +
                                  std::to_string(backend->device()));
    }
    if (options.peers.empty()) options.peers = reachable;
    std::erase(options.peers, backend->device());
    if (const auto* const pool = dynamic_cast<const pool_t*>(options.upstream.get()))
      below = pool->state_.get();
    drain = below != nullptr ? below->drain : std::make_shared<detail::timed_drain_t>(backend);
  }

  arena_t& arena(memory_space_t space) {
    std::unique_ptr<arena_t>& slot = arenas[detail::index_of(space)];
    if (slot) return *slot;
    const bool on_device = space == memory_space_device;
    // compute-sanitizer takes annotations only for memory from cudaMalloc.
    if (on_device && !options.upstream) sanitizer = detail::annotations_t::if_wanted();
    auto* const annotations = on_device ? sanitizer.get() : nullptr;
    const bool is_plain = on_device && annotations == nullptr;
    const std::size_t page =
        is_plain && options.virtual_memory && !options.upstream ? backend->granularity() : 0;
    auto backing =
        page != 0 && page <= options.limit
            ? detail::make_mapped_backing(*backend, options.limit, options.peers)
            : detail::make_slab_backing(*backend, options.limit, space, options.upstream, below, annotations);
    if (on_device) {
      backing->set_limit(device_limit);
      backing->set_observer(observer);
    }
    slot = std::make_unique<arena_t>(*backend, order, is_plain ? &heaps : nullptr, std::move(backing),
                                     annotations);
    if (on_device && allows_undeclared_uses) slot->allow_undeclared_uses(*drain);
    return *slot;
  }

  /// Null for a space that is unknown, or has not been used.
  arena_t* used(memory_space_t space) const {
    return static_cast<std::size_t>(space) < arenas.size() ? arenas[space].get() : nullptr;
  }

  void for_each_arena(auto visit) const {
    for (const auto& arena : arenas) {
      if (arena) visit(*arena);
    }
  }

  [[gnu::always_inline]] void* try_alloc(std::size_t bytes, cudaStream_t stream) {
    if (bytes - 1 >= detail::max_block_bytes) [[unlikely]] {
      return nullptr;
    }
    return detail::pointer_to(heaps.alloc(detail::round_up(bytes, block_alignment), stream));
  }

  /// The warm path, and then the slow one.
  [[gnu::always_inline]] void* serve(std::size_t bytes, memory_space_t space, cudaStream_t stream,
                                     std::uint64_t client) {
    if (space == memory_space_device) [[likely]] {
      if (void* const block = try_alloc(bytes, stream)) return block;
    }
    return bytes == 0 ? nullptr : alloc({bytes, space, stream, client});
  }

  [[gnu::noinline]] void free(void* block, memory_space_t space, cudaStream_t stream) noexcept try {
    if (block == nullptr) return;
    detail::lock_t lock(mutex);
    if (used(space) != nullptr && used(space)->free(address_of(block), stream)) return;
    std::optional<memory_space_t> actual;
    for (const memory_space_t other : detail::all_spaces) {
      if (used(other) != nullptr && used(other)->is_live(address_of(block))) actual = other;
    }
    lock.unlock();
    detail::report_bad_free(block, space, actual);
  } catch (const std::exception& error) {
    report_misuse(error.what());
  }

  /// A heap is made for an attached stream or for another, so it ends where that changes.
  void close_heap(cudaStream_t stream) const {
    if (arena_t* const device = used(memory_space_device)) device->close_heap(stream);
  }

  address_t take(const detail::request_t& request, detail::effort_t effort, detail::lock_t& lock) override {
    return arena(request.space).take(request, effort, lock);
  }
  void give_back(detail::lock_t* lock) override {
    for_each_arena([&](arena_t& arena) { arena.give_back(lock); });
  }
  void abandon(const detail::fence_ptr_t& fence) override {
    watches.clear();
    for_each_arena([&](arena_t& arena) { arena.abandon(fence); });
  }
  bool close() override {
    bool closed = true;
    for_each_arena([&](arena_t& arena) { closed = arena.close() && closed; });
    return closed;
  }
  std::size_t graph_bytes() const override {
    std::size_t bytes = 0;
    for_each_arena([&](const arena_t& arena) { bytes += arena.graph_bytes(); });
    return bytes;
  }
  allocator_stats_t stats(memory_space_t space) override {
    const auto& arena = arenas[detail::index_of(space)];
    return arena ? arena->stats() : allocator_stats_t{};
  }
  std::string whereabouts(memory_space_t space) override { return arena(space).whereabouts(); }

  pool_options_t options;
  state_t* below = nullptr;  // The upstream, if that is a pool.
  // These three wait here for the device's arena, whose making starts the device's context.
  std::size_t device_limit = options.limit;
  chunk_observer_t observer;
  bool allows_undeclared_uses = false;
  std::shared_ptr<detail::timed_drain_t> drain;
  std::unordered_map<cudaStream_t, std::shared_ptr<void>> watches;  // Of the attached streams.
  detail::heaps_t heaps;
  std::unique_ptr<detail::annotations_t> sanitizer;
  std::array<std::unique_ptr<arena_t>, detail::all_spaces.size()> arenas;
};

pool_t::pool_t(pool_options_t options, backend_ref_t device)
    : state_(detail::core_t::enrol(std::make_shared<state_t>(std::move(options), std::move(device)))) {}

pool_t::~pool_t() = default;

void* pool_t::try_alloc(std::size_t bytes, cudaStream_t stream) {
  return state_->try_alloc(bytes, canonical(stream));
}

bool pool_t::try_free(void* block, cudaStream_t stream) noexcept {
  return state_->heaps.free(address_of(block), canonical(stream));
}

void* pool_t::alloc(std::size_t bytes, memory_space_t space, cudaStream_t stream) {
  return state_->serve(bytes, space, canonical(stream), 0);
}

void* pool_t::alloc_for(std::uint64_t client, std::size_t bytes, cudaStream_t stream) {
  return state_->serve(bytes, memory_space_device, canonical(stream), client);
}

void pool_t::free(void* block, memory_space_t space, cudaStream_t stream) noexcept {
  stream = canonical(stream);
  if (space == memory_space_device && state_->heaps.free(address_of(block), stream)) [[likely]] {
    return;
  }
  state_->free(block, space, stream);
}

bool pool_t::record_use(void* block, memory_space_t space, cudaStream_t stream) {
  if (block == nullptr) return true;
  const std::scoped_lock lock(state_->mutex);
  arena_t* const arena = state_->used(space);
  if (arena == nullptr || !arena->record_use(address_of(block), canonical(stream)))
    detail::refuse_use(block, space);
  return true;
}

void pool_t::attach(cudaStream_t stream) {
  stream = canonical(stream);
  const std::scoped_lock lock(state_->mutex);
  if (stream != cudaStreamPerThread && state_->order.attachments(stream) == 0) {
    state_->close_heap(stream);
    state_->watches[stream] = detail::watch_for_capture(*state_->backend, stream);
  }
  state_->order.attach(stream);
}

void pool_t::detach(cudaStream_t stream) noexcept try {
  stream = canonical(stream);
  const std::scoped_lock lock(state_->mutex);
  if (state_->order.attachments(stream) == 1) {
    state_->watches.erase(stream);
    state_->close_heap(stream);
  }
  state_->order.detach(stream);
} catch (const std::exception& error) {
  report_misuse(error.what());
}

void pool_t::trim() { state_->trim(); }

allocator_stats_t pool_t::stats(memory_space_t space) {
  const std::scoped_lock lock(state_->mutex);
  return state_->stats(space);
}

std::optional<int> pool_t::device() const { return state_->backend->device(); }

void pool_t::allow_undeclared_uses() {
  const std::scoped_lock lock(state_->mutex);
  state_->allows_undeclared_uses = true;
  if (arena_t* const arena = state_->used(memory_space_device)) arena->allow_undeclared_uses(*state_->drain);
}

std::shared_ptr<void> pool_t::announce_capture() { return detail::announce_capture(); }

cudaStream_t pool_t::cache(std::uint64_t name) noexcept {
  return static_cast<cudaStream_t>(detail::pointer_to(name | detail::cache_bit));
}

void pool_t::set_shortage_handler(shortage_handler_t handler) {
  state_->set_shortage_handler(std::move(handler));
}

void pool_t::set_device_limit(std::size_t bytes) {
  const std::scoped_lock lock(state_->mutex);
  state_->device_limit = bytes;
  if (arena_t* const arena = state_->used(memory_space_device)) arena->backing().set_limit(bytes);
}

void pool_t::set_chunk_observer(chunk_observer_t observer) {
  const std::scoped_lock lock(state_->mutex);
  state_->observer = std::move(observer);
  if (arena_t* const arena = state_->used(memory_space_device))
    arena->backing().set_observer(state_->observer);
}

}  // namespace gantry
