#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <gantry/alloc/allocator.hpp>

namespace gantry::bench {

/// Another library's allocator at its best, for device memory. Of `stats`, only `peak_reserved` is set.
struct peer_t {
  std::string name;
  /// A cold one. Only one of PyTorch's may live at a time.
  std::function<std::unique_ptr<allocator_t>()> make;
};

const std::vector<peer_t>& allocator_peers();

std::unique_ptr<allocator_t> make_cub_cache();

}  // namespace gantry::bench
