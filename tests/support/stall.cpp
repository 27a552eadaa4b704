#include "support/stall.hpp"

#include <thread>

#include <gantry/context/error.hpp>

namespace gantry::test {

stall_t::stall_t(cudaStream_t stream, std::chrono::milliseconds limit) {
  struct hold_t {
    std::shared_ptr<std::atomic<bool>> released;
    std::chrono::steady_clock::time_point deadline;
  };
  const auto wait = [](void* pointer) {
    const std::unique_ptr<hold_t> hold(static_cast<hold_t*>(pointer));
    while (!*hold->released && std::chrono::steady_clock::now() < hold->deadline) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    *hold->released = true;
  };
  auto* const hold = new hold_t{.released = released_, .deadline = std::chrono::steady_clock::now() + limit};
  check(cudaLaunchHostFunc(stream, wait, hold), "cudaLaunchHostFunc");
}

}  // namespace gantry::test
