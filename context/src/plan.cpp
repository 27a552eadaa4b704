#include <gantry/context/plan.hpp>

#include <cuda_occupancy.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <stdexcept>
#include <string>

namespace gantry {
namespace {

constexpr int warp_threads = 32;

constexpr std::uint64_t divide_up(std::uint64_t a, std::uint64_t b) { return a / b + (a % b != 0 ? 1 : 0); }

[[noreturn]] void refuse(const char* what, std::uint64_t wanted, std::uint64_t limit) {
  throw std::invalid_argument("gantry: too many " + std::string(what) + ": " + std::to_string(wanted) +
                              ", where the limit is " + std::to_string(limit));
}

void require_at_most(const char* what, std::uint64_t wanted, std::uint64_t limit) {
  if (wanted > limit) refuse(what, wanted, limit);
}

void require_blocks(const cudaDeviceProp& props) {
  if (props.maxThreadsPerBlock > 0) return;
  throw std::invalid_argument(
      "gantry: these properties allow no threads; a host context has no launch plans");
}

/// The most threads that a block can have when each takes `bytes` of shared memory.
unsigned threads_that_fit(std::size_t bytes, const cudaDeviceProp& props) {
  require_blocks(props);
  if (bytes == 0) return props.maxThreadsPerBlock;
  const std::size_t most = detail::max_shared_bytes({}, props);
  require_at_most("bytes of shared memory for one thread", bytes, most);
  const std::size_t budget = bytes <= props.sharedMemPerBlock ? props.sharedMemPerBlock : most;
  return std::min<std::size_t>(props.maxThreadsPerBlock, budget / bytes);
}

}  // namespace

launch_plan_t distribute_jobs(std::int64_t count, std::size_t shared_bytes_per_job,
                              const cudaDeviceProp& props) {
  if (count < 0) throw std::invalid_argument("gantry: the count " + std::to_string(count) + " is negative");
  if (count == 0) return {};
  const std::uint64_t blocks = divide_up(count, threads_that_fit(shared_bytes_per_job, props));
  require_at_most("blocks for these jobs", blocks, props.maxGridSize[0]);
  const std::uint64_t threads = divide_up(count, blocks);
  return {.grid = dim3(blocks), .block = dim3(threads), .shared_bytes = threads * shared_bytes_per_job};
}

dim3 largest_tile_2d(const cudaDeviceProp& props, std::size_t shared_bytes_per_thread) {
  const unsigned side =
      std::bit_floor(static_cast<unsigned>(std::sqrt(threads_that_fit(shared_bytes_per_thread, props))));
  return {side, side};
}

dim3 largest_tile_1d(const cudaDeviceProp& props, std::size_t shared_bytes_per_thread) {
  const dim3 square = largest_tile_2d(props, shared_bytes_per_thread);
  return {square.x * square.y};
}

int blocks_per_sm(const kernel_needs_t& kernel, int threads, std::size_t shared_bytes,
                  const cudaDeviceProp& props) noexcept {
  if (threads < 1 || threads > detail::max_threads(kernel, props)) return 0;
  if (shared_bytes > detail::max_shared_bytes(kernel, props)) return 0;
  cudaFuncAttributes attributes{};
  attributes.maxThreadsPerBlock = kernel.max_threads;
  attributes.numRegs = kernel.registers;
  attributes.sharedSizeBytes = kernel.static_shared_bytes;
  attributes.maxDynamicSharedSizeBytes = static_cast<int>(shared_bytes);
  const cudaOccFuncAttributes function(attributes);
  const cudaOccDeviceProp device(props);
  const cudaOccDeviceState state;
  cudaOccResult result{};
  const cudaOccError error =
      cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &function, &state, threads, shared_bytes);
  return error == CUDA_OCC_SUCCESS ? result.activeBlocksPerMultiprocessor : 0;
}

launch_plan_t occupancy_plan(const kernel_needs_t& kernel, const cudaDeviceProp& props,
                             const shared_need_t& shared) {
  require_blocks(props);
  const std::size_t most_bytes = detail::max_shared_bytes(kernel, props);
  require_at_most("bytes of shared memory for a block", shared.per_block, most_bytes);
  const std::size_t spare_bytes = most_bytes - shared.per_block;
  require_at_most("bytes of shared memory for one thread", shared.per_thread, spare_bytes);
  int most_threads = detail::max_threads(kernel, props);
  if (shared.per_thread > 0)
    most_threads = std::min<std::size_t>(most_threads, spare_bytes / shared.per_thread);

  launch_plan_t best;
  int best_resident = 0;
  const int step = std::clamp(most_threads, 1, warp_threads);  // Whole warps, if there is room for one.
  for (int threads = step; threads <= most_threads; threads += step) {
    const std::size_t bytes = shared.per_block + shared.per_thread * threads;
    const int blocks = blocks_per_sm(kernel, threads, bytes, props);
    if (blocks * threads < best_resident) continue;
    best_resident = blocks * threads;
    best = {.grid = dim3(std::min(blocks * props.multiProcessorCount, props.maxGridSize[0])),
            .block = dim3(threads),
            .shared_bytes = bytes};
  }
  if (best.empty()) throw std::invalid_argument("gantry: no block of this kernel fits on an SM");
  return best;
}

namespace detail {

int max_threads(const kernel_needs_t& kernel, const cudaDeviceProp& props) noexcept {
  return std::min(kernel.max_threads, props.maxThreadsPerBlock);
}

std::size_t max_shared_bytes(const kernel_needs_t& kernel, const cudaDeviceProp& props) noexcept {
  const std::size_t bytes = limits_of(props).shared_per_block;
  return bytes - std::min(bytes, kernel.static_shared_bytes);
}

void validate(const launch_plan_t& plan, const kernel_needs_t& kernel, const cudaDeviceProp& props) {
  require_at_most("threads along x", plan.block.x, props.maxThreadsDim[0]);
  require_at_most("threads along y", plan.block.y, props.maxThreadsDim[1]);
  require_at_most("threads along z", plan.block.z, props.maxThreadsDim[2]);
  const std::uint64_t threads = std::uint64_t{plan.block.x} * plan.block.y * plan.block.z;
  if (threads == 0) throw std::invalid_argument("gantry: the plan's blocks have no threads");
  require_at_most("threads in a block of this kernel", threads, max_threads(kernel, props));
  require_at_most("blocks along x", plan.grid.x, props.maxGridSize[0]);
  require_at_most("blocks along y", plan.grid.y, props.maxGridSize[1]);
  require_at_most("blocks along z", plan.grid.z, props.maxGridSize[2]);
  require_at_most("bytes of shared memory for a block", plan.shared_bytes, max_shared_bytes(kernel, props));
}

}  // namespace detail
}  // namespace gantry
