// How memory comes back to an arena, and leaves it.

#include "pool/arena.hpp"

#include <algorithm>
#include <sstream>
#include <utility>

#include <gantry/alloc/pool.hpp>

namespace gantry::detail {

arena_t::arena_t(memory_space_t space, backend_t& backend, stream_order_t& order, shards_t& shards,
                 std::unique_ptr<backing_t> backing, annotations_t* annotations)
    : space_(space),
      backend_(backend),
      order_(order),
      shards_(shards),
      backing_(std::move(backing)),
      annotations_(annotations),
      quarantine_(backend, order),
      idle_(backing_->walls()) {}

void arena_t::add_loose(range_t block) {
  loose_[block.begin] = block.size;
  loose_bytes_ += block.size;
}

bool arena_t::loosen(address_t block) {
  update_peak();
  if (loose_.contains(block)) return true;
  return std::ranges::any_of(shards_.open_shards(), [&](shard_t* shard) {
    const std::scoped_lock held(shard->lock);
    const auto range = shard->heap.extract(block);
    if (!range) return false;
    add_loose(*range);
    shard->heap.take_peak();  // Or the block would count twice.
    return true;
  });
}

bool arena_t::free(address_t block, cudaStream_t stream) {
  if (!loosen(block)) return false;
  const range_t range{block, loose_.extract(block).mapped()};
  loose_bytes_ -= range.size;

  shard_t* const shard = shards_.find(stream);
  if (shard != nullptr && !order_.has_notes(block) && is_surely_eager(backend_, stream)) {
    const std::scoped_lock held(shard->lock);
    shard->heap.add(range);
  } else {
    quarantine_.add({range}, order_.fences_for(block, stream));
    if (annotations_) attempt([&] { collect(); });  // So that a use after the free is caught.
  }
  return true;
}

void arena_t::open_shard(cudaStream_t stream) {
  // Only the slow path makes annotations, so that they cost the warm one nothing.
  if (annotations_ == nullptr) shards_.open(stream, backing_->walls());
}

void arena_t::close_shard(cudaStream_t stream) {
  shard_t* const shard = shards_.find(stream);
  if (shard == nullptr) return;
  update_peak();
  std::unique_lock held(shard->lock);
  std::vector<range_t> ranges = empty_shard(*shard);
  held.unlock();
  // In a capture the graph must hold these, or a wait for the device could ruin it once the stream is gone.
  if (!ranges.empty()) quarantine_.add(std::move(ranges), {order_.mark(stream)});
}

/// Closes a locked shard, makes its blocks loose, and returns its free ranges.
std::vector<range_t> arena_t::empty_shard(shard_t& shard) {
  shards_.close(shard);
  std::vector<range_t> ranges = shard.heap.take_all();
  for (const range_t& block : shard.heap.blocks()) {
    add_loose(block);
    shard.heap.extract(block.begin);
  }
  shard.heap.take_peak();
  return ranges;
}

void arena_t::collect() {
  quarantine_.collect([&](range_t range) {
    if (annotations_) annotations_->remove_block(range.begin);
    idle_.add(range);
  });
}

/// Makes all free memory idle, except what graphs and capturing streams hold.
void arena_t::drain(std::unique_lock<std::mutex>* lock, cudaStream_t caller) {
  for (shard_t* const shard : shards_.open_shards()) {
    if (backend_.is_capturing(shard->stream)) continue;
    std::unique_lock held(shard->lock);
    std::vector<range_t> ranges = shard->heap.take_all();
    held.unlock();
    if (!ranges.empty()) quarantine_.add(std::move(ranges), {order_.mark_eager(shard->stream)});
  }
  quarantine_.wait(lock, caller);
  collect();
}

void arena_t::trim(std::unique_lock<std::mutex>& lock) {
  drain(&lock);
  backing_->shrink(idle_);
}

void arena_t::abandon(const fences_t& fences) {
  while (!shards_.open_shards().empty()) quarantine_.add(empty_shard(*shards_.open_shards().back()), fences);
  for (const auto& [begin, size] : std::exchange(loose_, {})) quarantine_.add({{begin, size}}, fences);
}

bool arena_t::close() {
  drain(nullptr);
  backing_->shrink(idle_);
  if (backing_->reserved() > 0) return false;
  backing_->close();
  return true;
}

/// A shared counter would make the warm paths contend. So each shard keeps its own peak, and whoever changes
/// anything else first adds them up.
void arena_t::update_peak() {
  std::size_t live = loose_bytes_;
  for (shard_t* const shard : shards_.open_shards()) {
    const std::scoped_lock held(shard->lock);
    live += shard->heap.take_peak();
  }
  peak_live_ = std::max(peak_live_, std::min(live, backing_->reserved()));
}

allocator_stats_t arena_t::stats() {
  update_peak();
  allocator_stats_t stats = backing_->stats();
  stats.live = loose_bytes_;
  for (shard_t* const shard : shards_.open_shards()) {
    const std::scoped_lock held(shard->lock);
    stats.live += shard->heap.live_bytes();
  }
  stats.peak_live = std::max(peak_live_, stats.live);
  stats.allocations = loose_allocations_ + shards_.allocations();
  return stats;
}

std::string arena_t::whereabouts() const {
  std::size_t holes = idle_.free_bytes();
  for (shard_t* const shard : shards_.open_shards()) {
    const std::scoped_lock held(shard->lock);
    holes += shard->heap.free_bytes();
  }
  const std::size_t in_graphs = quarantine_.graph_bytes();
  std::ostringstream text;
  text << "of what is reserved and not live, graphs hold " << in_graphs << " bytes, unfinished work holds "
       << quarantine_.bytes() - in_graphs << ", and " << holes << " are in holes";
  if (backing_->limit() != no_limit) text << "; the pool may reserve " << backing_->limit();
  return text.str();
}

}  // namespace gantry::detail
