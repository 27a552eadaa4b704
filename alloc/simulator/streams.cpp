// The simulated device's streams, events and graphs.

#include <algorithm>

#include <gantry/context/error.hpp>

#include "simulated_device.hpp"

namespace gantry::sim {

device_t::stream_t& device_t::stream_of(cudaStream_t handle) {
  if (const auto found = handles_.find(handle); found != handles_.end()) return *found->second;
  if (handle == nullptr) handle = cudaStreamLegacy;
  require(handle == cudaStreamLegacy || handle == cudaStreamPerThread, "a dead stream's handle was used");
  stream_t*& stream =
      built_in_[{handle, handle == cudaStreamPerThread ? std::this_thread::get_id() : std::thread::id()}];
  if (stream == nullptr) {
    stream = &streams_.emplace_back();
    stream->index = streams_.size() - 1;
  }
  return *stream;
}

void device_t::queue(range_t range, stream_t& stream) {
  require_backed(range);
  if (stream.capture != 0) {
    graphs_.at(stream.capture).touches.push_back(range);
    return;
  }
  stream.now.tick(stream.index);
  stream.unfinished.push_back(stream.now);
  accesses_.push_back({range, stream.index, stream.now.of(stream.index)});
}

void device_t::finish(const moment_t& moment) {
  done_.join(moment);
  std::erase_if(accesses_,
                [&](const access_t& access) { return access.operation <= done_.of(access.stream); });
  std::erase_if(graphs_, [&](const auto& entry) {
    const graph_t& graph = entry.second;
    if (!graph.destroyed || !done_.includes(graph.last_launch)) return false;
    for (const auto& released : graph.on_release) released();
    return true;
  });
}

void device_t::advance(cudaStream_t stream, std::size_t operations) {
  const std::scoped_lock lock(mutex_);
  auto& unfinished = stream_of(stream).unfinished;
  for (; operations > 0 && !unfinished.empty(); unfinished.pop_front()) {
    if (!done_.includes(unfinished.front())) --operations;
    finish(unfinished.front());
  }
}

std::size_t device_t::host_waits() const {
  const std::scoped_lock lock(mutex_);
  return host_waits_;
}

cudaStream_t device_t::create_stream() {
  const auto lock = enter("create_stream");
  address_t handle = 0x100;
  while (handles_.contains(reinterpret_cast<cudaStream_t>(handle))) handle += 0x10;
  stream_t& stream = streams_.emplace_back();
  stream.index = streams_.size() - 1;
  return handles_.emplace(reinterpret_cast<cudaStream_t>(handle), &stream).first->first;
}

void device_t::destroy_stream(cudaStream_t stream) noexcept {
  const std::scoped_lock lock(mutex_);
  require(handles_.erase(stream) == 1, "a stream was destroyed twice");
}

void device_t::synchronize(cudaStream_t stream) {
  const auto lock = enter("synchronize");
  require(stream_of(stream).capture == 0, "a capturing stream was waited for");
  host_waits_ += done_.includes(stream_of(stream).now) ? 0 : 1;
  finish(stream_of(stream).now);
}

bool device_t::synchronize_device() {
  const auto lock = enter("synchronize_device");
  if (std::ranges::any_of(streams_, [](const stream_t& stream) { return stream.capture != 0; })) return false;
  ++host_waits_;
  moment_t all;
  for (const stream_t& stream : streams_) all.join(stream.now);
  finish(all);
  return true;
}

cudaEvent_t device_t::create_event() {
  const auto lock = enter("create_event");
  return events_.try_emplace(reinterpret_cast<cudaEvent_t>(++last_id_)).first->first;
}

void device_t::destroy_event(cudaEvent_t event) noexcept {
  const std::scoped_lock lock(mutex_);
  require(events_.erase(event) == 1, "an event was destroyed twice");
}

device_t::event_t& device_t::usable_event(cudaEvent_t handle) {
  event_t& event = events_.at(handle);
  if (event.capture == 0) return event;
  require(!graphs_.contains(event.capture) || !graphs_.at(event.capture).capturing,
          "a capture was ruined by the use of its event");
  throw cuda_error_t(cudaErrorCapturedEvent, "cudaEventQuery");
}

bool device_t::record(cudaEvent_t event, cudaStream_t stream) {
  const auto lock = enter("record");
  events_.at(event) = {.moment = stream_of(stream).now, .capture = stream_of(stream).capture};
  return true;
}

bool device_t::enqueue_wait(cudaStream_t stream, cudaEvent_t event) {
  const auto lock = enter("enqueue_wait");
  require(stream_of(stream).capture == 0, "a capture was made to wait for outside work");
  stream_of(stream).now.join(usable_event(event).moment);
  return true;
}

bool device_t::is_done(cudaEvent_t event) {
  const auto lock = enter("is_done");
  event_t& state = usable_event(event);
  return std::exchange(state.queried, true) && done_.includes(state.moment);
}

void device_t::wait(cudaEvent_t event) {
  const auto lock = enter("wait");
  host_waits_ += done_.includes(usable_event(event).moment) ? 0 : 1;
  finish(usable_event(event).moment);
}

bool device_t::is_capturing(cudaStream_t stream) {
  const auto lock = enter("is_capturing");
  return stream_of(stream).capture != 0;
}

std::uint64_t device_t::capture_id(cudaStream_t stream) {
  const auto lock = enter("capture_id");
  return stream_of(stream).capture;
}

void device_t::on_graph_release(cudaStream_t stream, std::function<void()> released) {
  const auto lock = enter("on_graph_release");
  if (stream_of(stream).capture == 0) throw cuda_error_t(cudaErrorIllegalState, "cudaGraphRetainUserObject");
  graphs_.at(stream_of(stream).capture).on_release.push_back(std::move(released));
}

void device_t::begin_capture(cudaStream_t stream) {
  const std::scoped_lock lock(mutex_);
  graphs_.try_emplace(stream_of(stream).capture = ++last_id_);
}

device_t::graph_id_t device_t::end_capture(cudaStream_t stream) {
  const std::scoped_lock lock(mutex_);
  const graph_id_t graph = std::exchange(stream_of(stream).capture, 0);
  graphs_.at(graph).capturing = false;
  return graph;
}

void device_t::launch(graph_id_t graph, cudaStream_t stream) {
  const std::scoped_lock lock(mutex_);
  graph_t& launched = graphs_.at(graph);
  stream_t& target = stream_of(stream);
  target.now.join(launched.last_launch);  // Launches of one graph never overlap.
  for (const range_t& range : launched.touches) queue(range, target);
  launched.last_launch = target.now;
}

void device_t::destroy_graph(graph_id_t graph) {
  const std::scoped_lock lock(mutex_);
  graphs_.at(graph).destroyed = true;
  finish({});
}

}  // namespace gantry::sim
