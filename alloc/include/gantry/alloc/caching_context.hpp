#pragma once

#include <memory>

#include <gantry/alloc/allocator_context.hpp>
#include <gantry/alloc/pool.hpp>

namespace gantry {

/// The device's pool. It lives while anything holds it, and a later call then makes a new one.
std::shared_ptr<pool_t> shared_pool(int device = current_device);

/// A context on a pool.
class caching_context_t : public allocator_context_t {
 public:
  /// These two use the device's shared pool.
  caching_context_t() : caching_context_t(context_options_t{}) {}
  explicit caching_context_t(const context_options_t& options);
  /// This one has a pool of its own.
  caching_context_t(const context_options_t& options, pool_options_t pool_options);

  pool_t& pool() const noexcept { return static_cast<pool_t&>(*allocator()); }
};

/// A caching context, or a host context where there is no GPU or no driver. Any other failure throws.
std::unique_ptr<context_t> make_context();

}  // namespace gantry
