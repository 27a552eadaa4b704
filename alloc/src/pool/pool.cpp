#include <gantry/alloc/pool.hpp>

#include <array>
#include <stdexcept>
#include <utility>

#include <gantry/context/detail/block_registry.hpp>
#include <gantry/context/misuse.hpp>

#include "order/holders.hpp"
#include "order/retirement.hpp"
#include "pool/arena.hpp"
#include "spaces.hpp"

namespace gantry {

using detail::address_of;
using detail::address_t;
using detail::arena_t;
using detail::canonical;
using detail::shard_t;

struct pool_t::state_t {
  state_t(pool_options_t settings, std::shared_ptr<backend_t> device)
      : backend(std::move(device)), options(std::move(settings)), order(*backend) {
    const auto upstream_device = options.upstream ? options.upstream->device() : std::nullopt;
    if (upstream_device && *upstream_device != backend->device()) {
      throw std::invalid_argument("gantry: a pool and its upstream must be on one device");
    }
    for (const int peer : options.peers) resolve_device(peer);
  }

  arena_t& arena(memory_space_t space) {
    std::unique_ptr<arena_t>& slot = arenas[detail::index_of(space)];
    if (slot) return *slot;
    const bool on_device = space == memory_space_device;
    // compute-sanitizer takes annotations only for memory from cudaMalloc.
    if (on_device && !options.upstream) sanitizer = detail::annotations_t::if_wanted();
    auto* const annotations = on_device ? sanitizer.get() : nullptr;
    const bool may_map = on_device && options.virtual_memory && !options.upstream && annotations == nullptr;
    const std::size_t page = may_map ? backend->granularity() : 0;
    auto backing =
        page != 0 && page <= options.limit
            ? detail::make_mapped_backing(*backend, options.limit, options.peers)
            : detail::make_slab_backing(*backend, options.limit, space, options.upstream, annotations);
    slot = std::make_unique<arena_t>(space, *backend, order, on_device ? shards : no_shards,
                                     std::move(backing), annotations);
    return *slot;
  }

  [[gnu::noinline]] void* alloc(std::size_t bytes, memory_space_t space, cudaStream_t stream) {
    if (bytes == 0) return nullptr;
    detail::holders_t holders;
    const auto wait_for_graphs = [&] {
      std::unique_lock lock(mutex);
      if (holders.empty() || !order.may_wait_for_device(stream)) return false;
      lock.unlock();
      return holders.wait(*backend);
    };
    for (bool first = true, last = false;; first = false) {
      std::unique_lock lock(mutex);
      arena_t& source = arena(space);
      if (const address_t block = source.alloc(bytes, stream, lock)) return detail::pointer_to(block);
      const allocator_stats_t stats = source.stats();
      const memory_shortage_t shortage{bytes, stats.live, stats.reserved, backend->free_bytes()};
      const std::string whereabouts = source.whereabouts();
      const shortage_handler_t handle = handler;
      lock.unlock();
      if (!first) {
        if (!last && handle && handle(space, shortage)) continue;
        if (last || !wait_for_graphs()) throw out_of_memory_t(space, shortage, whereabouts);
        last = true;
      }
      detail::resume_retirements();
    }
  }

  [[gnu::noinline]] void free(void* block, memory_space_t space, cudaStream_t stream) noexcept try {
    if (block == nullptr) return;
    std::unique_lock lock(mutex);
    const bool in_use = static_cast<std::size_t>(space) < arenas.size() && arenas[space];
    if (in_use && arenas[space]->free(address_of(block), stream)) return;
    const auto actual = space_of(block);
    lock.unlock();
    detail::report_bad_free(block, space, actual);
  } catch (const std::exception& error) {
    report_misuse(error.what());
  }

  /// Makes the block loose on the way.
  std::optional<memory_space_t> space_of(void* block) {
    for (const memory_space_t space : detail::all_spaces) {
      if (arenas[space] && arenas[space]->loosen(address_of(block))) return space;
    }
    return std::nullopt;
  }

