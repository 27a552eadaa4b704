#include <gantry/context/capture.hpp>

#include <memory>
#include <utility>

#include <gantry/context/abstract_context.hpp>
#include <gantry/context/detail/driver.hpp>
#include <gantry/context/device.hpp>
#include <gantry/context/error.hpp>

#include "captures.hpp"

namespace gantry {

bool is_capturing(cudaStream_t stream) {
  if (detail::is_legacy(stream)) return false;
  // The driver answers three times faster than the runtime, but only on a thread that is bound to a device.
  CUstreamCaptureStatus quick = CU_STREAM_CAPTURE_STATUS_NONE;
  if (GANTRY_DRIVER(cuStreamIsCapturing)(stream, &quick) == CUDA_SUCCESS) {
    return quick != CU_STREAM_CAPTURE_STATUS_NONE;
  }
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream, &status), "cudaStreamIsCapturing");
  return status != cudaStreamCaptureStatusNone;
}

bool is_capturing(context_t& context) {
  if (context.is_host()) return false;
  const device_guard_t guard(context.device());
  return is_capturing(context.stream());
}

namespace detail {

bool legacy_is_barred() {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  const cudaError_t code = cudaStreamIsCapturing(cudaStreamLegacy, &status);
  if (code != cudaErrorStreamCaptureImplicit) check(code, "cudaStreamIsCapturing");
  return !succeeded(code);
}

void refuse_wait(const char* call, std::source_location where) {
  throw cuda_error_t(cudaErrorStreamCaptureUnsupported, call,
                     "this call waits for the stream, so it cannot be part of a graph capture", where);
}

void refuse_in_capture(cudaStream_t stream, const char* call, std::source_location where) {
  if (is_capturing(stream)) refuse_wait(call, where);
}

void refuse_in_capture(context_t& context, const char* call, std::source_location where) {
  if (is_capturing(context)) refuse_wait(call, where);
}

capture_point_t capture_point(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  cudaGraph_t graph = nullptr;
  const cudaGraphNode_t* last = nullptr;
  std::size_t count = 0;
#if CUDART_VERSION >= 13000
  check(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &last, nullptr, &count),
        "cudaStreamGetCaptureInfo");
#else
  check(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &last, &count),
        "cudaStreamGetCaptureInfo");
#endif
  if (status != cudaStreamCaptureStatusActive) {
    throw cuda_error_t(cudaErrorStreamCaptureInvalidated, "cudaStreamGetCaptureInfo");
  }
  return {.graph = graph, .last = {last, count}};
}

void on_graph_release(cudaStream_t stream, std::function<void()> released) {
  cudaGraph_t const graph = root_of(capture_point(stream).graph);
  using callback_t = std::function<void()>;
  auto owner = std::make_unique<callback_t>(std::move(released));
  const auto run = [](void* pointer) {
    const std::unique_ptr<callback_t> callback(static_cast<callback_t*>(pointer));
    if (*callback) (*callback)();
  };
  cudaUserObject_t object = nullptr;
  check(cudaUserObjectCreate(&object, owner.get(), run, 1, cudaUserObjectNoDestructorSync),
        "cudaUserObjectCreate");
  callback_t* const callback = owner.release();

  const cudaError_t retained = cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove);
  if (retained != cudaSuccess) {
    *callback = nullptr;
    cudaUserObjectRelease(object);
  }
  check(retained, "cudaGraphRetainUserObject");
}

relaxed_capture_t::relaxed_capture_t() noexcept { succeeded(cudaThreadExchangeStreamCaptureMode(&mode_)); }

relaxed_capture_t::~relaxed_capture_t() { succeeded(cudaThreadExchangeStreamCaptureMode(&mode_)); }

}  // namespace detail
}  // namespace gantry
