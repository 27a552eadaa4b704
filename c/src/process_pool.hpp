#pragma once

#include "framework_pool.hpp"

namespace gantry::detail {

/// The process's one pool, made on first use and never destroyed. Throws for any device but the first.
framework_pool_t& process_pool(int device);

/// Null before the first use.
framework_pool_t* process_pool() noexcept;

}  // namespace gantry::detail
