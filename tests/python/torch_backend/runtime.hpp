#pragma once

// A CUDA runtime over simulated devices. It stands in for libcudart under PyTorch's own allocator and
// streams.

#include <memory>
#include <string>
#include <vector>

#include <gantry/alloc/backend.hpp>

namespace gantry::test {

struct runtime_t {
  std::vector<std::shared_ptr<backend_t>> devices;
  std::string last_copy;  ///< The call that made it.
};

runtime_t& runtime();

}  // namespace gantry::test
