#include <gantry/alloc/caching_context.hpp>

#include <map>
#include <mutex>
#include <utility>

#include <gantry/context/detail/immortal.hpp>
#include <gantry/context/host_context.hpp>

namespace gantry {
namespace detail {

/// It has external linkage, so that shared libraries that each link Gantry still share one.
struct shared_pools_t {  // NOLINT(misc-use-internal-linkage)
  std::mutex mutex;
  std::map<int, std::weak_ptr<pool_t>> by_device;
};

}  // namespace detail

std::shared_ptr<pool_t> shared_pool(int device) {
  device = resolve_device(device);
  auto& pools = detail::immortal<detail::shared_pools_t>();
  const std::scoped_lock lock(pools.mutex);
  auto pool = pools.by_device[device].lock();
  if (!pool) pools.by_device[device] = pool = std::make_shared<pool_t>(pool_options_t{}, device);
  return pool;
}

caching_context_t::caching_context_t(const context_options_t& options)
    : allocator_context_t(shared_pool(detail::device_of(options)), options) {}

caching_context_t::caching_context_t(const context_options_t& options, pool_options_t pool_options)
    : allocator_context_t(std::make_shared<pool_t>(std::move(pool_options), detail::device_of(options)),
                          options) {}

std::unique_ptr<context_t> make_context() {
  if (device_count() == 0) return std::make_unique<host_context_t>();
  return std::make_unique<caching_context_t>();
}

}  // namespace gantry
