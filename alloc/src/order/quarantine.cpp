#include "order/quarantine.hpp"

#include <algorithm>
#include <utility>

#include "order/holders.hpp"

namespace gantry::detail {
namespace {

std::size_t total(const std::vector<range_t>& ranges) {
  std::size_t bytes = 0;
  for (const range_t& range : ranges) bytes += range.size;
  return bytes;
}

}  // namespace

void quarantine_t::add(std::vector<range_t> ranges, fences_t fences) {
  if (!ranges.empty()) parcels_.push_back({std::move(ranges), std::move(fences)});
}

void quarantine_t::collect(const std::function<void(range_t)>& receive) {
  // A stream's events pass in order, so one query speaks for all its later ones.
  std::vector<const fence_t*> busy;
  const auto has_passed = [&](const std::shared_ptr<fence_t>& fence) {
    const auto same_stream = [&](const fence_t* other) {
      return other->stream == fence->stream && other->thread == fence->thread;
    };
    if (fence->is_event() && std::ranges::any_of(busy, same_stream)) return false;
    if (order_.has_passed(*fence)) return true;
    if (fence->is_event()) busy.push_back(fence.get());
    return false;
  };
  for (auto parcel = parcels_.begin(); parcel != parcels_.end();) {
    fences_t& fences = parcel->fences;
    while (!fences.empty() && has_passed(fences.back())) fences.pop_back();
    if (!fences.empty()) {
      ++parcel;
      continue;
    }
    for (; !parcel->ranges.empty(); parcel->ranges.pop_back()) receive(parcel->ranges.back());
    parcel = parcels_.erase(parcel);
  }
}

void quarantine_t::linger() {
  if (!parcels_.empty() && !parcels_.back().fences.empty())
    order_.passes_soon(*parcels_.back().fences.back());
}

void quarantine_t::wait(std::unique_lock<std::mutex>* lock, cudaStream_t caller) {
  fences_t fences;
  for (const parcel_t& parcel : parcels_) {
    bool held = false;
    for (const auto& fence : parcel.fences) {
      if (!fence->held_by_graph()) continue;
      holders_t::add(fence->graph_lives);
      held = true;
    }
    if (!held) fences.insert(fences.end(), parcel.fences.begin(), parcel.fences.end());
  }
  order_.wait(fences, lock, caller);
}

std::optional<range_t> quarantine_t::borrow(std::size_t least, std::size_t most, cudaStream_t stream,
                                            lender_t lender) {
  const auto can_follow = [&](const std::shared_ptr<fence_t>& fence) {
    if (fence->state == fence_t::state_t::passed) return !fence->held_by_graph();
    return fence->is_event() && (lender == lender_t::any_stream || fence->is_on(stream));
  };
  auto source = parcels_.end();
  range_t* best = nullptr;
  for (auto parcel = parcels_.begin(); parcel != parcels_.end(); ++parcel) {
    if (!std::ranges::all_of(parcel->fences, can_follow)) continue;
    for (range_t& range : parcel->ranges) {
      if (range.size < least || (best != nullptr && best->size <= range.size)) continue;
      source = parcel;
      best = &range;
    }
  }
  if (best == nullptr) return std::nullopt;

  // Even a fence on this very handle is waited for: the handle may have been a dead stream's.
  for (const auto& fence : source->fences) {
    if (fence->is_event() && !backend_.enqueue_wait(stream, fence->event)) return std::nullopt;
  }
  const range_t piece{best->begin, std::min(best->size, most)};
  *best = {piece.end(), best->size - piece.size};
  std::erase_if(source->ranges, [](const range_t& range) { return range.size == 0; });
  if (source->ranges.empty()) parcels_.erase(source);
  return piece;
}

std::size_t quarantine_t::bytes() const {
  std::size_t bytes = 0;
  for (const parcel_t& parcel : parcels_) bytes += total(parcel.ranges);
  return bytes;
}

std::size_t quarantine_t::graph_bytes() const {
  std::size_t bytes = 0;
  for (const parcel_t& parcel : parcels_) {
    if (std::ranges::any_of(parcel.fences, &fence_t::held_by_graph)) bytes += total(parcel.ranges);
  }
  return bytes;
}

}  // namespace gantry::detail
