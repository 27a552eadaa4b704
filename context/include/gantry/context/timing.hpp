#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <gantry/context/abstract_context.hpp>
#include <gantry/context/detail/stopwatch.hpp>

namespace gantry {

/// Times the work that a scope queues on a context, and shows the scope as an NVTX range and to the context's
/// hooks. Timers nest, and
/// leave the context's own timer alone.
class scoped_timer_t {
 public:
  /// With `total`, the destructor waits and adds the scope's seconds to it, or NaN if the work failed.
  /// Without, only `elapsed` waits, and the scope may be part of a capture.
  scoped_timer_t(const char* name, context_t& context, double* total = nullptr);
  scoped_timer_t(const scoped_timer_t&) = delete;
  scoped_timer_t& operator=(const scoped_timer_t&) = delete;
  ~scoped_timer_t();

  /// Waits for the work queued so far, and returns the seconds since the scope began.
  double elapsed();

 private:
  context_t& context_;
  double* total_;
  std::string name_;
  call_t call_{.name = name_};
  std::optional<detail::stopwatch_t> stopwatch_;  // Empty on the host and in a capture.
  std::chrono::steady_clock::time_point host_start_;
};

/// Repeated timings, in seconds.
struct timing_t {
  double median = 0;
  double spread = 0;  ///< From the first quartile to the third.
  double min = 0;
  double max = 0;
};

/// Throws if there are no samples.
timing_t summarize(std::vector<double> samples);

struct measure_options_t {
  int warmups = 2;
  int repeats = 20;
  /// Overwrite the L2 cache before each repeat, so that `work` reads from memory. The host ignores it.
  bool flush_l2 = false;
};

/// Times each of several runs of `work`, which queues on `context`.
timing_t measure(context_t& context, const std::function<void()>& work,
                 const measure_options_t& options = {});

}  // namespace gantry
