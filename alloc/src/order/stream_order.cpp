#include "order/stream_order.hpp"

#include <algorithm>
#include <utility>

namespace gantry::detail {

using state_t = fence_t::state_t;

/// The captures whose graphs have gone. The driver tells of them on a thread of its own, at any later time.
struct stream_order_t::inbox_t {
  std::mutex mutex;
  std::vector<std::uint64_t> captures;
  std::atomic<bool> has_news = false;
};

fence_t::~fence_t() {
  if (event == nullptr) return;
  if (is_foreign) {
    order.destroy(event);
  } else {
    order.recycle(event);
  }
}

stream_order_t::~stream_order_t() {
  attached_.clear();
  for (cudaEvent_t const event : spare_events_) destroy(event);
}

void stream_order_t::attach(cudaStream_t stream) {
  if (stream == cudaStreamPerThread || is_cache(stream)) return;
  attachment_t& attachment = attached_[key_of(stream)];
  if (attachment.count++ == 0) attachment.since = serial_;
}

void stream_order_t::detach(cudaStream_t stream) {
  const auto found = attached_.find(key_of(stream));
  if (found == attached_.end() || --found->second.count > 0) return;
  const fence_ptr_t fence = attached_.extract(found).mapped().deferred;
  if (!fence || fence->state != state_t::deferred) return;
  fence->state = state_t::orphaned;
  if (is_surely_eager(backend_, stream)) attempt([&] { record(*fence, stream); });
}

int stream_order_t::attachments(cudaStream_t stream) const {
  if (is_cache(stream)) return 1;
  const auto found = attached_.find(key_of(stream));
  return found == attached_.end() ? 0 : found->second.count;
}

fence_ptr_t stream_order_t::abandon() {
  for (const auto& [stream, attachment] : std::exchange(attached_, {})) {
    const fence_ptr_t& fence = attachment.deferred;
    if (fence && fence->state == state_t::deferred) fence->state = state_t::orphaned;
  }
  return orphan();
}

fence_ptr_t stream_order_t::make_fence(state_t state, stream_key_t stream) {
  auto fence = std::make_shared<fence_t>(*this, state);
  fence->serial = ++serial_;
  fence->stream = stream;
  return fence;
}

fence_ptr_t stream_order_t::undeclared(stream_key_t stream) {
  spans_devices_ = true;
  return make_fence(state_t::undeclared, stream);
}

fence_ptr_t stream_order_t::defer(cudaStream_t stream) {
  const auto found = attached_.find(key_of(stream));
  if (found == attached_.end()) return make_fence(state_t::orphaned, key_of(stream));
  // One event will serve all that has been deferred on the stream by then.
  fence_ptr_t& fence = found->second.deferred;
  if (!fence || fence->state != state_t::deferred) fence = make_fence(state_t::deferred, key_of(stream));
  fence->serial = ++serial_;
  return fence;
}

void stream_order_t::record(fence_t& fence, cudaStream_t stream) {
  if (fence.event == nullptr) {
    if (spare_events_.empty()) spare_events_.push_back(backend_.create_event());
    fence.event = spare_events_.back();
    spare_events_.pop_back();
  }
  try {
    if (!record_eagerly(backend_, fence.event, stream)) return;
  } catch (const cuda_error_t& error) {
    if (error.code() != cudaErrorInvalidResourceHandle || fence.is_foreign) throw;
    // An event can be recorded only where it was made, and this stream lives elsewhere.
    recycle(std::exchange(fence.event, backend_.create_event_for(stream)));
    fence.is_foreign = true;
    if (!record_eagerly(backend_, fence.event, stream)) return;
  }
  fence.state = state_t::recorded;
  fence.serial = ++serial_;
}

fence_ptr_t stream_order_t::adopt(cudaEvent_t event, stream_key_t stream) {
  fence_ptr_t fence = make_fence(state_t::recorded, stream);
  fence->event = event;
  return fence;
}

void stream_order_t::recycle(cudaEvent_t event) noexcept {
  constexpr std::size_t most_spares = 1024;
  if (spare_events_.size() < most_spares) {
    spare_events_.push_back(event);
  } else {
    destroy(event);
  }
}

fence_ptr_t stream_order_t::graph_of(cudaStream_t stream, std::uint64_t capture) {
  if (const auto found = graphs_.find(capture); found != graphs_.end()) return found->second;
  if (!inbox_) inbox_ = std::make_shared<inbox_t>();
  backend_.on_graph_release(stream, [inbox = inbox_, capture] {
    const std::scoped_lock lock(inbox->mutex);
    inbox->captures.push_back(capture);
    inbox->has_news = true;
  });
  return graphs_[capture] = make_fence(state_t::graph, 0);
}

void stream_order_t::poll_graphs() {
  if (!inbox_ || !inbox_->has_news) return;
  std::unique_lock lock(inbox_->mutex);
  inbox_->has_news = false;
  const std::vector<std::uint64_t> captures = std::exchange(inbox_->captures, {});
  lock.unlock();
  for (const std::uint64_t capture : captures) {
    const fence_ptr_t fence = graphs_.extract(capture).mapped();
    fence->state = state_t::passed;
    for (const auto& call : std::exchange(fence->on_release, {})) call();
  }
}

uses_t stream_order_t::first_use(cudaStream_t stream, bool capturing) {
  uses_t uses{.stream = key_of(stream), .capture = capturing ? backend_.capture_id(stream) : 0};
  if (uses.capture != 0) uses.fences = {graph_of(stream, uses.capture)};
  return uses;
}

bool stream_order_t::add_use(uses_t& uses, cudaStream_t stream) {
  if (is_cache(stream)) return false;  // Its work is all undeclared.
  const bool capturing = backend_.is_capturing(stream);
  const std::uint64_t capture = capturing ? backend_.capture_id(stream) : 0;
  if (capture != 0 && capture == uses.capture) return false;
  fences_t& fences = uses.fences;
  if (!fences.empty() && has_passed(*fences.back())) fences.pop_back();
  if (fences.size() > 1 && fences.size() + 2 > fences.capacity()) prune(fences);
  if (capture != 0) fences.push_back(graph_of(stream, capture));
  fences.push_back(defer(stream));
  if (!capturing) record(*fences.back(), stream);
  return capturing;
}

void stream_order_t::declare_use(uses_t& uses, cudaStream_t stream) {
  add_use(uses, stream);
  // Only an event would have shown which device the stream is on.
  if (key_of(stream) != uses.stream && !uses.fences.empty() && uses.fences.back()->state == state_t::orphaned)
    spans_devices_ = true;
}

/// A long-lived block may be declared again and again. This leaves room for as many fences as it keeps, so
/// each costs constant time on average.
void stream_order_t::prune(fences_t& fences) {
  std::ranges::sort(fences, std::greater(), &fence_t::serial);
  fences.erase(std::ranges::unique(fences).begin(), fences.end());
  fences_t kept;
  bool has_orphan = false;  // The wait that passes the newest passes them all.
  for (const fence_ptr_t& fence : fences) {
    if (has_passed(*fence) || (fence->state == state_t::orphaned && std::exchange(has_orphan, true)))
      continue;
    kept.push_back(fence);
  }
  kept.reserve(2 * kept.size() + 2);
  fences = std::move(kept);
}

fences_t stream_order_t::last_use(uses_t uses, cudaStream_t stream) {
  const auto add = [&] {
    // A wait in a capture orders only nodes, so this stream does not follow the earlier work of the block's
    // own.
    if (add_use(uses, stream) && key_of(stream) != uses.stream) uses.fences.push_back(orphan());
  };
  bool known = attempt(add);
  if (!known) known = attempt(add);
  // A device that cannot say twice over what may touch the block has failed for good. It is never reused.
  if (!known) uses.fences.push_back(make_fence(state_t::graph, 0));
  return std::move(uses.fences);
}

bool stream_order_t::has_passed(fence_t& fence) {
  const bool outlasts_drain =
      fence.state == state_t::graph || (fence.state == state_t::recorded && fence.is_foreign);
  if (!outlasts_drain && fence.serial <= drained_) fence.state = state_t::passed;
  if (fence.state == state_t::deferred) {
    auto* const stream = static_cast<cudaStream_t>(pointer_to(fence.stream));
    if (!backend_.is_capturing(stream)) record(fence, stream);
  }
  if (fence.state == state_t::recorded) query(fence);
  return fence.state == state_t::passed;
}

void stream_order_t::query(fence_t& fence) try {
  const auto found = attached_.find(fence.stream);
  const bool in_line = found != attached_.end() && fence.serial > found->second.since;
  const bool is_implied = in_line && fence.serial <= found->second.passed;
  if (!is_implied && !backend_.is_done(fence.event)) return;
  fence.state = state_t::passed;
  if (in_line) found->second.passed = std::max(found->second.passed, fence.serial);
} catch (const cuda_error_t& error) {
  if (error.code() != cudaErrorCapturedEvent) throw;
  fence.state = state_t::orphaned;  // A whole capture came and went around the recording.
  if (!fence.is_foreign) return;
  fence.serial = ++serial_;  // No wait so far need have covered its device.
  spans_devices_ = true;
}

void stream_order_t::wait(const fences_t& fences, lock_t* lock) {
  std::vector<fence_t*> recorded;
  bool drain = false;
  for (const fence_ptr_t& fence : fences) {
    if (has_passed(*fence) || fence->state == state_t::graph) continue;
    if (fence->state == state_t::recorded) {
      recorded.push_back(fence.get());
    } else {
      drain = true;
    }
  }
  if (recorded.empty() && !drain) return;
  const std::uint64_t start = serial_;
  const bool drains_others = drain && spans_devices_;
  unlocked(lock, [&] {
    // A recorded fence keeps its event for life, so these reads need no lock.
    for (const fence_t* const fence : recorded) backend_.wait(fence->event);
    if (drain) backend_.drain();
    if (drains_others) std::ranges::for_each(backend_.other_devices(), &backend_t::drain);
  });
  for (fence_t* const fence : recorded) fence->state = state_t::passed;
  if (drain) note_drain(start);
}

}  // namespace gantry::detail
