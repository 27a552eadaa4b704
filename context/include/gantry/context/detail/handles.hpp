#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include <gantry/context/error.hpp>

namespace gantry::detail {

/// Ignores failure: after a fault, or at exit, every CUDA call fails and there is nothing left to release.
template <auto destroy>
struct destroy_with_t {
  void operator()(auto* handle) const noexcept { succeeded(destroy(handle)); }
};

using unique_stream_t = std::unique_ptr<CUstream_st, destroy_with_t<cudaStreamDestroy>>;
using unique_event_t = std::unique_ptr<CUevent_st, destroy_with_t<cudaEventDestroy>>;

inline unique_stream_t make_stream(unsigned flags) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, flags), "cudaStreamCreateWithFlags");
  return unique_stream_t(stream);
}

inline unique_event_t make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "cudaEventCreateWithFlags");
  return unique_event_t(event);
}

}  // namespace gantry::detail
