// How memory comes back to an arena, and leaves it.

#include "pool/arena.hpp"

#include <algorithm>
#include <sstream>
#include <utility>

namespace gantry::detail {

arena_t::arena_t(backend_t& backend, stream_order_t& order, heaps_t* heaps,
                 std::unique_ptr<backing_t> backing, annotations_t* annotations)
    : backend_(backend),
      order_(order),
      heaps_(heaps),
      backing_(std::move(backing)),
      annotations_(annotations),
      quarantine_(order,
                  [this](range_t range) {
                    if (annotations_) annotations_->remove_block(range.begin);
                    if (!idle_.free(range.begin)) idle_.add(range);
                  }),
      idle_(backing_->walls()) {}

void arena_t::allow_undeclared_uses(timed_drain_t& drain) {
  drain_ = &drain;
  quarantine_.allow_undeclared_uses();
}

arena_t::loose_t& arena_t::add_loose(range_t block, uses_t uses) {
  loose_bytes_ += block.size;
  return loose_[block.begin] = {block.size, std::move(uses), std::nullopt};
}

/// Makes a live block loose, which keeps its free off the warm path. Null if there is none.
arena_t::loose_t* arena_t::loosen(address_t block) {
  tally();
  if (const auto found = loose_.find(block); found != loose_.end()) return &found->second;
  heap_t* const heap = heaps_ != nullptr ? heaps_->owner(block) : nullptr;
  if (heap == nullptr) return nullptr;
  return heaps_->with(*heap, [&](placement_t& placement) -> loose_t* {
    const auto range = placement.extract(block);
    if (!range) return nullptr;
    placement.take_peak();  // Or the block would count twice.
    return &add_loose(*range, {heap->key});
  });
}

/// The block's clock after a use on `stream`. Nothing if its own capture may not reuse it.
std::optional<vector_clock_t> arena_t::clock_after(const loose_t& block, cudaStream_t stream) {
  if (!block.clock || is_cache(stream)) return std::nullopt;
  std::uint64_t capture = 0;
  attempt([&] { capture = backend_.capture_id(stream); });
  if (capture != block.uses.capture) return std::nullopt;
  std::optional<vector_clock_t> clock = captures_.at(capture).order.position(stream);
  if (clock) clock->join(*block.clock);
  return clock;
}

bool arena_t::record_use(address_t block, cudaStream_t stream) {
  loose_t* const loose = loosen(block);
  if (loose == nullptr) return false;
  loose->clock = clock_after(*loose, stream);
  order_.declare_use(loose->uses, stream);
  return true;
}

bool arena_t::free(address_t block, cudaStream_t stream) {
  if (loosen(block) == nullptr) return false;
  loose_t loose = std::move(loose_.extract(block).mapped());
  const range_t range{block, loose.size};
  loose_bytes_ -= range.size;

  if (heaps_ != nullptr && loose.uses.fences.empty() && order_.attachments(stream) > 0 &&
      is_surely_eager(backend_, stream)) {
    heaps_->lend(heap_for(stream), {range}, {});
  } else if (auto clock = clock_after(loose, stream)) {
    captures_.at(loose.uses.capture).add(range, {key_of(stream), loose.client}, std::move(*clock));
    capture_bytes_ += range.size;
  } else {
    fences_t fences = order_.last_use(std::move(loose.uses), stream);
    // What a stream frees goes back to it without a wait, and so to client 0.
    if (drain_ != nullptr && loose.client != 0 && !is_cache(stream)) fences.push_back(order_.orphan());
    quarantine_.add({range}, std::move(fences), key_of(stream));
    if (annotations_) attempt([&] { quarantine_.collect(); });  // So that a use after the free is caught.
  }
  return true;
}

heap_t& arena_t::heap_for(cudaStream_t stream) {
  heap_t* const heap = heaps_->find(key_of(stream));
  if (heap != nullptr && heaps_->is_current(*heap, stream)) return *heap;
  if (heap_t* const old = heap != nullptr ? heap : heaps_->overdue()) close(*old);
  return heaps_->open(stream, backing_->walls());
}

/// The capture that a block with these uses is being handed out in.
capture_t& arena_t::capture_for(const uses_t& uses) {
  const auto [entry, is_new] = captures_.try_emplace(uses.capture, backend_, backing_->walls());
  if (!is_new) return entry->second;
  uses.fences.front()->on_release.emplace_back([this, capture = uses.capture] {
    for (const range_t& range : captures_.extract(capture).mapped().take_all()) {
      idle_.add(range);
      capture_bytes_ -= range.size;
    }
  });
  return entry->second;
}

void arena_t::close(heap_t& heap) {
  heaps_t& heaps = *heaps_;
  tally();
  const stream_key_t stream = heap.key;
  for (const range_t& block : heaps.close(heap, quarantine_)) add_loose(block, {stream});
}

void arena_t::close_heap(cudaStream_t stream) {
  if (heaps_ == nullptr) return;
  if (heap_t* const heap = heaps_->find(key_of(stream))) close(*heap);
}

void arena_t::give_back(lock_t* lock) {
  raid_all(nullptr);
  quarantine_.wait_for_all(lock);
  backing_->shrink(idle_);
  futile_below_ = overdraft_ = 0;

  // The host's memory goes back too.
  if (heaps_ != nullptr) {
    for (heap_t* const heap : heaps_->all()) heaps_->with(*heap, std::mem_fn(&placement_t::shrink_to_fit));
  }
  idle_.shrink_to_fit();
  loose_.rehash(0);
}

void arena_t::abandon(const fence_ptr_t& fence) {
  if (heaps_ != nullptr) {
    for (heap_t* const heap : heaps_->all()) close(*heap);
  }
  for (auto& [begin, loose] : std::exchange(loose_, {})) {
    loose.uses.fences.push_back(fence);
    quarantine_.add({{begin, loose.size}}, std::move(loose.uses.fences));
  }
}

bool arena_t::close() {
  if (backing_->reserved() > 0) return false;
  backing_->close();
  return true;
}

/// Whoever changes what is live outside the heaps, or needs the figures, calls this first.
void arena_t::tally() {
  const heaps_t::tally_t heaps = heaps_ != nullptr ? heaps_->tally() : heaps_t::tally_t{};
  live_ = loose_bytes_ + heaps.live;
  const std::size_t peak = std::min(loose_bytes_ + heaps.peak, backing_->reserved());
  peak_live_ = std::max(peak_live_, peak);
  order_.poll_graphs();
  peak_held_ = std::max(peak_held_, (heaps.is_exact ? peak : live_) + graph_bytes());
}

allocator_stats_t arena_t::stats() {
  tally();
  allocator_stats_t stats = backing_->stats();
  stats.live = live_;
  stats.peak_live = std::max(peak_live_, live_);
  stats.allocations = loose_allocations_ + (heaps_ != nullptr ? heaps_->allocations() : 0);
  return stats;
}

std::string arena_t::whereabouts() {
  tally();
  const std::size_t in_use = live_ + graph_bytes() + quarantine_.work_bytes();
  std::ostringstream text;
  text << "of what is reserved and not live, graphs hold " << graph_bytes()
       << " bytes, unfinished work holds " << quarantine_.work_bytes() << ", and "
       << backing_->reserved() - std::min(in_use, backing_->reserved()) << " are in holes";
  if (backing_->limit() != no_limit) text << "; the pool may reserve " << backing_->limit();
  return text.str();
}

}  // namespace gantry::detail
