// Time nested scopes, and measure a call with warm-ups and repeats.

#include <gantry/alloc.hpp>

#include "example.hpp"

namespace {

bool example() {
  const auto context = gantry::make_context();
  const int n = 1 << 20;
  const auto x = gantry::fill(1.0F, n, *context);
  const gantry::mem_t<float> y(n, *context);
  const auto copy = [&] { gantry::copy(y.data(), x.data(), n, *context); };

  gantry::scoped_timer_t whole("whole", *context);  // Each name is an NVTX range in a profiler.
  double copying = 0;
  for (int step = 0; step < 3; ++step) {
    gantry::set_bytes(y.data(), 0, n * sizeof(float), *context);
    const gantry::scoped_timer_t part("copy", *context, &copying);
    copy();
  }
  const double seconds = whole.elapsed();
  std::cout << "copies took " << 100 * copying / seconds << "% of " << seconds * 1e6 << " us\n";

  const gantry::timing_t cold = gantry::measure(*context, copy, {.repeats = 10, .flush_l2 = true});
  std::cout << "one copy: median " << cold.median * 1e6 << " us, spread " << cold.spread * 1e6 << " us\n";
  return copying < seconds && gantry::from_mem(y).back() == 1.0F;
}

}  // namespace

int main() { return run(example); }
