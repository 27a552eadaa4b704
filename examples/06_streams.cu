// Fork a context, so that independent work overlaps, and join it again.

#include <gantry/alloc.hpp>
#include <gantry/kernels.cuh>

#include "example.hpp"

namespace {

bool example() {
  const auto context = gantry::make_context();
  const int tasks = 4;
  const int n = 100'000;
  const gantry::mem_t<int> sums(tasks, *context);

  gantry::fork_t siblings(*context, tasks);
  for (int task = 0; task < tasks; ++task) {
    const auto x = gantry::fill(task, n, siblings[task]);  // From the parent's pool.
    gantry::reduce(x.data(), n, sums.data() + task, 0, cuda::std::plus<>{}, siblings[task]);
  }
  gantry::wait_for(siblings[0], siblings[3]);  // Task 0 goes on, with the result of task 3.
  gantry::copy(sums.data(), sums.data() + 3, 1, siblings[0]);
  siblings.join();

  return gantry::from_mem(sums) == std::vector{3 * n, n, 2 * n, 3 * n};
}

}  // namespace

int main() { return run(example); }
