#pragma once

// All the instructions that some cards lack, each with what older cards do instead.

#include <cstdint>

#include <gantry/kernels/detail/pack.cuh>

namespace gantry::detail {

/// The first statement of every primitive's kernel, which on Hopper may start before its predecessor in the
/// stream has ended. It waits for that end, and lets the successor start in turn.
GANTRY_DEVICE void await_predecessor() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// Asks L2 for the whole vectors among `bytes` of global memory.
GANTRY_DEVICE void prefetch([[maybe_unused]] const void* address, [[maybe_unused]] int bytes) {
#if __CUDA_ARCH__ >= 900
  const int skipped = (vector_bytes - misalignment(address, vector_bytes)) % vector_bytes;
  if (bytes - skipped < vector_bytes) return;
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(__cvta_generic_to_global(address) + skipped),
               "r"((bytes - skipped) & -vector_bytes));
#endif
}

#if __CUDA_ARCH__ >= 800
inline constexpr bool has_async_copy = true;
#else
inline constexpr bool has_async_copy = false;
#endif

/// Starts a copy of 4, 8 or 16 aligned bytes from global to shared memory. It needs `has_async_copy`.
template <int bytes>
GANTRY_DEVICE void copy_async([[maybe_unused]] void* shared, [[maybe_unused]] const void* global) {
#if __CUDA_ARCH__ >= 800
  const auto to = static_cast<std::uint32_t>(__cvta_generic_to_shared(shared));
  const auto from = __cvta_generic_to_global(global);
  if constexpr (bytes == vector_bytes) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to), "l"(from), "n"(bytes) : "memory");
  }
#endif
}

/// Waits for this thread's copies.
GANTRY_DEVICE void await_async_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

}  // namespace gantry::detail
