#include <gantry/context/detail/stopwatch.hpp>

#include <gantry/context/capture.hpp>

namespace gantry::detail {

void stopwatch_t::start(cudaStream_t stream, const char* call) {
  refuse_in_capture(stream, call);
  check(cudaEventRecord(start_.get(), stream), "cudaEventRecord");
}

double stopwatch_t::read(cudaStream_t stream, const char* call) {
  refuse_in_capture(stream, call);
  check(cudaEventRecord(stop_.get(), stream), "cudaEventRecord");
  const relaxed_capture_t relaxed;
  // A wait for the event would spin even where the process has chosen to sleep.
  check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "cudaEventElapsedTime");
  return milliseconds / 1e3;
}

}  // namespace gantry::detail
