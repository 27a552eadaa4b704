#pragma once

// The host context's threads. OpenMP stays inside the library, so users' files need no flag for it.

#include <cstdint>
#include <functional>

namespace gantry::detail {

/// Calls `work(chunk, worker)` once for each chunk. Chunks start in order, so one may wait for an earlier
/// one. Calls that run at the same time have different workers, each below `host_workers()`.
void for_each_chunk(std::int64_t chunks, const std::function<void(std::int64_t, int)>& work) noexcept;

int host_workers() noexcept;

}  // namespace gantry::detail
