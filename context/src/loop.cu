// A loop pauses the capture, adds a conditional WHILE node, and captures the body on the same stream, so that
// any library which holds that stream follows.
//
// A body is not captured straight into the node's graph: if that capture failed, the driver would free the
// graph under the node and crash. It is captured in pieces, each of which is copied in as a child graph.
// Those may hold no conditional node, so an inner loop ends one piece, and the next begins after it.

#include <gantry/context/loop.hpp>

#include <algorithm>
#include <array>
#include <optional>
#include <stdexcept>
#include <vector>

#include <gantry/context/buffer.hpp>
#include <gantry/context/capture.hpp>
#include <gantry/context/copy.hpp>
#include <gantry/context/detail/driver.hpp>
#include <gantry/context/detail/kernel.hpp>
#include <gantry/context/detail/stream_kind.hpp>

#include "captures.hpp"

namespace gantry::detail {
namespace {

__global__ void set_condition(cudaGraphConditionalHandle handle, const unsigned char* flag,
                              std::size_t bytes) {
  unsigned any = 0;
  for (std::size_t i = 0; i < bytes; ++i) any |= flag[i];
  cudaGraphSetConditional(handle, any != 0 ? 1 : 0);
}

const listed_kernel_t listed(set_condition);

/// A conditional node and its handle belong to the current driver context, and so must the kernels in its
/// body. On a partition, that has to be the green context.
void in_context_of(const stream_kind_t& kind, const std::function<cudaError_t()>& call, const char* name) {
  if (kind.green == nullptr) {
    check(call(), name);
    return;
  }
  CUcontext green = nullptr;
  check_driver(GANTRY_DRIVER_SINCE(12050, cuCtxFromGreenCtx)(&green, kind.green), "cuCtxFromGreenCtx");
  check_driver(GANTRY_DRIVER(cuCtxPushCurrent)(green), "cuCtxPushCurrent");
  const cudaError_t code = call();
  GANTRY_DRIVER(cuCtxPopCurrent)(&green);
  check(code, name);
}

void refuse_open_forks(cudaStream_t stream) {
  if (!has_open_fork(stream)) return;
  throw std::logic_error(
      "gantry: in a graph capture, no fork may be open where a loop_while begins or its body ends: join it "
      "first, and fork inside the body");
}

/// A graph that a stream captures into with pauses: the caller's, or the body of a loop.
class sequence_t {
 public:
  /// The graph that the stream is capturing now.
  explicit sequence_t(cudaStream_t stream)
      : stream_(stream), graph_(capture_point(stream).graph), root_(graph_) {}
  /// A body, which starts out paused.
  sequence_t(cudaGraph_t body, const sequence_t& outer)
      : stream_(outer.stream_), graph_(body), root_(outer.root_) {}

  bool is_capturing_on(cudaStream_t stream) const { return stream == stream_ && piece_.has_value(); }
  cudaGraph_t graph() const { return graph_; }

  void pause() {
    const auto last = capture_point(stream_).last;
    if (graph_ == root_) last_.assign(last.begin(), last.end());
    cudaGraph_t captured = nullptr;
    piece_.reset();
    check(cudaStreamEndCapture(stream_, &captured), "pausing the capture for loop_while");
    if (graph_ == root_) return;
    const std::unique_ptr<CUgraph_st, destroy_with_t<cudaGraphDestroy>> piece(captured);
    cudaGraphNode_t node = nullptr;
    check(cudaGraphAddChildGraphNode(&node, graph_, last_.data(), last_.size(), captured),
          "cudaGraphAddChildGraphNode");
    last_ = {node};
  }

  void resume() {
    constexpr cudaStreamCaptureMode mode = cudaStreamCaptureModeThreadLocal;
    if (graph_ == root_) {
      check(cudaStreamBeginCaptureToGraph(stream_, graph_, last_.data(), nullptr, last_.size(), mode),
            "cudaStreamBeginCaptureToGraph");
    } else {
      check(cudaStreamBeginCapture(stream_, mode), "cudaStreamBeginCapture");
      piece_.emplace(capture_point(stream_).graph, root_);
    }
  }

