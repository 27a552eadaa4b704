#pragma once

#include <chrono>
#include <optional>

#include <gantry/context/abstract_context.hpp>

namespace gantry {

/// Runs on the CPU, and needs no GPU and no driver. Work is done when its call returns, and all three
/// memory spaces are ordinary memory.
class host_context_t : public context_t {
 public:
  host_context_t();

  /// Only `name` ("host") and `multiProcessorCount` (the hardware threads) are set.
  const cudaDeviceProp& props() const override { return props_; }
  int ptx_version() const override { return 0; }
  cudaStream_t stream() override { return nullptr; }

  void* alloc(std::size_t bytes, memory_space_t space) override;
  void free(void* block, memory_space_t space) override;

  void synchronize() override {}
  cudaEvent_t event() override { return nullptr; }
  void timer_begin() override;
  double timer_end() override;

  int device() const override { return cudaCpuDeviceId; }
  bool is_host() const override { return true; }

 private:
  cudaDeviceProp props_{};
  std::optional<std::chrono::steady_clock::time_point> timer_start_;
};

}  // namespace gantry
