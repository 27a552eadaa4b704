#include <gantry/context/loop.hpp>

#include <algorithm>
#include <array>
#include <exception>
#include <optional>
#include <stdexcept>

#include <gantry/context/capture.hpp>
#include <gantry/context/copy.hpp>
#include <gantry/context/detail/detour.hpp>
#include <gantry/context/detail/driver.hpp>
#include <gantry/context/detail/kernel.hpp>
#include <gantry/context/detail/stream_kind.hpp>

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
/// body. On a partition, that is the green context.
class stream_scope_t {
 public:
  explicit stream_scope_t(cudaStream_t stream) {
    check_driver(GANTRY_DRIVER(cuStreamGetCtx)(stream, &context_), "cuStreamGetCtx");
    check_driver(GANTRY_DRIVER(cuCtxPushCurrent)(context_), "cuCtxPushCurrent");
  }
  stream_scope_t(const stream_scope_t&) = delete;
  stream_scope_t& operator=(const stream_scope_t&) = delete;
  ~stream_scope_t() { pop_(&context_); }

 private:
  CUcontext context_ = nullptr;
  decltype(&cuCtxPopCurrent) pop_ = GANTRY_DRIVER(cuCtxPopCurrent);
};

/// Adds a WHILE node after what the stream has captured so far, and returns its body.
cudaGraph_t add_while_node(cudaStream_t stream, cudaGraphConditionalHandle handle) {
  const capture_point_t point = capture_point(stream);
  cudaGraphNodeParams loop{};
  loop.type = cudaGraphNodeTypeConditional;
  loop.conditional.handle = handle;
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  cudaGraphNode_t node = nullptr;
#if CUDART_VERSION >= 13000
  check(cudaGraphAddNode(&node, point.graph, point.last.data(), nullptr, point.last.size(), &loop),
        "cudaGraphAddNode");
  check(cudaStreamUpdateCaptureDependencies(stream, &node, nullptr, 1, cudaStreamSetCaptureDependencies),
        "cudaStreamUpdateCaptureDependencies");
#else
  check(cudaGraphAddNode(&node, point.graph, point.last.data(), point.last.size(), &loop),
        "cudaGraphAddNode");
  check(cudaStreamUpdateCaptureDependencies(stream, &node, 1, cudaStreamSetCaptureDependencies),
        "cudaStreamUpdateCaptureDependencies");
#endif
  return loop.conditional.phGraph_out[0];
}

void capture_loop(const void* flag, std::size_t bytes, context_t& context,
                  const std::function<void()>& body) {
  const kernel_t kernel(set_condition, context);
  cudaStream_t const outer = context.stream();
  const unique_stream_t inner = stream_kind_t::of(outer).make_stream(cudaStreamNonBlocking);
  const detour_t detour(outer, inner.get());
  if (context.stream() != inner.get()) {
    throw std::invalid_argument(
        "gantry: loop_while cannot be captured on a context with a stream() of its own; derive it from a "
        "built-in context, and pass that the stream");
  }

  cudaGraphConditionalHandle handle{};
  std::optional<stream_scope_t> scope(inner.get());
  check(cudaGraphConditionalHandleCreate(&handle, capture_point(outer).graph),
        "cudaGraphConditionalHandleCreate");
  std::array<void*, 3> arguments{&handle, static_cast<void*>(&flag), &bytes};
  const auto test_flag = [&](cudaStream_t on) {
    kernel.launch({.grid = 1, .block = 1}, on, arguments.data(), false);
  };
  test_flag(outer);

  cudaGraph_t graph = add_while_node(outer, handle);
  scope.reset();
  const nested_graph_t nested(graph, capture_point(outer).graph);
  check(cudaStreamBeginCaptureToGraph(inner.get(), graph, nullptr, nullptr, 0,
                                      cudaStreamCaptureModeThreadLocal),
        "cudaStreamBeginCaptureToGraph");
  std::exception_ptr failure;
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (...) {
      if (!failure) failure = std::current_exception();
    }
  };
  attempt(body);
  if (failure) bytes = 0;  // If the caller goes on with the capture, the loop must at least end.
  attempt([&] { test_flag(inner.get()); });
  attempt([&] { check(cudaStreamEndCapture(inner.get(), &graph), "cudaStreamEndCapture"); });
  if (failure) std::rethrow_exception(failure);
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
  if (is_capturing(context)) return capture_loop(flag, flag_bytes, context, body);
  while (is_set(flag, flag_bytes, context)) body();
}

}  // namespace gantry::detail
