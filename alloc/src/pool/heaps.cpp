#include "pool/heaps.hpp"

#include <algorithm>
#include <utility>

namespace gantry::detail {

heap_t& heaps_t::open(cudaStream_t stream, const walls_t& walls) {
  const bool is_attached = order_.attachments(stream) > 0;
  const std::uint64_t stream_id = is_attached ? 0 : backend_.stream_id(stream);
  if (vacant_.empty())
    vacant_.push_back(storage_.emplace_back(std::make_unique<heap_t>(storage_.size(), walls)).get());
  heap_t& heap = *vacant_.back();
  const std::scoped_lock held(heap.lock);
  heap.place = std::prev(vacant_.end());
  heap.stream = stream;
  heap.opened = order_.now();
  heap.lost = heap.allowance = 0;
  heap.is_attached = is_attached;
  list_of(heap).splice(list_of(heap).end(), vacant_, heap.place);
  heap.stream_id = stream_id;
  heap.key = key_of(stream);
  std::atomic<heap_t*>& bucket = buckets_[bucket_of(heap.key)];
  heap.next = bucket.load();
  bucket = &heap;
  return heap;
}

bool heaps_t::is_current(heap_t& heap, cudaStream_t stream) {
  const std::scoped_lock held(heap.lock);
  return heap.is_attached || confirm(heap, stream);
}

heap_t* heaps_t::overdue() const {
  constexpr std::size_t most_unattached = 1024;
  return unattached_.size() >= most_unattached ? unattached_.front() : nullptr;
}

heaps_t::ranges_t heaps_t::close(heap_t& heap, quarantine_t& quarantine) {
  std::unique_lock held(heap.lock);
  std::atomic<heap_t*>* link = &buckets_[bucket_of(heap.key)];
  while (*link != &heap) link = &link->load()->next;
  *link = heap.next.load();
  placement_t& placement = touch(heap);
  ranges_t ranges = placement.take_all();
  ranges_t blocks = placement.blocks();
  for (const range_t& block : blocks) placement.extract(block.begin);
  placement.take_peak();  // Or the blocks would count twice.
  placement.shrink_to_fit();
  fences_t fences = heap.is_attached && ranges.empty() ? fences_t() : fences_of(heap);
  const stream_key_t key = heap.key.exchange(0);
  forget_events(heap, 0);
  vacant_.splice(vacant_.end(), list_of(heap), heap.place);
  held.unlock();
  // The caller has the blocks to look after, and the fence is good without its event.
  if (!ranges.empty()) attempt([&] { send(heap, key, std::move(ranges), std::move(fences), quarantine); });
  return blocks;
}

bool heaps_t::confirm(heap_t& heap, cudaStream_t stream) {
  if (backend_.stream_id(stream) != heap.stream_id) return false;
  if (heap.recorded > 1) std::swap(heap.events[0], heap.events[std::exchange(heap.recorded, 1) - 1]);
  heap.unconfirmed = 0;
  return true;
}

bool heaps_t::add_event(heap_t& heap, cudaStream_t stream) {
  if (heap.recorded == heap.events.size()) heap.events.push_back(backend_.create_event());
  if (!record_eagerly(backend_, heap.events[heap.recorded], stream)) return false;
  ++heap.recorded;
  ++heap.unconfirmed;
  return true;
}

bool heaps_t::free_behind_event(heap_t& heap, address_t block, cudaStream_t stream) noexcept try {
  constexpr std::size_t most_unconfirmed = 16384;
  placement_t& placement = touch(heap);
  return heap.unconfirmed < most_unconfirmed && placement.holds(block) && add_event(heap, stream) &&
         placement.free(block);
} catch (const std::exception&) {
  return false;
}

/// What covers the free ranges of a locked heap.
fences_t heaps_t::fences_of(heap_t& heap) {
  if (is_cache(heap.stream)) return {};
  if (heap.is_attached) return {order_.defer(heap.stream)};
  const auto recorded = heap.events.begin() + std::exchange(heap.recorded, 0);
  for (auto event = heap.events.begin(); event != recorded; ++event) {
    heap.fences.push_back(order_.adopt(*event, heap.key));
  }
  heap.events.erase(heap.events.begin(), recorded);
  heap.fences.erase(heap.fences.begin(),
                    heap.fences.end() - std::min(heap.fences.size(), heap.unconfirmed + 1));
  return heap.fences;
}

/// For a locked heap that has no free range, after `fences_of`.
void heaps_t::forget_events(heap_t& heap, std::size_t spares) {
  heap.fences = fences_t();
  heap.unconfirmed = 0;
  for (; heap.events.size() > spares; heap.events.pop_back()) order_.recycle(heap.events.back());
  heap.events.shrink_to_fit();
}

/// This is where an attached stream's frees get their event: one for many.
void heaps_t::send(heap_t& heap, stream_key_t key, ranges_t ranges, fences_t fences,
                   quarantine_t& quarantine) {
  std::exception_ptr failure;
  try {
    if (heap.is_attached && !fences.empty()) order_.has_passed(*fences.back());
  } catch (const cuda_error_t&) {
    failure = std::current_exception();
  }
  quarantine.add(std::move(ranges), std::move(fences), key);
  if (failure) std::rethrow_exception(failure);
}

bool heaps_t::raid(heap_t& heap, const std::function<ranges_t(placement_t&)>& take,
                   quarantine_t& quarantine) {
  std::unique_lock held(heap.lock);
  // Each parcel carries all the unconfirmed events, so where they are many they go once, with all that is
  // free.
  ranges_t ranges = heap.unconfirmed > few_events ? touch(heap).take_all() : take(touch(heap));
  if (ranges.empty()) return false;
  heap.placement.shrink_to_fit();
  fences_t fences = fences_of(heap);
  if (heap.placement.free_bytes() == 0) forget_events(heap, few_events);
  held.unlock();
  for (const range_t& range : ranges) heap.lost += range.size;
  send(heap, heap.key, std::move(ranges), std::move(fences), quarantine);
  return true;
}

bool heaps_t::lend(heap_t& heap, const ranges_t& ranges, const fences_t& fences) {
  // Even a fence with this heap's key is waited for: the key may have been a dead stream's.
  for (const fence_ptr_t& fence : fences) {
    if (fence->state == fence_t::state_t::recorded && !backend_.enqueue_wait(heap.stream, fence->event))
      return false;
  }
  const std::scoped_lock held(heap.lock);
  // Whoever gets the ranges next must come after those waits.
  const bool needs_event = !heap.is_attached && !fences.empty();
  if (needs_event && !(add_event(heap, heap.stream) && confirm(heap, heap.stream))) return false;
  for (const range_t& range : ranges) {
    touch(heap).add(range);
    assign(range, heap);
  }
  return true;
}

void heaps_t::assign(range_t range, heap_t& heap) {
  heap_t* const below = owner(range.begin - 1);
  heap_t* const above = owner(range.end());
  const auto next = owners_.erase(owners_.lower_bound(range.begin), owners_.upper_bound(range.end()));
  const auto end = above != &heap ? owners_.emplace_hint(next, range.end(), above) : next;
  if (below != &heap) owners_.emplace_hint(end, range.begin, &heap);
}

heap_t* heaps_t::owner(address_t block) const {
  const auto next = owners_.upper_bound(block);
  return next == owners_.begin() ? nullptr : std::prev(next)->second;
}

heaps_t::tally_t heaps_t::tally() {
  tally_t tally{.live = live_, .peak = live_};
  if (touched_.load() == nullptr) return tally;
  int risen = 0;
  for (heap_t* next = touched_.exchange(nullptr); next != nullptr;) {
    heap_t& heap = *next;
    const std::scoped_lock held(heap.lock);
    placement_t& placement = touch(heap);
    next = heap.next_touched;
    heap.is_touched = false;
    const std::size_t peak = placement.take_peak();
    tally.peak += peak - heap.counted;
    risen += peak > heap.counted || peak > placement.live_bytes() ? 1 : 0;
    live_ += placement.live_bytes() - std::exchange(heap.counted, placement.live_bytes());
    allocations_ += placement.take_allocations();

    donors_.erase({heap.has_surplus, heap.largest, heap.index});
    heap.has_surplus = placement.free_bytes() > heap.allowance;
    heap.largest = placement.largest_free();
    if (heap.largest > 0) donors_.emplace(heap.has_surplus, heap.largest, heap.index);
  }
  tally.live = live_;
  tally.is_exact = risen <= 1;
  return tally;
}

heap_t* heaps_t::donor(std::size_t size, bool needs_surplus,
                       const std::function<bool(heap_t&)>& accept) const {
  for (const bool surplus : {true, false}) {
    const auto poorest = donors_.lower_bound({surplus, size, 0});
    for (auto entry = surplus ? donors_.end() : donors_.lower_bound({true, 0, 0}); entry != poorest;) {
      if (heap_t& heap = *storage_[std::get<2>(*--entry)]; accept(heap)) return &heap;
    }
    if (needs_surplus) break;
  }
  return nullptr;
}

std::vector<heap_t*> heaps_t::all() const {
  std::vector<heap_t*> heaps(attached_.begin(), attached_.end());
  heaps.insert(heaps.end(), unattached_.begin(), unattached_.end());
  return heaps;
}

}  // namespace gantry::detail
