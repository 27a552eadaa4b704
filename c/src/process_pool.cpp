#include "process_pool.hpp"

#include <atomic>
#include <stdexcept>
#include <string>

#include <gantry/alloc/caching_context.hpp>

namespace gantry::detail {
namespace {

std::atomic<framework_pool_t*> made = nullptr;

}  // namespace

framework_pool_t& process_pool(int device) {
  static const int only = resolve_device(device);
  static framework_pool_t& pool = *(made = new framework_pool_t(shared_pool(only), only));
  if (device == only || resolve_device(device) == only) return pool;
  throw std::invalid_argument("gantry: this process's pool is on device " + std::to_string(only) +
                              ", so it cannot serve device " + std::to_string(resolve_device(device)) +
                              "; run one process for each GPU");
}

framework_pool_t* process_pool() noexcept { return made; }

}  // namespace gantry::detail
