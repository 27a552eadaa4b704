#pragma once

// The one kernel, and the one way to launch it. The job that it runs has:
//   most_threads, fewest_blocks  its launch bounds; 0 blocks leaves that to the compiler
//   run()                        its work
//   slots                        if its blocks meet in the tile state

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include <gantry/context/detail/kernel.hpp>
#include <gantry/context/detail/tile_state.hpp>
#include <gantry/kernels/detail/grid/slots.cuh>
#include <gantry/kernels/detail/grid/tuning.hpp>

/// Launch bounds that may leave a thread fewer than all its registers. A user's function in another file
/// cannot be made to fit and would fail to link, so under separate compilation they are relaxed.
#ifdef __CUDACC_RDC__
#define GANTRY_BOUNDS(threads, blocks) __launch_bounds__((threads) < 256 ? (threads) : 256)
#else
#define GANTRY_BOUNDS(threads, blocks) \
  __launch_bounds__(threads, (threads) * (blocks) <= gantry::detail::sm_threads ? (blocks) : 0)
#endif

namespace gantry::detail {

/// The most threads on an SM of the architecture being compiled. ptxas warns of bounds that need more.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ == 750
inline constexpr int sm_threads = 1024;
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ != 800 && __CUDA_ARCH__ != 900 && __CUDA_ARCH__ / 100 != 10
inline constexpr int sm_threads = 1536;
#else
inline constexpr int sm_threads = 2048;
#endif

/// Under programmatic dependent launch this may start before its predecessor in the stream has ended, so it
/// waits first. It never triggers its successor: to that one, it is a plain kernel.
template <class Job>
__global__ GANTRY_BOUNDS(Job::most_threads, Job::fewest_blocks) void job_kernel(Job job) {
  await_predecessor();
  job.run();
  if constexpr (requires { job.slots; }) {
    if (threadIdx.x == 0) job.slots.count_end();
  }
}

/// Static, as the kernel is: two files may build one job for different cards.
template <class Job>
static const listed_kernel_t listed_job_kernel(job_kernel<Job>);

/// The kernel of a `Job` on the context's device.
template <class Job>
kernel_t kernel_for(context_t& context) {
  static_cast<void>(&listed_job_kernel<Job>);
  return {job_kernel<Job>, context};
}

/// `follows_own` says that the same call has just queued another of Gantry's kernels.
template <class Job>
void launch_job(const kernel_t& kernel, const shape_t& shape, Job& job, cudaStream_t stream,
                bool follows_own = false) {
  void* argument = &job;
  kernel.launch(
      {.grid = dim3(shape.blocks), .block = dim3(shape.threads), .shared_bytes = shape.shared_bytes}, stream,
      &argument, tuning::starts_early(kernel, shape, stream, follows_own));
}

/// Where the host wants a job's result, if it waits for one.
struct returned_t {
  void* place = nullptr;
  std::size_t bytes = 0;
  bool whole_kernel = false;  ///< Whether the kernel still reads or writes after it has delivered.
};

/// Launches a job whose blocks meet in `slots` slots of the tile state.
template <class Job>
void launch_meeting(const kernel_t& kernel, const shape_t& shape, Job& job, std::int64_t slots,
                    context_t& context, const returned_t& returned = {}) {
  cudaStream_t const stream = context.stream();
  const tile_state_t state(context, stream, job.slots.words_for(slots),
                           returned.place != nullptr ? returned.bytes : 0);
  static_cast<tile_words_t&>(job.slots) = state.view();
  launch_job(kernel, shape, job, stream);
  state.launched(shape.blocks);
  if (returned.place != nullptr) state.receive(returned.place, returned.whole_kernel);
}

}  // namespace gantry::detail
