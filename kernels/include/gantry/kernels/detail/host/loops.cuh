#pragma once

// Loops on the CPU's threads. Chunks depend on the count alone, so the bits do not depend on the threads.

#include <algorithm>
#include <cstdint>

#include <gantry/context/detail/host_threads.hpp>
#include <gantry/kernels/detail/core/values.cuh>

namespace gantry::detail::host {

inline constexpr std::int64_t chunk_items = 1 << 14;
/// Below this, starting threads costs more than it gains.
inline constexpr std::int64_t parallel_items = 1 << 17;

/// Calls `work(first, last, worker)` for each chunk, on threads. It stays out of line so that a small input's
/// loop need not.
template <class Work>
[[gnu::noinline]] void in_chunks(std::int64_t count, Work work) {
  for_each_chunk(ceil_div(count, chunk_items), [&](std::int64_t chunk, int worker) {
    Work own = work;  // The compiler can then tell that no store changes it.
    own(chunk * chunk_items, std::min(count, (chunk + 1) * chunk_items), worker);
  });
}

/// Calls `work(first, last, worker)` for all the items at once, or where threads pay, for each chunk.
template <class Work>
[[gnu::always_inline]] inline void for_each_range(std::int64_t count, Work work) {
  if (count < parallel_items) {
    work(0, count, 0);
  } else {
    in_chunks(count, work);
  }
}

template <class F>
[[gnu::always_inline]] inline void for_each(F f, std::int64_t count) {
  auto work = [f](std::int64_t first, std::int64_t last, int /*worker*/) mutable {
// A loop this short runs at half speed if it straddles a cache line. nvcc passes the pragma on, with a
// warning.
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1675
#pragma GCC unroll 4
    for (std::int64_t i = first; i < last; ++i) f(i);
#pragma nv_diagnostic pop
  };
  for_each_range(count, work);
}

}  // namespace gantry::detail::host
