#pragma once

#include <future>
#include <stop_token>

#include <gantry/kernels.cuh>

#include "support/test.hpp"

namespace gantry::test {

/// For a scope, another thread's kernels write to pinned memory. That delays the writes of all other kernels,
/// which brings out any read that does not wait for them.
class traffic_t {
 public:
  traffic_t() {
    if (on_gpu()) running_ = std::async(std::launch::async, run, stop_.get_token());
  }
  traffic_t(const traffic_t&) = delete;
  traffic_t& operator=(const traffic_t&) = delete;
  ~traffic_t() { stop_.request_stop(); }

 private:
  static void run(const std::stop_token& stop) {
    standard_context_t context;
    const auto items = fill(1, 1 << 22, context);
    const mem_t<int> pinned(1 << 22, context, memory_space_host);
    while (!stop.stop_requested()) {
      for (int i = 0; i < 4; ++i) gantry::transform(items, pinned, std::negate{}, context);
      context.synchronize();
    }
  }

  std::stop_source stop_;
  std::future<void> running_;
};

}  // namespace gantry::test
