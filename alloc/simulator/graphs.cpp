// The simulated device's captures and graphs.

#include <algorithm>

#include <gantry/context/error.hpp>

#include "simulated_device.hpp"

namespace gantry::sim {

bool device_t::is_capturing(cudaStream_t stream) {
  const auto lock = enter("is_capturing");
  return stream_of(stream).capture != 0;
}

std::uint64_t device_t::capture_id(cudaStream_t stream) {
  const auto lock = enter("capture_id");
  return stream_of(stream).capture;
}

std::vector<cudaGraphNode_t> device_t::capture_frontier(cudaStream_t stream) {
  const auto lock = enter("capture_frontier");
  return stream_of(stream).frontier;
}

void device_t::set_frontier(cudaStream_t stream, std::vector<cudaGraphNode_t> nodes) {
  const std::scoped_lock lock(mutex_);
  stream_of(stream).frontier = std::move(nodes);
}

std::vector<cudaGraphNode_t> device_t::dependencies(cudaGraphNode_t node) {
  const auto lock = enter("dependencies");
  return nodes_.at(node).dependencies;
}

/// A plain search, so that it shares no idea with the pool's. Older nodes have lower handles.
bool device_t::precedes(cudaGraphNode_t node, nodes_t frontier) const {
  std::set<cudaGraphNode_t> left(frontier.begin(), frontier.end());
  while (!left.empty() && *left.rbegin() > node) {
    const nodes_t& parents = nodes_.at(left.extract(std::prev(left.end())).value()).dependencies;
    left.insert(parents.begin(), parents.end());
  }
  return left.contains(node);
}

void device_t::on_graph_release(cudaStream_t stream, std::function<void()> released) {
  const auto lock = enter("on_graph_release");
  if (stream_of(stream).capture == 0) throw cuda_error_t(cudaErrorIllegalState, "cudaGraphRetainUserObject");
  graphs_.at(stream_of(stream).capture).on_release.push_back(std::move(released));
}

void device_t::begin_capture(cudaStream_t stream) {
  const std::scoped_lock lock(mutex_);
  stream_t& origin = stream_of(stream);
  graphs_[origin.capture = ++last_id_].streams = {&origin};
}

device_t::graph_id_t device_t::end_capture(cudaStream_t stream) {
  const std::scoped_lock lock(mutex_);
  const graph_id_t graph = stream_of(stream).capture;
  for (stream_t* const member : std::exchange(graphs_.at(graph).streams, {})) {
    member->capture = 0;
    member->frontier.clear();
  }
  return graph;
}

void device_t::launch(graph_id_t graph, cudaStream_t stream) {
  const std::scoped_lock lock(mutex_);
  graph_t& launched = graphs_.at(graph);
  stream_t& target = stream_of(stream);
  if (launched.last_launch) target.now.join(*launched.last_launch);  // Launches of one graph never overlap.
  for (cudaGraphNode_t const node : launched.nodes) queue(nodes_.at(node).range, target);
  launched.last_launch = target.now;
}

void device_t::destroy_graph(graph_id_t graph) {
  const std::scoped_lock lock(mutex_);
  for (cudaGraphNode_t const node : graphs_.at(graph).nodes) nodes_.erase(node);
  destroyed_graphs_.push_back(std::move(graphs_.extract(graph).mapped()));
  finish({});
}

}  // namespace gantry::sim
