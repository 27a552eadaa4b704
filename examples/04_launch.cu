// Plan launches, and run your own kernel and your own lambda.

#include <gantry/context.hpp>
#include <gantry/kernels/cta_launch.cuh>

#include "example.hpp"

namespace {

__global__ void scale(float* x, int n, float factor) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) x[i] *= factor;
}

bool example() {
  gantry::standard_context_t context({.max_threads_per_block = 256});  // Plans stay within the caps.
  const int n = 1025;
  const auto x = gantry::fill(1.0F, n, context);

  // A thread for each item: 5 blocks of 205.
  const gantry::launch_plan_t even = gantry::distribute_jobs(n, 0, context);
  gantry::launch(scale, even, context, x.data(), n, 2.0F);

  // As many threads as the device runs at once.
  gantry::launch(scale, gantry::occupancy_plan(scale, context), context, x.data(), n, 3.0F);

  float* const items = x.data();
  const int threads = even.block.x;
  const auto add_one = [=] __device__(int thread, int block) {
    if (const int i = block * threads + thread; i < n) items[i] += 1;
  };
  gantry::cta_launch(add_one, even, context);

  const dim3 tile = gantry::largest_tile_2d(context.props());
  std::cout << even.grid.x << " blocks of " << threads << "; a square tile is " << tile.x << " x " << tile.y
            << '\n';
  return gantry::from_mem(x) == std::vector(n, 7.0F);
}

}  // namespace

int main() { return run(example, needs_t::gpu); }
