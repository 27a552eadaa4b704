#pragma once

#include <gantry/context.hpp>

/// A custom context: device memory comes from the driver's stream-ordered pool.
class async_context_t : public gantry::standard_context_t {
 public:
  void* alloc(std::size_t bytes, gantry::memory_space_t space) override {
    if (bytes == 0 || space != gantry::memory_space_device) return standard_context_t::alloc(bytes, space);
    void* block = nullptr;
    gantry::check(cudaMallocAsync(&block, bytes, stream()), "cudaMallocAsync");
    return block;
  }

  void free(void* block, gantry::memory_space_t space) override {
    if (block == nullptr || space != gantry::memory_space_device) {
      standard_context_t::free(block, space);
    } else {
      gantry::check(cudaFreeAsync(block, stream()), "cudaFreeAsync");
    }
  }
};
