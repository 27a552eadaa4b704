// Cap a pool, write an adaptor, and stack it with others.

#include <atomic>

#include <gantry/alloc.hpp>

#include "example.hpp"

namespace {

/// Counts the large requests. Any thread may call an allocator, hence the atomic.
struct large_counter_t : gantry::adaptor_t {
  using adaptor_t::adaptor_t;

  void* alloc(std::size_t bytes, gantry::memory_space_t space, cudaStream_t stream) override {
    if (bytes >= 1 << 20) ++count;
    return adaptor_t::alloc(bytes, space, stream);
  }

  std::atomic<int> count = 0;
};

bool example() {
  const auto pool = std::make_shared<gantry::pool_t>(gantry::pool_options_t{.limit = 64 << 20});
  const auto counter = std::make_shared<large_counter_t>(gantry::with_statistics(pool));
  gantry::allocator_context_t context(counter);

  for (int i = 0; i < 10; ++i) gantry::fill(i, 10'000'000, context);  // Each reuses the last one's block.
  const gantry::allocator_stats_t stats = context.stats();
  std::cout << stats.allocations << " allocations, " << stats.peak_live << " bytes live at most, "
            << stats.reserved << " reserved\n";

  try {
    gantry::fill(0, 20'000'000, context);
  } catch (const gantry::out_of_memory_t& error) {
    std::cout << error.what() << '\n';
    context.trim();
    return counter->count == 11 && context.stats().reserved == 0;
  }
  return false;
}

}  // namespace

int main() { return run(example, needs_t::gpu); }
