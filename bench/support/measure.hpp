#pragma once

// The ways to measure. Each warms up, takes a fixed number of samples and returns their median, in seconds
// for one call. Slow work gets fewer samples and calls, so that a contender takes tens of milliseconds.

#include <cuda_runtime_api.h>

#include <chrono>
#include <functional>

namespace gantry::bench {

struct effort_t {
  int samples = 15;
  int calls = 256;        ///< In each sample of `queued` and `host_time`.
  double seconds = 0.03;  ///< What all samples together may take. There are never fewer than three.
};

/// The median of what `sample` returns. Its first result is a warm-up, and is dropped.
double sampled(const std::function<double()>& sample, const effort_t& effort = {});

/// The time between events on either side of `call`. All samples are queued before the first is read, so
/// the device does not wait for the host. `prepare` runs before each call, outside the events.
double device_time(cudaStream_t stream, const std::function<void()>& call, const effort_t& effort = {},
                   const std::function<void()>& prepare = {});

/// The wall time of one run of `work`.
double wall_seconds(auto&& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Wall time for each call of a batch. `batch(n)` makes n calls.
double batched(const std::function<void(int)>& batch, const effort_t& effort = {});

/// Wall time on the host for each call. It needs no GPU, and waits for none.
double host_time(auto&& call, const effort_t& effort = {}) {
  return batched(
      [&](int calls) {
        for (int i = 0; i < calls; ++i) call();
      },
      effort);
}

void synchronize(cudaStream_t stream);

/// Wall time for each of many calls back to back, with one synchronize after them.
double queued(cudaStream_t stream, auto&& call, const effort_t& effort = {}) {
  return batched(
      [&](int calls) {
        for (int i = 0; i < calls; ++i) call();
        synchronize(stream);
      },
      effort);
}

/// The bytes read and written each second by a large copy on the device, measured on first use.
double copy_rate();

}  // namespace gantry::bench
