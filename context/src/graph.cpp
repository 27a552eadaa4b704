#include <gantry/context/graph.hpp>

#include <stdexcept>

#include <gantry/context/capture.hpp>
#include <gantry/context/detail/stream_kind.hpp>
#include <gantry/context/device.hpp>
#include <gantry/context/error.hpp>

namespace gantry {

graph_t capture(context_t& context, const std::function<void()>& work) {
  if (context.is_host()) throw std::invalid_argument("gantry: a host context cannot capture a graph");
  graph_t result;
  result.context_ = &context;
  result.lifetime_ = context.lifetime();
  result.device_ = context.device();
  const device_guard_t guard(result.device_);
  cudaStream_t const stream = context.stream();
  if (detail::is_legacy(stream)) {
    throw std::invalid_argument("gantry: stream 0 cannot be captured; let the context own its stream");
  }
  if (is_capturing(stream)) throw std::logic_error("gantry: this context is already in a graph capture");

  const auto end_capture = [&] {
    cudaGraph_t graph = nullptr;
    const cudaError_t code = cudaStreamEndCapture(stream, &graph);
    if (detail::succeeded(code)) result.graph_ = {graph, {result.device_}};
    return code;
  };
  // This mode catches the unsafe calls of `work`, and bars none in other threads.
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "cudaStreamBeginCapture");
  try {
    work();
  } catch (...) {
    end_capture();
    throw;
  }
  check(end_capture(), "cudaStreamEndCapture");

  // An urgent graph stays so on any stream. Any other takes the priority of the stream that replays it.
  const unsigned flags =
      detail::stream_kind_t::of(stream).priority != 0 ? cudaGraphInstantiateFlagUseNodePriority : 0;
  cudaGraphExec_t executable = nullptr;
  const detail::relaxed_capture_t relaxed;
  detail::with_room([&] {
    check(cudaGraphInstantiateWithFlags(&executable, result.graph(), flags), "cudaGraphInstantiateWithFlags");
  });
  result.executable_ = {executable, {result.device_}};
  return result;
}

void graph_t::replay() const {
  if (lifetime_.expired()) throw std::logic_error("gantry: this graph is empty, or has outlived its context");
  replay(*context_);
}

void graph_t::replay(context_t& context) const {
  if (!executable_) throw std::logic_error("gantry: this graph is empty");
  if (context.device() != device_)
    throw std::invalid_argument("gantry: this graph belongs to another device");
  const device_guard_t guard(device_);
  cudaStream_t const stream = context.stream();
  if (is_capturing(stream)) throw std::logic_error("gantry: a graph cannot be replayed in a graph capture");
  detail::with_room([&] { check(cudaGraphLaunch(executable(), stream), "cudaGraphLaunch"); });
}

}  // namespace gantry
