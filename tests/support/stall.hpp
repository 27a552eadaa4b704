#pragma once

#include <cuda_runtime_api.h>

#include <atomic>
#include <chrono>
#include <memory>

namespace gantry::test {

/// Holds a stream until `release`, the end of the scope or a time limit, which makes a race repeatable.
/// It is a host function, and CUDA may run those one at a time: of two stalls at once, the second can be
/// counted on to hold its stream, but not to end before the first does.
class stall_t {
 public:
  explicit stall_t(cudaStream_t stream, std::chrono::milliseconds limit = std::chrono::seconds(2));
  stall_t(const stall_t&) = delete;
  stall_t& operator=(const stall_t&) = delete;
  ~stall_t() { release(); }

  void release() { *released_ = true; }
  /// False once the limit has passed, as it does when a call waits for the stream.
  bool holding() const { return !*released_; }

 private:
  std::shared_ptr<std::atomic<bool>> released_ = std::make_shared<std::atomic<bool>>(false);
};

}  // namespace gantry::test
