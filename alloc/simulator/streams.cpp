// The simulated device's streams and events.

#include <algorithm>

#include <gantry/context/error.hpp>

#include "simulated_device.hpp"

namespace gantry::sim {

void device_t::moment_t::add_to(clock_t& clock) const {
  clock.join(*awaited);
  clock.raise(stream, count);
}

void device_t::moment_t::join(const moment_t& other) {
  auto both = std::make_shared<clock_t>(*awaited);
  other.add_to(*both);
  awaited = std::move(both);
}

device_t::stream_t& device_t::new_stream() {
  const bool reuses = !dead_streams_.empty() && is_over(dead_streams_.front()->now);
  stream_t& stream = reuses ? *dead_streams_.front() : streams_.emplace_back();
  if (reuses) {
    dead_streams_.pop_front();
  } else {
    stream.now.stream = streams_.size() - 1;
  }
  stream.unfinished.clear();
  stream.is_foreign = false;
  stream.id = ++last_id_;
  return stream;
}

device_t::stream_t& device_t::stream_of(cudaStream_t handle) {
  if (const auto found = handles_.find(handle); found != handles_.end()) return *found->second;
  if (handle == nullptr) handle = cudaStreamLegacy;
  require(handle == cudaStreamLegacy || handle == cudaStreamPerThread, "a dead stream's handle was used");
  stream_t*& stream =
      built_in_[{handle, handle == cudaStreamPerThread ? std::this_thread::get_id() : std::thread::id()}];
  if (stream == nullptr) stream = &new_stream();
  return *stream;
}

void device_t::queue(range_t range, stream_t& stream) {
  require_backed(range);
  if (stream.capture != 0) {
    auto* const node = reinterpret_cast<cudaGraphNode_t>(++last_id_);
    nodes_[node] = {range, std::exchange(stream.frontier, {node})};
    graphs_.at(stream.capture).nodes.push_back(node);
    note({.range = range, .graph = stream.capture, .node = node});
    return;
  }
  ++stream.now.count;
  while (!stream.unfinished.empty() && stream.unfinished.front().count <= done_.of(stream.now.stream)) {
    stream.unfinished.pop_front();
  }
  stream.unfinished.push_back(stream.now);
  note({range, stream.now.stream, stream.now.count});
}

bool device_t::is_over(const std::optional<moment_t>& moment) const {
  return !moment || (moment->count <= done_.of(moment->stream) && done_.includes(*moment->awaited));
}

void device_t::finish(const std::optional<moment_t>& moment) {
  if (moment) moment->add_to(done_);
  destroyed_graphs_.remove_if([&](const graph_t& graph) {
    if (!is_over(graph.last_launch)) return false;
    for (const auto& released : graph.on_release) released();
    return true;
  });
}

void device_t::advance(cudaStream_t stream, std::size_t operations) {
  const std::scoped_lock lock(mutex_);
  auto& unfinished = stream_of(stream).unfinished;
  std::optional<moment_t> last;
  for (; operations > 0 && !unfinished.empty(); unfinished.pop_front()) {
    last = std::move(unfinished.front());
    if (last->count > done_.of(last->stream)) --operations;
  }
  finish(last);
}

void device_t::follow(cudaStream_t stream, cudaStream_t other) {
  const std::scoped_lock lock(mutex_);
  stream_t& follower = stream_of(stream);
  const stream_t& leader = stream_of(other);
  require(follower.capture == 0 || follower.capture == leader.capture,
          "a capture was made to wait for outside work");
  if (leader.capture == 0) {
    follower.now.join(leader.now);
    return;
  }
  if (std::exchange(follower.capture, leader.capture) == 0)
    graphs_.at(leader.capture).streams.push_back(&follower);
  nodes_t both = leader.frontier;
  std::ranges::copy_if(follower.frontier, std::back_inserter(both),
                       [&](cudaGraphNode_t node) { return std::ranges::count(leader.frontier, node) == 0; });
  follower.frontier = std::move(both);
}

std::size_t device_t::host_waits() const {
  const std::scoped_lock lock(mutex_);
  return host_waits_;
}

cudaStream_t device_t::create_stream() {
  const auto lock = enter("create_stream");
  address_t handle = 0x100 + (static_cast<address_t>(options_.ordinal) << 32);
  while (handles_.contains(reinterpret_cast<cudaStream_t>(handle))) handle += 0x10;
  return handles_.emplace(reinterpret_cast<cudaStream_t>(handle), &new_stream()).first->first;
}

cudaStream_t device_t::create_foreign_stream() {
  cudaStream_t const stream = create_stream();
  const std::scoped_lock lock(mutex_);
  stream_of(stream).is_foreign = true;
  return stream;
}

void device_t::destroy_stream(cudaStream_t stream) noexcept {
  const std::scoped_lock lock(mutex_);
  const auto entry = handles_.extract(stream);
  require(!entry.empty(), "a stream was destroyed twice");
  if (entry) dead_streams_.push_back(entry.mapped());
}

void device_t::synchronize(cudaStream_t stream) {
  const auto lock = enter("synchronize");
  require(stream_of(stream).capture == 0, "a capturing stream was waited for");
  host_waits_ += is_over(stream_of(stream).now) ? 0 : 1;
  finish(stream_of(stream).now);
}

std::uint64_t device_t::stream_id(cudaStream_t stream) {
  const auto lock = enter("stream_id");
  require(stream_of(stream).capture == 0, "a capture was ruined by asking for its stream's id");
  return stream_of(stream).id;
}

void device_t::finish_device() {
  ++host_waits_;
  for (stream_t& stream : streams_) {
    if (stream.is_foreign) continue;
    stream.now.add_to(done_);
    stream.unfinished.clear();
  }
  finish({});
}

bool device_t::synchronize_device() {
  const auto lock = enter("synchronize_device");
  if (std::ranges::any_of(streams_, [](const stream_t& stream) { return stream.capture != 0; })) return false;
  finish_device();
  return true;
}

void device_t::drain() {
  const auto lock = enter("drain");
  finish_device();
}

cudaEvent_t device_t::create_event() {
  const auto lock = enter("create_event");
  return events_.try_emplace(reinterpret_cast<cudaEvent_t>(++last_id_)).first->first;
}

cudaEvent_t device_t::create_event_for(cudaStream_t stream) {
  cudaEvent_t const event = create_event();
  const std::scoped_lock lock(mutex_);
  events_.at(event).is_foreign = stream_of(stream).is_foreign;
  return event;
}

void device_t::destroy_event(cudaEvent_t event) noexcept {
  const std::scoped_lock lock(mutex_);
  require(events_.erase(event) == 1, "an event was destroyed twice");
}

device_t::event_t& device_t::usable_event(cudaEvent_t handle) {
  event_t& event = events_.at(handle);
  if (event.capture == 0) return event;
  require(!graphs_.contains(event.capture) || graphs_.at(event.capture).streams.empty(),
          "a capture was ruined by the use of its event");
  throw cuda_error_t(cudaErrorCapturedEvent, "cudaEventQuery");
}

bool device_t::record(cudaEvent_t event, cudaStream_t stream) {
  const auto lock = enter("record");
  const stream_t& target = stream_of(stream);
  event_t& state = events_.at(event);
  if (state.is_foreign != target.is_foreign)
    throw cuda_error_t(cudaErrorInvalidResourceHandle, "cudaEventRecord");
  state = {.moment = target.now, .is_foreign = state.is_foreign, .capture = target.capture};
  return true;
}

bool device_t::enqueue_wait(cudaStream_t stream, cudaEvent_t event) {
  const auto lock = enter("enqueue_wait");
  require(stream_of(stream).capture == 0, "a capture was made to wait for outside work");
  if (const auto& moment = usable_event(event).moment) stream_of(stream).now.join(*moment);
  return true;
}

bool device_t::is_done(cudaEvent_t event) {
  const auto lock = enter("is_done");
  event_t& state = usable_event(event);
  return std::exchange(state.queried, true) && is_over(state.moment);
}

void device_t::wait(cudaEvent_t event) {
  const auto lock = enter("wait");
  host_waits_ += is_over(usable_event(event).moment) ? 0 : 1;
  finish(usable_event(event).moment);
}

bool device_t::wait_for(cudaEvent_t event, std::chrono::milliseconds time) {
  if (!is_stuck && time.count() > 0) wait(event);
  const auto lock = enter("wait_for");
  host_waits_ += is_stuck && time.count() > 0 ? 1 : 0;
  return is_over(usable_event(event).moment);
}

bool device_t::record_device(cudaEvent_t event) {
  const auto lock = enter("record_device");
  moment_t all;
  for (const stream_t& stream : streams_) {
    require(stream.capture == 0, "a capture was ruined by an event for the whole device");
    if (!stream.is_foreign) all.join(stream.now);
  }
  events_.at(event) = {.moment = all};
  return true;
}

}  // namespace gantry::sim
