#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <source_location>
#include <span>

namespace gantry {

class context_t;

/// Whether work on `stream` goes into a graph. A capture that has failed but not yet ended counts.
bool is_capturing(cudaStream_t stream);
/// The same for any context.
bool is_capturing(context_t& context);

namespace detail {

inline bool is_legacy(cudaStream_t stream) noexcept {
  return stream == nullptr || stream == cudaStreamLegacy;
}

/// Whether a blocking stream of the current device is capturing. Any use of the legacy stream would ruin that
/// capture. This query does not.
bool legacy_is_barred();

/// Throws the error of a `call` that waits and was made in a capture. The capture stays valid.
[[noreturn]] void refuse_wait(const char* call, std::source_location where = std::source_location::current());

/// The same, if the stream is capturing. Its device must be current.
void refuse_in_capture(cudaStream_t stream, const char* call,
                       std::source_location where = std::source_location::current());
/// The same for any context.
void refuse_in_capture(context_t& context, const char* call,
                       std::source_location where = std::source_location::current());

/// Where a stream is in its capture. It is good until the next call on the stream.
struct capture_point_t {
  cudaGraph_t graph = nullptr;
  std::span<const cudaGraphNode_t> last;  ///< What its next node will depend on.
};

/// Throws unless the stream is in a capture that can still make a graph.
capture_point_t capture_point(cudaStream_t stream);

/// Calls `released` once the graph being captured on `stream` and all its instances are gone and idle.
/// It runs on a thread of the driver's, and must not throw or call CUDA. If this throws, it never runs.
void on_graph_release(cudaStream_t stream, std::function<void()> released);

/// For a scope, lets this thread make the calls, such as cudaMalloc, that any global capture would bar.
/// Make the device current first, or a new thread opens device 0.
class relaxed_capture_t {
 public:
  relaxed_capture_t() noexcept;
  relaxed_capture_t(const relaxed_capture_t&) = delete;
  relaxed_capture_t& operator=(const relaxed_capture_t&) = delete;
  ~relaxed_capture_t();

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

}  // namespace detail
}  // namespace gantry
