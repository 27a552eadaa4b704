#pragma once

// Launch planning: arithmetic on a device's properties, with no CUDA call. Each function throws
// `std::invalid_argument`, naming the limit, where no launch would fit.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include <gantry/context/abstract_context.hpp>

namespace gantry {

struct launch_plan_t {
  dim3 grid{0};
  dim3 block{0};
  std::size_t shared_bytes = 0;  ///< Dynamic shared memory for each block.

  /// Launching an empty plan does nothing.
  bool empty() const noexcept { return grid.x == 0 || grid.y == 0 || grid.z == 0; }
};

/// One thread for each job, spread evenly over the fewest blocks. There may be a few more threads than
/// jobs. Blocks go beyond the default shared memory only if a single job needs that.
launch_plan_t distribute_jobs(std::int64_t count, std::size_t shared_bytes_per_job,
                              const cudaDeviceProp& props);
inline launch_plan_t distribute_jobs(std::int64_t count, std::size_t shared_bytes_per_job,
                                     const context_t& context) {
  return distribute_jobs(count, shared_bytes_per_job, context.props());
}

/// The largest square block whose side is a power of two, such as 32 x 32.
dim3 largest_tile_2d(const cudaDeviceProp& props, std::size_t shared_bytes_per_thread = 0);
/// The same threads in one row, such as 1,024.
dim3 largest_tile_1d(const cudaDeviceProp& props, std::size_t shared_bytes_per_thread = 0);

/// What the compiler gave a kernel.
struct kernel_needs_t {
  int max_threads = 0;
  int registers = 0;  ///< For each thread.
  std::size_t static_shared_bytes = 0;
};

/// Dynamic shared memory, as it depends on the size of a block.
struct shared_need_t {
  std::size_t per_thread = 0;
  std::size_t per_block = 0;
};

/// How many blocks of this shape one SM runs at once. 0 if it cannot run one, or the toolkit's occupancy
/// calculator does not know the architecture.
int blocks_per_sm(const kernel_needs_t& kernel, int threads, std::size_t shared_bytes,
                  const cudaDeviceProp& props) noexcept;

/// The largest block that keeps the most threads on an SM, and the grid that fills the device once.
launch_plan_t occupancy_plan(const kernel_needs_t& kernel, const cudaDeviceProp& props,
                             const shared_need_t& shared = {});

namespace detail {

inline std::int64_t thread_count(const launch_plan_t& plan) noexcept {
  const auto volume = [](dim3 size) { return std::uint64_t{size.x} * size.y * size.z; };
  return static_cast<std::int64_t>(volume(plan.grid) * volume(plan.block));
}

/// The limits for a block of `kernel`, with the opt-in to large shared memory.
int max_threads(const kernel_needs_t& kernel, const cudaDeviceProp& props) noexcept;
std::size_t max_shared_bytes(const kernel_needs_t& kernel, const cudaDeviceProp& props) noexcept;

/// Throws unless the plan is within the limits of both the kernel and the device.
void validate(const launch_plan_t& plan, const kernel_needs_t& kernel, const cudaDeviceProp& props);

}  // namespace detail
}  // namespace gantry
