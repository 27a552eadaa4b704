// Where an arena looks for memory, and in what order.

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "pool/arena.hpp"

namespace gantry::detail {
namespace {

using lender_t = quarantine_t::lender_t;

/// The most free memory that a heap may keep from the others while the pool is within its bound, and the most
/// that all heaps together take ahead of need.
constexpr std::size_t max_allowance = 64 * mebibyte;

/// How many busy streams one request polls.
constexpr std::size_t patience = 4;

std::size_t worth_merging(std::size_t size) { return round_up(size / 8, block_alignment); }

}  // namespace

/// Up to this size a pool grows rather than make anything wait. Then it acts as if memory had run out, and
/// goes further only if that does not help: when every chunk has a live block in it.
std::size_t arena_t::bound(std::size_t size) const {
  const std::size_t peak = std::max(peak_held_, live_ + graph_bytes() + size);
  return peak + peak / 4 +
         240 * mebibyte;  // The manual says 256. A tally beside other threads may be a little off.
}

address_t arena_t::take(const request_t& request, effort_t effort, lock_t& lock) {
  if (request.bytes > std::min(max_block_bytes, backing_->limit())) return 0;
  if (is_cache(request.stream) && drain_ == nullptr)
    throw std::invalid_argument("gantry: a cache holds only device memory, after allow_undeclared_uses()");
  want_t wanted{round_up(request.bytes, block_alignment) + (annotations_ ? annotations_t::red_zone : 0),
                request.stream, request.client};
  const bool capturing = is_capturing(backend_, request.stream);
  uses_t uses = order_.first_use(request.stream, capturing);
  if (heaps_ != nullptr && uses.capture != 0) {
    wanted.capture = &capture_for(uses);
    wanted.position = wanted.capture->order.position(request.stream);
  } else if (heaps_ != nullptr && !capturing && effort == effort_t::no_wait) {
    wanted.heap = &heap_for(request.stream);
  }
  tally();
  // Or a loop in which only captures reach the bound would never wait, and grow without end.
  if (overdraft_ > 0 && effort == effort_t::no_wait && !capturing && drain_->is_possible()) return 0;

  // An upstream pool is asked on another stream, and would not see the capture.
  const std::shared_ptr<void> announcement = capturing && drain_ != nullptr ? announce_capture() : nullptr;
  const auto wait = drain_ != nullptr ? &arena_t::after_draining : &arena_t::after_waiting;
  const address_t block =
      effort == effort_t::no_wait ? without_waiting(wanted) : (this->*wait)(wanted, effort, lock);
  if (block == 0) return 0;
  // The bound counted on these bytes, though another thread may have freed some since.
  peak_live_ = std::max(peak_live_, std::min(live_ + wanted.size, backing_->reserved()));
  peak_held_ = std::max(peak_held_, live_ + graph_bytes() + wanted.size);
  if (wanted.heap != nullptr) return block;
  loose_t& loose = add_loose({block, wanted.size}, std::move(uses));
  if (wanted.capture != nullptr) loose.clock.emplace();
  loose.client = wanted.client;
  ++loose_allocations_;
  if (annotations_) annotations_->add_block({block, request.bytes});
  return block;
}

address_t arena_t::without_waiting(const want_t& wanted) {
  if (heap_t* const heap = wanted.heap) {
    heap->allowance = std::min(heap->allowance + std::exchange(heap->lost, 0), max_allowance);
  }
  const auto collect = [&] {
    quarantine_.collect(key_of(wanted.stream), patience);
    return fit(wanted);
  };
  if (const address_t block = fit(wanted)) return block;
  if (const address_t block = collect()) return block;
  if (const address_t block = borrow(wanted, lender_t::own_stream)) return block;
  if (drain_ != nullptr) {
    const address_t block = fit(wanted, bound(wanted.size));
    return block != 0 ? block : fit_with_all_idle(wanted, true);
  }
  const bool raided = raid(wanted, need_t::mild);
  if (const address_t block = collect()) return block;
  if (const address_t block = collect()) return block;  // An event takes a moment even on an idle stream.
  if (const address_t block = fit(wanted, bound(wanted.size))) return block;

  // The pool is at its bound, or memory has run out. From here on the stream may wait for others.
  if (!raided) raid(wanted, need_t::pressing);
  if (const address_t block = collect()) return block;
  if (const address_t block = borrow(wanted, lender_t::any_stream)) return block;
  // Fragments in different heaps merge only once they are in one place.
  raid_all(wanted.heap);
  quarantine_.collect();
  if (const address_t block = fit(wanted)) return block;
  if (const address_t block = borrow(wanted, lender_t::any_stream)) return block;
  return fit_with_all_idle(wanted, quarantine_.work_bytes() == 0);
}

/// The last try before the host waits.
address_t arena_t::fit_with_all_idle(const want_t& wanted, bool may_be_futile) {
  if (wanted.heap != nullptr) heaps_->lend(*wanted.heap, idle_.take_all(), {});
  return fit(wanted, may_be_futile && backing_->reserved() < futile_below_ ? no_limit : bound(wanted.size));
}

/// For when holes leave no other way.
address_t arena_t::fit_over_bound(const want_t& wanted) {
  const address_t block = fit(wanted, no_limit);
  if (block != 0)
    futile_below_ = 2 * backing_->reserved() - std::min(bound(wanted.size), backing_->reserved());
  return block;
}

/// It hands out only idle memory, as a loose block, since a heap may close while the lock is released.
address_t arena_t::after_waiting(const want_t& wanted, effort_t effort, lock_t& lock) {
  raid_all(nullptr);
  if (effort == effort_t::wait) {
    const std::uint64_t start = order_.now();
    for (bool more = true; more;) {
      more = quarantine_.wait_for_oldest(&lock, start);
      if (const address_t block = fit(wanted)) return block;
    }
    tally();
    backing_->make_room(wanted.size, idle_, bound(wanted.size));
    return fit(wanted, bound(wanted.size));
  }
  quarantine_.wait_for_all(nullptr);
  if (const address_t block = fit(wanted)) return block;
  backing_->shrink(idle_);
  if (const address_t block = fit(wanted, bound(wanted.size))) return block;
  if (const address_t block = fit_over_bound(wanted)) return block;
  backing_->shrink(idle_);  // A growth that fell short must not leave the device full.
  return 0;
}

/// As `after_waiting`, where uses may be undeclared. It waits without end only once memory has run out.
address_t arena_t::after_draining(const want_t& wanted, effort_t effort, lock_t& lock) {
  bool has_drained = false;
  std::size_t overdraft = 0;
  if (drain_->is_possible()) {
    if (overdue_ > 0) {  // Or a loop whose waits all run out of patience would grow in every turn.
      order_.note_drain(std::exchange(overdue_, 0));
      quarantine_.collect();
    }
    overdraft = std::exchange(overdraft_, 0);
    raid_all(nullptr);
    const std::uint64_t start = order_.now();
    const auto outcome = unlocked(effort == effort_t::wait ? &lock : nullptr, [&] { return drain_->run(); });
    has_drained = outcome == timed_drain_t::outcome_t::done;
    if (has_drained) order_.note_drain(start);
    if (outcome == timed_drain_t::outcome_t::overdue) overdue_ = std::max(overdue_, start);
  }
  // With no wait, few parcels can have passed, and there may be a queue for every stream that has ever been.
  quarantine_.collect(0, has_drained ? SIZE_MAX : patience);
  tally();
  if (overdraft > 0) backing_->release(idle_, overdraft, {});
  if (const address_t block = fit(wanted, bound(wanted.size))) return block;
  // Other threads may have taken their memory back meanwhile, and a second wait is cheaper than moving pages.
  if (effort == effort_t::wait) return 0;
  // It keeps what it got when it could not wait. Or a loop would run out of patience in every turn.
  const std::size_t ceiling = std::max(bound(wanted.size), backing_->reserved());
  backing_->make_room(wanted.size, idle_, ceiling);
  if (const address_t block = fit(wanted, ceiling)) return block;
  const address_t block = has_drained ? fit_over_bound(wanted) : fit(wanted, no_limit);
  if (wanted.capture != nullptr) {
    overdraft_ += std::max(backing_->reserved(), ceiling) - ceiling;
    raid_all(nullptr);  // The warm path repays nothing, so the next request must miss it.
  }
  return block != 0 ? block : after_waiting(wanted, effort, lock);
}

/// A block from memory that `wanted` may use at once, or else from growth up to `ceiling` reserved bytes.
address_t arena_t::fit(const want_t& wanted, std::size_t ceiling) {
  if (wanted.heap != nullptr) return fit_in_heap(wanted, ceiling);
  if (wanted.position) {
    // The graph's edges say nothing of an undeclared use on another branch.
    placement_t* const freed = wanted.capture->usable(wanted.size, {key_of(wanted.stream), wanted.client},
                                                      *wanted.position, drain_ != nullptr);
    if (freed != nullptr) return fit_in_capture(wanted.size, *freed, ceiling);
  }
  return fit_in_idle(wanted.size, ceiling);
}

address_t arena_t::fit_in_idle(std::size_t size, std::size_t ceiling) {
  if (!idle_.has_fit(size)) backing_->grow({size, piece_for(size), ceiling}, idle_, {});
  return heaps_ == nullptr ? idle_.alloc(size) : idle_.take(size, size).value_or(range_t{}).begin;
}

address_t arena_t::fit_in_heap(const want_t& wanted, std::size_t ceiling) {
  heap_t& heap = *wanted.heap;
  return heaps_->with(heap, [&](placement_t& placement) {
    if (const address_t block = placement.alloc(wanted.size)) return block;
    const auto add = [&](range_t range) {
      placement.add(range);
      heaps_->assign(range, heap);
    };
    const backing_t::growth_t growth{wanted.size, piece_for(wanted.size), ceiling};
    const bool is_large = wanted.size > backing_->step();
    if (!is_large && !idle_.has_fit(wanted.size)) backing_->grow(growth, idle_, {});
    if (const auto range = idle_.take(wanted.size, growth.piece)) {
      add(*range);
    } else if (ceiling != 0) {
      // The heap's holes and the idle ones may merge into a fit, or shorten the growth. The small ones stay
      // idle for small blocks, which would otherwise break up large ranges.
      std::ranges::for_each(idle_.take_all(worth_merging(wanted.size)), add);
      if (!placement.has_fit(wanted.size)) {
        backing_->grow(growth, placement, [&](range_t chunk) { heaps_->assign(chunk, heap); });
      }
    }
    return placement.alloc(wanted.size);
  });
}

address_t arena_t::fit_in_capture(std::size_t size, placement_t& freed, std::size_t ceiling) {
  if (const auto range = freed.take(size, size)) {
    capture_bytes_ -= size;
    return range->begin;
  }
  // A block may start in what the capture freed and end in idle or new memory. So the large ranges join the
  // idle ones for the search, and what is left of them must then come back.
  capture_bytes_ -= freed.free_bytes();
  const std::vector<range_t> lent = freed.take_all(mebibyte);
  for (const range_t& range : lent) idle_.add(range);
  const auto take_back = [&] {
    for (const range_t& range : lent) {
      for (const range_t& left : idle_.take_within(range)) freed.add(left);
    }
    capture_bytes_ += freed.free_bytes();
  };
  address_t block = 0;
  try {
    block = fit_in_idle(size, ceiling);
  } catch (...) {
    take_back();
    throw;
  }
  take_back();
  return block;
}

/// Takes parcels from the quarantine, behind waits on the device, until the block fits.
address_t arena_t::borrow(const want_t& wanted, lender_t lender) {
  const auto take = [&](const auto& ranges, const auto& fences) {
    return heaps_->lend(*wanted.heap, ranges, fences);
  };
  const auto lend = [&] {
    if (drain_ != nullptr) quarantine_.disown(key_of(wanted.stream), wanted.heap->opened);
    return quarantine_.lend(key_of(wanted.stream), lender, take);
  };
  while (wanted.heap != nullptr && lend()) {
    if (const address_t block = fit(wanted)) return block;
  }
  return 0;
}

/// Sends memory that could serve `wanted` from other heaps to the quarantine. True if a range was large
/// enough.
bool arena_t::raid(const want_t& wanted, need_t need) {
  if (heaps_ == nullptr) return false;
  const auto raid_with = [&](std::size_t least, bool one_is_enough, auto take) {
    return heaps_->donor(least, need == need_t::mild, [&](heap_t& heap) {
      // A capturing stream cannot be fenced.
      if (&heap == wanted.heap || (heap.is_attached && backend_.is_capturing(heap.stream))) return false;
      return heaps_->raid(heap, take, quarantine_) && one_is_enough;
    });
  };
  const auto ranges_that_fit = [&](placement_t& placement) {
    constexpr std::size_t most_ranges = 32;
    std::vector<range_t> ranges;
    for (std::size_t left = piece_for(wanted.size); left >= wanted.size && ranges.size() < most_ranges;) {
      const auto range = placement.take(wanted.size, left);
      if (!range) break;
      ranges.push_back(*range);
      left -= range->size;
    }
    return ranges;
  };
  if (raid_with(wanted.size, true, ranges_that_fit) != nullptr) return true;
  if (wanted.size <= backing_->step()) return false;

  // Lesser ranges may still merge into a fit, or shorten the growth.
  const std::size_t least = std::max(worth_merging(wanted.size), mebibyte);
  raid_with(least, false, [&](placement_t& placement) { return placement.take_all(least); });
  return false;
}

void arena_t::raid_all(const heap_t* spared) {
  if (heaps_ == nullptr) return;
  tally();
  heaps_->donor(block_alignment, false, [&](heap_t& heap) {
    if (&heap != spared)
      heaps_->raid(heap, [](placement_t& placement) { return placement.take_all(); }, quarantine_);
    return false;
  });
}

/// A heap takes more than it needs now, to come back less often.
std::size_t arena_t::piece_for(std::size_t size) const {
  const std::size_t heaps = heaps_ != nullptr ? std::max<std::size_t>(heaps_->count(), 1) : 1;
  const std::size_t share = round_up(max_allowance / heaps, piece_unit);
  return std::max(size, std::min(backing_->step(), share));
}

}  // namespace gantry::detail
