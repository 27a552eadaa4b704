#pragma once

#include <algorithm>
#include <cstddef>

#include <gantry/alloc.hpp>

namespace gantry::bench {

/// Reports a card with that much shared memory for a thread block, and for an SM.
class modest_context_t : public caching_context_t {
 public:
  explicit modest_context_t(std::size_t kibibytes) : props_(caching_context_t::props()) {
    props_.sharedMemPerBlockOptin = std::min(props_.sharedMemPerBlockOptin, kibibytes * 1024);
    props_.sharedMemPerMultiprocessor = props_.sharedMemPerBlockOptin + 1024;
  }
  const cudaDeviceProp& props() const override { return props_; }

 private:
  cudaDeviceProp props_;
};

}  // namespace gantry::bench