  // The warm path reads these two, and nothing else here.
  const std::shared_ptr<backend_t> backend;
  detail::shards_t shards;

  const pool_options_t options;
  alignas(64) std::mutex mutex;
  detail::shards_t no_shards;
  std::unique_ptr<detail::annotations_t> sanitizer;
  detail::stream_order_t order;
  std::array<std::unique_ptr<arena_t>, detail::all_spaces.size()> arenas;
  shortage_handler_t handler;
};

pool_t::pool_t(pool_options_t options, backend_ref_t device)
    : state_(std::make_shared<state_t>(std::move(options), std::move(device))) {
  detail::resume_retirements();
}

pool_t::~pool_t() {
  state_->handler = nullptr;
  detail::retire([state = std::move(state_)] {
    const detail::fences_t fences = state->order.abandon();
    bool closed = true;
    for (const auto& arena : state->arenas) {
      if (arena) arena->abandon(fences);
    }
    for (const auto& arena : state->arenas) closed = (!arena || arena->close()) && closed;
    return closed;
  });
}

void* pool_t::alloc(std::size_t bytes, memory_space_t space, cudaStream_t stream) {
  stream = canonical(stream);
  shard_t* const shard = state_->shards.find(stream);
  if (shard != nullptr && space == memory_space_device && bytes - 1 < detail::max_block_bytes &&
      !state_->backend->is_capturing(stream)) [[likely]] {
    const std::scoped_lock held(shard->lock);
    if (shard->stream.load(std::memory_order_relaxed) == stream) [[likely]] {
      const address_t block = shard->heap.alloc(detail::round_up(bytes, block_alignment));
      if (block != 0) return detail::pointer_to(block);
    }
  }
  return state_->alloc(bytes, space, stream);
}

void pool_t::free(void* block, memory_space_t space, cudaStream_t stream) noexcept {
  stream = canonical(stream);
  shard_t* const shard = state_->shards.find(stream);
  if (shard != nullptr && space == memory_space_device && detail::is_surely_eager(*state_->backend, stream))
      [[likely]] {
    const std::scoped_lock held(shard->lock);
    if (shard->stream.load(std::memory_order_relaxed) == stream && shard->heap.free(address_of(block)))
      return;
  }
  state_->free(block, space, stream);
}

bool pool_t::record_use(void* block, memory_space_t space, cudaStream_t stream) {
  if (block == nullptr) return true;
  const std::scoped_lock lock(state_->mutex);
  if (state_->space_of(block) != space) detail::refuse_use(block, space);
  state_->order.note_use(address_of(block), canonical(stream));
  return true;
}

void pool_t::attach(cudaStream_t stream) {
  const std::scoped_lock lock(state_->mutex);
  arena_t& arena = state_->arena(memory_space_device);
  if (state_->order.attach(canonical(stream))) arena.open_shard(canonical(stream));
}

void pool_t::detach(cudaStream_t stream) noexcept try {
  stream = canonical(stream);
  const std::scoped_lock lock(state_->mutex);
  if (state_->order.is_attached_once(stream)) state_->arena(memory_space_device).close_shard(stream);
  state_->order.detach(stream);
} catch (const std::exception& error) {
  report_misuse(error.what());
}

void pool_t::trim() {
  detail::resume_retirements();
  std::unique_lock lock(state_->mutex);
  for (const auto& arena : state_->arenas) {
    if (arena) arena->trim(lock);
  }
}

allocator_stats_t pool_t::stats(memory_space_t space) {
  const std::scoped_lock lock(state_->mutex);
  const auto& arena = state_->arenas[detail::index_of(space)];
  return arena ? arena->stats() : allocator_stats_t{};
}

std::optional<int> pool_t::device() const { return state_->backend->device(); }

void pool_t::set_shortage_handler(shortage_handler_t handler) {
  const std::scoped_lock lock(state_->mutex);
  state_->handler.swap(handler);
}

}  // namespace gantry
