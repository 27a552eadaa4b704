#include "order/quarantine.hpp"

#include <algorithm>
#include <utility>

namespace gantry::detail {

using state_t = fence_t::state_t;

namespace {

/// Old events are the quickest to get past, then the whole device, then graphs.
auto hardness(const fence_ptr_t& fence) { return std::pair(fence->state, fence->serial); }

}  // namespace

void quarantine_t::add(ranges_t ranges, fences_t fences, stream_key_t freed_on) {
  if (allows_undeclared_uses_ && freed_on != 0) fences.push_back(order_.undeclared(freed_on));
  parcels_t added;
  parcel_t& parcel = added.emplace_back(parcel_t{std::move(ranges), std::move(fences)});
  for (const range_t& range : parcel.ranges) parcel.bytes += range.size;
  std::ranges::sort(parcel.fences, {}, hardness);
  stream_key_t stream = 0;
  for (const fence_ptr_t& fence : parcel.fences) {
    if (fence->state == state_t::passed || fence->state == state_t::graph) continue;
    if (stream != 0 && fence->stream != stream) parcel.is_mixed = true;
    stream = fence->stream;
  }
  bytes_ += parcel.bytes;
  file_first(added);
}

quarantine_t::queue_key_t quarantine_t::key_for(const parcel_t& parcel) {
  if (parcel.fences.empty()) return {};
  const fence_t& fence = *parcel.fences.back();
  return {fence.state, fence.state == state_t::orphaned ? 0 : fence.stream, parcel.is_mixed};
}

/// Moves the first of `parcels` to where it belongs.
void quarantine_t::file_first(parcels_t& parcels) {
  parcel_t& parcel = parcels.front();
  while (!parcel.fences.empty() && parcel.fences.back()->state == state_t::passed) parcel.fences.pop_back();
  const queue_key_t key = key_for(parcel);
  fence_t* const graph = key.state == state_t::graph ? parcel.fences.back().get() : nullptr;
  parcels_t& place = graph != nullptr ? graphs_[graph] : queues_[key];
  if (graph != nullptr && place.empty()) {
    graph->on_release.emplace_back([this, graph] {
      for (parcels_t held = std::move(graphs_.extract(graph).mapped()); !held.empty(); file_first(held)) {
        graph_bytes_ -= held.front().bytes;
      }
    });
  }
  if (graph != nullptr) graph_bytes_ += parcel.bytes;
  place.splice(place.end(), parcels, parcels.begin());
}

/// Hands over the idle parcels at the head of a queue. True if that was all, and the queue is gone.
bool quarantine_t::poll(queues_t::iterator queue) {
  parcels_t& parcels = queue->second;
  // If the newest has passed, the order may spare the others their queries.
  if (parcels.size() > 2 && !parcels.back().fences.empty()) order_.has_passed(*parcels.back().fences.back());
  while (!parcels.empty()) {
    parcel_t& parcel = parcels.front();
    while (!parcel.fences.empty() && order_.has_passed(*parcel.fences.back())) parcel.fences.pop_back();
    if (!parcel.fences.empty()) {
      if (key_for(parcel) == queue->first) return false;
      file_first(parcels);
      continue;
    }
    for (; !parcel.ranges.empty(); parcel.ranges.pop_back()) receive_(parcel.ranges.back());
    bytes_ -= parcel.bytes;
    parcels.pop_front();
  }
  queues_.erase(queue);
  return true;
}

quarantine_t::queues_t::iterator quarantine_t::next_in_turn() {
  auto queue = queues_.upper_bound(last_turn_);
  if (queue == queues_.end()) queue = queues_.begin();
  last_turn_ = queue->first;
  return queue;
}

void quarantine_t::collect(stream_key_t first, std::size_t patience) {
  order_.poll_graphs();
  for (const queue_key_t key : {queue_key_t{}, queue_key_t{state_t::recorded, first}}) {
    if (const auto queue = queues_.find(key); queue != queues_.end()) poll(queue);
  }
  for (std::size_t left = queues_.size(); left > 0 && patience > 0; --left) {
    if (!poll(next_in_turn())) --patience;
  }
}

bool quarantine_t::lend(stream_key_t stream, lender_t lender,
                        const std::function<bool(const ranges_t&, const fences_t&)>& take) {
  const auto lend_from = [&](queues_t::iterator queue) {
    if (queue == queues_.end()) return false;
    const parcel_t& parcel = queue->second.front();
    const auto is_no_bar = [&](const fence_ptr_t& fence) {
      if (order_.has_passed(*fence) || fence->state == state_t::undeclared) return true;
      return fence->state == state_t::recorded && (!allows_undeclared_uses_ || fence->stream == stream);
    };
    if (!std::ranges::all_of(parcel.fences, is_no_bar) || !take(parcel.ranges, parcel.fences)) return false;
    bytes_ -= parcel.bytes;
    queue->second.pop_front();
    if (queue->second.empty()) queues_.erase(queue);
    return true;
  };
  if (allows_undeclared_uses_) {
    return lend_from(queues_.find({state_t::undeclared, stream, false})) ||
           lend_from(queues_.find({state_t::undeclared, stream, true}));
  }
  if (lend_from(queues_.find({state_t::recorded, stream}))) return true;
  for (std::size_t left = lender == lender_t::any_stream ? queues_.size() : 0; left > 0; --left) {
    if (lend_from(next_in_turn())) return true;
  }
  return false;
}

void quarantine_t::disown(stream_key_t stream, std::uint64_t serial) {
  for (const bool is_mixed : {false, true}) {
    const auto queue = queues_.find({state_t::undeclared, stream, is_mixed});
    if (queue == queues_.end()) continue;
    parcels_t& parcels = queue->second;
    while (!parcels.empty() && parcels.front().fences.back()->serial <= serial) {
      parcels.front().fences.back()->state = state_t::orphaned;
      file_first(parcels);
    }
    if (parcels.empty()) queues_.erase(queue);
  }
}

void quarantine_t::wait_for_all(lock_t* lock) {
  collect();
  fences_t fences;
  for (const auto& [key, parcels] : queues_) {
    for (const parcel_t& parcel : parcels)
      fences.insert(fences.end(), parcel.fences.begin(), parcel.fences.end());
  }
  order_.wait(fences, lock);
  collect();
}

bool quarantine_t::wait_for_oldest(lock_t* lock, std::uint64_t serial) {
  fence_ptr_t oldest;
  for (const auto& [key, parcels] : queues_) {
    const fences_t& fences = parcels.front().fences;
    if (fences.empty() || fences.back()->serial > serial) continue;
    if (!oldest || hardness(fences.back()) < hardness(oldest)) oldest = fences.back();
  }
  if (oldest) order_.wait({oldest}, lock);
  collect();
  return oldest != nullptr;
}

}  // namespace gantry::detail
