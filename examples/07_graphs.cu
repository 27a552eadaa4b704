// Capture calls once, and replay them on changing input.

#include <gantry/alloc.hpp>
#include <gantry/kernels.cuh>

#include "example.hpp"

namespace {

bool example() {
  gantry::caching_context_t context;
  const int n = 1000;
  const gantry::mem_t<int> x(n, context);
  const gantry::mem_t<int> total(1, context);

  const gantry::graph_t graph = gantry::capture(context, [&] {
    const gantry::mem_t<int> sums(n, context);  // Freed in the capture, so the graph keeps it.
    gantry::inclusive_scan(x.data(), n, sums.data(), cuda::std::plus<>{}, context);
    gantry::reduce(sums.data(), n, total.data(), 0, cuda::std::plus<>{}, context);
  });

  for (int value = 1; value <= 3; ++value) {
    gantry::copy(x.data(), gantry::fill(value, n, context).data(), n, context);
    graph.replay();
    if (gantry::from_mem(total)[0] != value * n * (n + 1) / 2) return false;
  }
  return true;
}

}  // namespace

int main() { return run(example, needs_t::gpu); }
