#include "order/stream_order.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include <gantry/context/error.hpp>

namespace gantry::detail {
namespace {

using state_t = fence_t::state_t;

}  // namespace

stream_order_t::~stream_order_t() {
  notes_.clear();
  for (cudaEvent_t const event : spare_events_) backend_.destroy_event(event);
}

bool stream_order_t::attach(cudaStream_t stream) {
  return stream != cudaStreamPerThread && ++attached_[stream].count == 1;
}

bool stream_order_t::is_attached_once(cudaStream_t stream) const {
  const auto found = attached_.find(stream);
  return found != attached_.end() && found->second.count == 1;
}

void stream_order_t::detach(cudaStream_t stream) {
  const auto found = attached_.find(stream);
  if (found == attached_.end() || --found->second.count > 0) return;
  for (const auto& weak : found->second.unrecorded) {
    const auto fence = weak.lock();
    if (fence && fence->state == state_t::unrecorded) try_record(*fence);
    if (fence && fence->state == state_t::unrecorded) fence->state = state_t::orphaned;
  }
  attached_.erase(found);
}

fences_t stream_order_t::abandon() {
  for (const auto& [stream, attachment] : std::exchange(attached_, {})) {
    for (const auto& weak : attachment.unrecorded) {
      const auto fence = weak.lock();
      if (fence && fence->state == state_t::unrecorded) fence->state = state_t::orphaned;
    }
  }
  fences_t fences{new_fence(nullptr)};
  fences[0]->state = state_t::orphaned;
  for (auto& [block, notes] : std::exchange(notes_, {}))
    std::ranges::move(notes.uses, std::back_inserter(fences));
  return fences;
}

std::shared_ptr<fence_t> stream_order_t::new_fence(cudaStream_t stream) {
  std::shared_ptr<fence_t> fence(new fence_t, [this](fence_t* dead) {
    if (dead->event != nullptr) spare_events_.push_back(dead->event);
    delete dead;
  });
  fence->stream = stream;
  return fence;
}

void stream_order_t::try_record(fence_t& fence) {
  attempt([&] {
    if (backend_.is_capturing(fence.stream)) return;
    if (fence.event == nullptr && spare_events_.empty()) fence.event = backend_.create_event();
    if (fence.event == nullptr) {
      fence.event = spare_events_.back();
      spare_events_.pop_back();
    }
    // The stream's own thread may begin a capture at any moment. An event that lands in one does the capture
    // no harm, as long as it is not used. If that capture has ended already, the query throws.
    if (!backend_.record(fence.event, fence.stream) || backend_.is_capturing(fence.stream)) return;
    fence.state = backend_.is_done(fence.event) ? state_t::passed : state_t::recorded;
  });
}

std::shared_ptr<const std::atomic<bool>> stream_order_t::watch_graph(cudaStream_t stream,
                                                                     std::uint64_t capture) {
  if (const auto found = graphs_.find(capture); found != graphs_.end()) return found->second;
  std::erase_if(graphs_, [](const auto& graph) { return !graph.second->load(); });
  const auto lives = std::make_shared<std::atomic<bool>>(true);
  backend_.on_graph_release(stream, [lives] { *lives = false; });
  return graphs_[capture] = lives;
}

std::shared_ptr<fence_t> stream_order_t::mark(cudaStream_t stream) {
  auto fence = new_fence(stream);
  const auto watch = [&] {
    const std::uint64_t capture = backend_.is_capturing(stream) ? backend_.capture_id(stream) : 0;
    if (capture != 0) fence->graph_lives = watch_graph(stream, capture);
  };
  bool known = attempt(watch);
  if (!known) known = attempt(watch);
  // A device that will not say whether a graph holds the memory has failed for good. It is never reused.
  if (!known) fence->graph_lives = std::make_shared<std::atomic<bool>>(true);
  return place(std::move(fence));
}

std::shared_ptr<fence_t> stream_order_t::place(std::shared_ptr<fence_t> fence) {
  // In a capture this records nothing, though work from before the capture may still be running.
  try_record(*fence);
  if (fence->state != state_t::unrecorded) return fence;
  if (const auto found = attached_.find(fence->stream); found != attached_.end()) {
    auto& unrecorded = found->second.unrecorded;
    if (unrecorded.size() == unrecorded.capacity()) {
      std::erase_if(unrecorded, [](const auto& weak) { return weak.expired(); });
    }
    unrecorded.push_back(fence);
  } else {
    fence->state = state_t::orphaned;
  }
  return fence;
}

void stream_order_t::note_captured(address_t block, cudaStream_t stream, bool idle) {
  const std::uint64_t capture = backend_.capture_id(stream);
  if (capture == 0) return;
  auto fence = new_fence(stream);
  fence->state = state_t::passed;
  fence->graph_lives = watch_graph(stream, capture);
  notes_[block] = {.uses = {std::move(fence)}, .only_capture = idle ? capture : 0};
}

void stream_order_t::note_use(address_t block, cudaStream_t stream) {
  fences_t& uses = notes_[block].uses;
  // A long-lived block may be declared again and again. Queries stop at the first event that is pending.
  for (auto use = uses.begin(); use != uses.end();) {
    if (has_passed(**use)) {
      use = uses.erase(use);
    } else if ((*use)->is_event()) {
      break;
    } else {
      ++use;
    }
  }
  uses.push_back(mark(stream));
}

fences_t stream_order_t::fences_for(address_t block, cudaStream_t stream) {
  auto entry = notes_.extract(block);
  notes_t notes = entry ? std::move(entry.mapped()) : notes_t{};
  bool covered = false;
  if (notes.only_capture != 0) attempt([&] { covered = backend_.capture_id(stream) == notes.only_capture; });
  if (!covered) notes.uses.push_back(mark(stream));
  return std::move(notes.uses);
}

bool stream_order_t::has_passed(fence_t& fence) {
  if (fence.held_by_graph()) return false;
  if (fence.state == state_t::unrecorded) {
    try_record(fence);
  } else if (fence.state == state_t::recorded && backend_.is_done(fence.event)) {
    fence.state = state_t::passed;
  }
  return fence.state == state_t::passed;
}

bool stream_order_t::passes_soon(fence_t& fence) {
  constexpr int polls = 16;
  for (int i = 0; i < polls && fence.is_event(); ++i) has_passed(fence);
  return has_passed(fence);
}

bool stream_order_t::may_wait_for_device(cudaStream_t caller) {
  const auto capturing = [&](const auto& attachment) { return backend_.is_capturing(attachment.first); };
  return !backend_.is_capturing(caller) && std::ranges::none_of(attached_, capturing);
}

void stream_order_t::wait(const fences_t& fences, std::unique_lock<std::mutex>* lock, cudaStream_t caller) {
  std::vector<fence_t*> recorded;
  std::vector<fence_t*> orphaned;
  for (const auto& fence : fences) {
    if (has_passed(*fence) || fence->held_by_graph()) continue;
    if (fence->state == state_t::recorded) recorded.push_back(fence.get());
    if (fence->state == state_t::orphaned) orphaned.push_back(fence.get());
  }
  if (!orphaned.empty() && !may_wait_for_device(caller)) orphaned.clear();

  {
    const std::unique_ptr<std::unique_lock<std::mutex>, decltype([](auto* held) { held->lock(); })> relock(
        lock);
    if (lock != nullptr) lock->unlock();
    // A recorded fence keeps its event for life, so these reads need no lock.
    for (const fence_t* const fence : recorded) backend_.wait(fence->event);
    if (!orphaned.empty() && !backend_.synchronize_device()) orphaned.clear();
  }
  for (fence_t* const fence : recorded) fence->state = state_t::passed;
  for (fence_t* const fence : orphaned) fence->state = state_t::passed;
}

}  // namespace gantry::detail
