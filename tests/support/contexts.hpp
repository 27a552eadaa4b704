#pragma once

#include <functional>

#include <gantry/context.hpp>

namespace gantry::test {

/// A context with only the nine pure members, on a non-blocking stream. Its fresh blocks are full of junk.
class bare_context_t : public context_t {
 public:
  const cudaDeviceProp& props() const override { return inner_.props(); }
  int ptx_version() const override { return inner_.ptx_version(); }
  cudaStream_t stream() override { return stream_.get(); }
  void* alloc(std::size_t bytes, memory_space_t space) override;
  void free(void* block, memory_space_t space) override { inner_.free(block, space); }
  void synchronize() override { inner_.synchronize(); }
  cudaEvent_t event() override { return inner_.event(); }
  void timer_begin() override { inner_.timer_begin(); }
  double timer_end() override { return inner_.timer_end(); }

 private:
  detail::unique_stream_t stream_ = detail::make_stream(cudaStreamNonBlocking);
  standard_context_t inner_{{.stream = stream_.get()}};
};

/// Reports a card with 4 SMs, 48 KiB of shared memory and sm_75.
class small_context_t : public standard_context_t {
 public:
  small_context_t();
  const cudaDeviceProp& props() const override { return props_; }
  int ptx_version() const override { return 75; }

 private:
  cudaDeviceProp props_;
};

/// Runs `check` on each kind of context that this run's target has.
void for_each_context(const std::function<void(context_t&)>& check);

}  // namespace gantry::test