  /// Pauses a body, and keeps nothing of its current piece.
  void drop_piece() {
    piece_.reset();
    cudaGraph_t captured = nullptr;
    if (succeeded(cudaStreamEndCapture(stream_, &captured))) succeeded(cudaGraphDestroy(captured));
  }

  /// While it is paused. Returns the body.
  cudaGraph_t add_while_node(cudaGraphConditionalHandle handle, const stream_kind_t& kind) {
    cudaGraphNodeParams loop{};
    loop.type = cudaGraphNodeTypeConditional;
    loop.conditional.handle = handle;
    loop.conditional.type = cudaGraphCondTypeWhile;
    loop.conditional.size = 1;
    cudaGraphNode_t node = nullptr;
#if CUDART_VERSION >= 13000
    const auto add = [&] {
      return cudaGraphAddNode(&node, graph_, last_.data(), nullptr, last_.size(), &loop);
    };
#else
    const auto add = [&] { return cudaGraphAddNode(&node, graph_, last_.data(), last_.size(), &loop); };
#endif
    in_context_of(kind, add, "cudaGraphAddNode");
    last_ = {node};
    return loop.conditional.phGraph_out[0];
  }

 private:
  cudaStream_t stream_;
  cudaGraph_t graph_;
  cudaGraph_t root_;
  std::vector<cudaGraphNode_t> last_;
  std::optional<graph_piece_t> piece_;
};

/// The body that this thread is capturing. No other thread can pause it.
thread_local sequence_t* innermost = nullptr;

void capture_loop(const void* flag, std::size_t bytes, context_t& context,
                  const std::function<void()>& work) {
  check_reachable(flag, nullptr, memory_space_host, context);
  const kernel_t kernel(set_condition, context);
  cudaStream_t const stream = context.stream();
  refuse_open_forks(stream);
  const stream_kind_t kind = stream_kind_t::of(stream);
  sequence_t callers(stream);
  sequence_t* const enclosing = innermost;
  sequence_t& outer = enclosing != nullptr && enclosing->is_capturing_on(stream) ? *enclosing : callers;

  cudaGraphConditionalHandle handle{};
  in_context_of(
      kind, [&] { return cudaGraphConditionalHandleCreate(&handle, outer.graph()); },
      "cudaGraphConditionalHandleCreate");
  const auto test_flag = [&](std::size_t flag_bytes) {
    std::array<void*, 3> arguments{&handle, static_cast<void*>(&flag), &flag_bytes};
    kernel.launch({.grid = 1, .block = 1}, stream, arguments.data(), false);
  };
  test_flag(bytes);
  outer.pause();
  std::optional<sequence_t> body;
  try {
    innermost = &body.emplace(outer.add_while_node(handle, kind), outer);
    body->resume();
    work();
    refuse_open_forks(stream);
    test_flag(bytes);
    body->pause();
  } catch (...) {
    innermost = enclosing;
    if (body) {  // If the caller goes on with the capture, the loop must at least end.
      body->drop_piece();
      body->resume();
      test_flag(0);
      body->pause();
    }
    outer.resume();
    throw;
  }
  innermost = enclosing;
  outer.resume();
}

bool is_set(const void* flag, std::size_t bytes, context_t& context) {
  std::array<unsigned char, 16> value{};
  download_bytes(value.data(), flag, bytes, context, "loop_while");
  return std::ranges::any_of(value, [](unsigned char byte) { return byte != 0; });
}

}  // namespace

void loop_while(const void* flag, std::size_t flag_bytes, context_t& context,
                const std::function<void()>& body) {
  if (flag == nullptr) throw std::invalid_argument("gantry: loop_while got a null pointer");
  if (is_capturing(context)) {
    capture_loop(flag, flag_bytes, context, body);
  } else {
    while (is_set(flag, flag_bytes, context)) body();
  }
}

}  // namespace gantry::detail
