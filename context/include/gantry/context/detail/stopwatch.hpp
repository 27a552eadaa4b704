#pragma once

#include <gantry/context/detail/handles.hpp>

namespace gantry::detail {

/// Two events, on the device that is current when it is made and used. `call` names the caller in the error
/// that a capture gets.
class stopwatch_t {
 public:
  void start(cudaStream_t stream, const char* call);
  /// Waits for the stream, and returns the seconds since `start`. It may be read again later.
  double read(cudaStream_t stream, const char* call);

 private:
  unique_event_t start_ = make_event(cudaEventDefault);
  unique_event_t stop_ = make_event(cudaEventDefault);
};

}  // namespace gantry::detail
