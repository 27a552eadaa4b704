// Pick a context, pass it to primitives, and time them.

#include <gantry/alloc.hpp>
#include <gantry/kernels.cuh>

#include "example.hpp"

namespace {

bool example() {
  const auto context = gantry::make_context();  // A pool on the GPU, or the CPU where there is none.
  const int n = 1'000'000;
  const auto x = gantry::fill(1, n, *context);

  context->timer_begin();
  gantry::inclusive_scan(x.data(), n, x.data(), cuda::std::plus<>{}, *context);
  const double seconds = context->timer_end();

  const int top = gantry::reduce(x.data(), n, 0, cuda::maximum<>{}, *context);
  std::cout << "scanned to " << top << " in " << seconds * 1e6 << " us on " << context->props().name << '\n';
  return top == n;
}

}  // namespace

int main() { return run(example); }
