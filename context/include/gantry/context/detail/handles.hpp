#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include <gantry/context/detail/room.hpp>
#include <gantry/context/device.hpp>
#include <gantry/context/error.hpp>

namespace gantry::detail {

/// Ignores failure: after a fault, or at exit, every CUDA call fails and there is nothing left to release.
template <auto destroy>
struct destroy_with_t {
  int device = current_device;  ///< The handle's. Without it, a new thread would open device 0.

  void operator()(auto* handle) const noexcept {
    try {
      const device_guard_t guard(resolve_device(device));
      succeeded(destroy(handle));
    } catch (const cuda_error_t&) {
      return;
    }
  }
};

using unique_stream_t = std::unique_ptr<CUstream_st, destroy_with_t<cudaStreamDestroy>>;
using unique_event_t = std::unique_ptr<CUevent_st, destroy_with_t<cudaEventDestroy>>;

inline unique_stream_t make_stream(unsigned flags) {
  cudaStream_t stream = nullptr;
  with_room([&] { check(cudaStreamCreateWithFlags(&stream, flags), "cudaStreamCreateWithFlags"); });
  return {stream, {resolve_device(current_device)}};
}

inline unique_event_t make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  with_room([&] { check(cudaEventCreateWithFlags(&event, flags), "cudaEventCreateWithFlags"); });
  return {event, {resolve_device(current_device)}};
}

/// A new event, behind the work on `stream` so far.
inline unique_event_t record_event(cudaStream_t stream) {
  unique_event_t event = make_event(cudaEventDisableTiming);
  check(cudaEventRecord(event.get(), stream), "cudaEventRecord");
  return event;
}

}  // namespace gantry::detail
