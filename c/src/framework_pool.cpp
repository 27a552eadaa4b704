#include "framework_pool.hpp"

#include <algorithm>
#include <ranges>
#include <stdexcept>

#include <gantry/context/error.hpp>

namespace gantry::detail {
namespace {

constexpr memory_space_t space = memory_space_device;

cudaStream_t usable(cudaStream_t stream) {
  if (stream == cudaStreamPerThread) {
    throw std::invalid_argument(
        "gantry: the per-thread default stream cannot be used here, because a block may be freed by a "
        "thread to which that handle means another stream; create a stream instead");
  }
  return stream == nullptr ? cudaStreamLegacy : stream;
}

}  // namespace

framework_pool_t::framework_pool_t(std::shared_ptr<allocator_t> allocator, backend_ref_t device)
    : allocator_(std::move(allocator)), device_(std::move(device)) {
  allocator_->attach(cudaStreamLegacy);  // Any other stream may be one that its owner destroys unannounced.
}

framework_pool_t::~framework_pool_t() { allocator_->detach(cudaStreamLegacy); }

void* framework_pool_t::alloc(std::size_t bytes, cudaStream_t stream) {
  if (bytes == 0) return nullptr;
  std::unique_lock lock(mutex_);
  block_t block{.bytes = bytes, .stream = usable(stream), .recorded = {}, .owner = capturing_pool(stream)};
  void* address = take_spare(block);
  if (address == nullptr) {
    lock.unlock();  // The allocator may wait, or call a shortage handler that frees.
    address = alloc_fresh(bytes, block.stream);
    lock.lock();
  }
  live_.emplace(address, std::move(block));
  return address;
}

/// The pool of the capture that `stream` is in, if any. The capture learns its stream on the way.
std::shared_ptr<framework_pool_t::graph_pool_t> framework_pool_t::capturing_pool(cudaStream_t stream) {
  if (captures_.empty()) return nullptr;
  drop_failed_captures();
  if (!device_->is_capturing(stream)) return nullptr;
  for (capture_t& capture : std::views::reverse(captures_)) {
    if (!capture.filter(stream)) continue;
    capture.stream = stream;
    return capture.pool;
  }
  return nullptr;
}

/// PyTorch neither ends nor releases a capture that failed. Only its own thread can tell: to another, a
/// capture that is just ending looks the same. One that never showed its stream needs the caller's word.
void framework_pool_t::drop_failed_captures(const std::function<bool(const capture_t&)>& is_over) {
  std::erase_if(captures_, [&](const capture_t& capture) {
    if (!capture.is_own()) return false;
    const bool failed =
        capture.stream != nullptr ? !device_->is_capturing(capture.stream) : is_over && is_over(capture);
    if (!failed) return false;
    --capture.pool->graphs;
    if (!capture.pool->shared) {
      dissolve(*capture.pool);
      graph_pools_.erase(capture.id);
    }
    return true;
  });
}

bool framework_pool_t::is_any_capturing() {
  drop_failed_captures();
  return std::ranges::any_of(captures_, [&](const capture_t& capture) {
    return capture.stream != nullptr && device_->is_capturing(capture.stream);
  });
}

void* framework_pool_t::take_spare(block_t& block) {
  if (!block.owner) return nullptr;
  const auto fit = block.owner->spare.lower_bound({block.stream, block.bytes});
  if (fit == block.owner->spare.end()) return nullptr;
  const auto [stream, bytes] = fit->first;
  // Spare blocks are not split, so one that is more than twice too large is left for a better use.
  if (stream != block.stream || bytes / 2 > block.bytes) return nullptr;
  block.bytes = bytes;
  return block.owner->spare.extract(fit).mapped();
}

void* framework_pool_t::alloc_fresh(std::size_t bytes, cudaStream_t stream) {
  try {
    return allocator_->alloc(bytes, space, stream);
  } catch (const out_of_memory_t&) {
    const std::scoped_lock lock(mutex_);
    if (device_->is_capturing(stream) || !dissolve_released()) throw;
  }
  return allocator_->alloc(bytes, space, stream);
}

bool framework_pool_t::free(void* block) {
  if (block == nullptr) return true;
  const std::scoped_lock lock(mutex_);
  const auto entry = live_.extract(block);
  if (!entry) return false;
  const auto& [bytes, stream, recorded, owner] = entry.mapped();
  capturing_pool(stream);
  const auto declare = [&](cudaStream_t user) {
    capturing_pool(user);
    if (!allocator_->record_use(block, space, user)) device_->synchronize(user);
  };
  std::ranges::for_each(recorded, declare);
  if (!owner || owner->dissolved) {
    if (owner && !await_readers()) {
      stranded_.push_back(block);
    } else {
      allocator_->free(block, space, stream);
    }
    return true;
  }
  // The stream may be gone by the time that the pool dissolves. Captured work is covered by its graph.
  if (!device_->is_capturing(stream)) declare(stream);
  if (recorded.empty()) {
    owner->spare.emplace(spare_key_t{stream, bytes}, block);
  } else {
    owner->spent.push_back(block);
  }
  return true;
}

bool framework_pool_t::record_stream(void* block, cudaStream_t stream) {
  stream = usable(stream);
  const std::scoped_lock lock(mutex_);
  const auto found = live_.find(block);
  if (found == live_.end()) return false;
  std::vector<cudaStream_t>& recorded = found->second.recorded;
  if (stream != found->second.stream && std::ranges::count(recorded, stream) == 0) recorded.push_back(stream);
  return true;
}

void framework_pool_t::keep_stream(cudaStream_t stream) { allocator_->attach(usable(stream)); }

void framework_pool_t::begin_capture(graph_pool_id_t id, stream_filter_t filter) {
  const std::scoped_lock lock(mutex_);
  // A pool takes one capture at a time.
  drop_failed_captures([&](const capture_t& capture) { return capture.id == id; });
  std::shared_ptr<graph_pool_t>& pool = graph_pools_[id];
  if (pool) {
    pool->shared = true;
  } else {
    pool = std::make_shared<graph_pool_t>();
  }
  ++pool->graphs;
  captures_.push_back({.id = id, .filter = std::move(filter), .pool = pool});
}

void framework_pool_t::end_capture(graph_pool_id_t id) {
  const std::scoped_lock lock(mutex_);
  // Another thread's failed capture must stay to be dropped, but a capture may also end on another thread.
  const auto own = [&](const capture_t& capture) { return capture.id == id && capture.is_own(); };
  if (std::erase_if(captures_, own) > 0) return;
  std::erase_if(captures_, [&](const capture_t& capture) { return capture.id == id; });
}

void framework_pool_t::release_graph(graph_pool_id_t id) {
  const std::scoped_lock lock(mutex_);
  const auto found = graph_pools_.find(id);
  if (found == graph_pools_.end() || --found->second->graphs > 0) return;
  std::erase_if(captures_, [&](const capture_t& capture) { return capture.id == id; });
  if (found->second->shared) return;
  const std::shared_ptr<graph_pool_t> pool = found->second;
  if (!await_readers()) return;  // It is left to `dissolve_released`.
  dissolve(*pool);
  graph_pools_.erase(id);
}

/// PyTorch lets any stream read a graph's output with no record_stream, since it returns that memory only by
/// cudaFree. So this waits for the device too, and gives false where a capture forbids that.
bool framework_pool_t::await_readers() {
  drop_failed_captures();
  try {
    return captures_.empty() && device_->synchronize_device();  // Even one that has not yet shown its stream.
  } catch (const cuda_error_t&) {
    return false;  // The device has failed or the process is ending.
  }
}

void framework_pool_t::dissolve(graph_pool_t& pool) {
  pool.dissolved = true;
  for (const auto& [key, block] : std::exchange(pool.spare, {})) allocator_->free(block, space, nullptr);
  for (void* const block : std::exchange(pool.spent, {})) allocator_->free(block, space, nullptr);
}

/// Dissolves the shared pools whose graphs are all gone. Their last launches may be on any stream.
bool framework_pool_t::dissolve_released() {
  const auto released = [](const auto& entry) { return entry.second->graphs <= 0; };
  const auto last_holder = [](const capture_t& capture) {
    return capture.is_own() && capture.pool->shared && capture.pool->graphs == 1;
  };
  if (stranded_.empty() && std::ranges::none_of(graph_pools_, released) &&
      std::ranges::none_of(captures_, last_holder))
    return false;
  if (is_any_capturing() || !device_->synchronize_device()) return false;
  drop_failed_captures([](const capture_t& /*capture*/) { return true; });  // None outlasts that wait.
  for (void* const block : std::exchange(stranded_, {})) allocator_->free(block, space, nullptr);
  for (const auto& entry : graph_pools_) {
    if (released(entry)) dissolve(*entry.second);
  }
  std::erase_if(graph_pools_, released);
  return true;
}

void framework_pool_t::trim() {
  const std::scoped_lock lock(mutex_);
  if (is_any_capturing()) return;
  dissolve_released();
  allocator_->trim();
}

}  // namespace gantry::detail
