// Where an arena looks for memory, and in what order.

#include <algorithm>

#include "pool/arena.hpp"

namespace gantry::detail {
namespace {

/// The most free memory that a shard may keep from the others while the pool is within its budget.
constexpr std::size_t max_allowance = 64 * mebibyte;

/// Up to this size a pool grows rather than make one stream wait for another.
std::size_t budget(std::size_t peak_live) { return peak_live + peak_live / 4 + 256 * mebibyte; }

}  // namespace

address_t arena_t::alloc(std::size_t bytes, cudaStream_t stream, std::unique_lock<std::mutex>& lock) {
  if (bytes > std::min(max_block_bytes, backing_->limit())) return 0;
  const std::size_t size = round_up(bytes, block_alignment) + (annotations_ ? annotations_t::red_zone : 0);
  const bool capturing = backend_.is_capturing(stream);
  const request_t request{size, stream, space_ == memory_space_device && !capturing};
  update_peak();

  address_t block = find_memory(request, lock);
  const bool idle = block != 0;
  if (shard_t* const shard = shards_.find(stream); block == 0 && capturing && shard != nullptr) {
    // A capturing stream cannot be fenced, so what it freed earlier is good only in its own order.
    const std::scoped_lock held(shard->lock);
    if (const auto range = shard->heap.take(size, size)) block = hand_out(request, *range);
  }
  if (block == 0) return 0;

  if (annotations_) annotations_->add_block({block, bytes});
  try {
    if (capturing) order_.note_captured(block, stream, idle);
  } catch (const std::exception&) {
    free(block, stream);
    throw;
  }
  return block;
}

address_t arena_t::find_memory(const request_t& request, std::unique_lock<std::mutex>& lock) {
  if (shard_t* const shard = shard_of(request)) {
    shard->allowance = std::min(shard->allowance + std::exchange(shard->lost, 0), max_allowance);
    const std::scoped_lock held(shard->lock);
    if (const address_t block = shard->heap.alloc(request.size)) return block;
  }
  const bool over_budget = backing_->reserved() + request.size > budget(peak_live_);
  if (const address_t block = reuse(request, over_budget ? need_t::pressing : need_t::mild)) return block;
  if (const address_t block = grow(request)) return block;

  // Memory has run out. From here on the host may wait.
  if (const address_t block = reuse(request, need_t::pressing)) return block;
  drain(&lock, request.stream);
  if (const address_t block = from_idle(request)) return block;
  backing_->make_room(request.size, idle_);
  if (const address_t block = grow(request)) return block;

  // Other threads may have had the memory meanwhile, so the last try keeps them out.
  drain(nullptr, request.stream);
  if (const address_t block = from_idle(request)) return block;
  backing_->shrink(idle_);
  if (const address_t block = grow(request)) return block;
  drain(nullptr, request.stream);
  backing_->shrink(idle_);  // A growth that fell short must not leave the device full.
  return 0;
}

address_t arena_t::reuse(const request_t& request, need_t need) {
  if (const address_t block = from_idle(request)) return block;
  collect();
  if (const address_t block = from_idle(request)) return block;
  if (const address_t block = borrow(request, quarantine_t::lender_t::own_stream)) return block;

  raid(request, need);
  quarantine_.linger();
  collect();
  if (const address_t block = from_idle(request)) return block;
  return need == need_t::pressing ? borrow(request, quarantine_t::lender_t::any_stream) : 0;
}

/// Moves memory that could serve `request` from other shards into quarantine. This is where frees get their
/// event: one for many, and only once another stream wants the memory.
void arena_t::raid(const request_t& request, need_t need) {
  const auto take_from_shards = [&](auto take, bool one_is_enough) {
    for (shard_t* const shard : shards_.open_shards()) {
      if (shard->stream == request.stream || backend_.is_capturing(shard->stream)) continue;
      std::unique_lock held(shard->lock);
      if (need == need_t::mild && shard->heap.free_bytes() <= shard->allowance) continue;
      const std::size_t before = shard->heap.free_bytes();
      std::vector<range_t> ranges = take(shard->heap);
      shard->lost += before - shard->heap.free_bytes();
      held.unlock();
      if (ranges.empty()) continue;
      quarantine_.add(std::move(ranges), {order_.mark_eager(shard->stream)});
      if (one_is_enough) return true;
    }
    return false;
  };

  const auto ranges_that_fit = [&](placement_t& heap) {
    constexpr std::size_t most_ranges = 32;
    std::vector<range_t> ranges;
    for (std::size_t wanted = piece_for(request); wanted >= request.size && ranges.size() < most_ranges;) {
      const auto range = heap.take(request.size, wanted);
      if (!range) break;
      ranges.push_back(*range);
      wanted -= range->size;
    }
    return ranges;
  };
  if (take_from_shards(ranges_that_fit, true) || request.size <= backing_->step()) return;

  // Lesser ranges may still merge into a fit, or shorten the growth.
  const std::size_t least = std::max(round_up(request.size / 8, block_alignment), mebibyte);
  take_from_shards([&](placement_t& heap) { return heap.take_all(least); }, false);
}

address_t arena_t::grow(const request_t& request) {
  shard_t* const shard = shard_of(request);
  if (shard == nullptr) {
    backing_->grow(request.size, idle_);
    return from_idle(request);
  }
  const std::scoped_lock held(shard->lock);
  // The shard's holes and the idle ones may merge into a fit, or shorten the growth.
  for (const range_t& range : idle_.take_all()) shard->heap.add(range);
  if (const address_t block = shard->heap.alloc(request.size)) return block;
  backing_->grow(request.size, shard->heap);
  return shard->heap.alloc(request.size);
}

address_t arena_t::from_idle(const request_t& request) {
  const auto range = idle_.take(request.size, piece_for(request));
  return range ? hand_out(request, *range) : 0;
}

address_t arena_t::borrow(const request_t& request, quarantine_t::lender_t lender) {
  if (!request.ordered) return 0;
  const auto range = quarantine_.borrow(request.size, piece_for(request), request.stream, lender);
  if (!range) return 0;
  if (annotations_) annotations_->remove_block(range->begin);
  return hand_out(request, *range);
}

/// A shard takes more than it needs now, to come back less often.
std::size_t arena_t::piece_for(const request_t& request) const {
  return shard_of(request) != nullptr ? std::max(request.size, backing_->step()) : request.size;
}

address_t arena_t::hand_out(const request_t& request, range_t range) {
  if (shard_t* const shard = shard_of(request)) {
    const std::scoped_lock held(shard->lock);
    shard->heap.add(range);
    return shard->heap.alloc(request.size);
  }
  add_loose(range);
  ++loose_allocations_;
  return range.begin;
}

}  // namespace gantry::detail
