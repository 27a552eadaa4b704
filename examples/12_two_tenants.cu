// A server with an urgent and a bulk tenant on one card. Each has its own memory limit and profile.

#include <future>

#include <gantry/alloc.hpp>
#include <gantry/kernels.cuh>

#include "example.hpp"

namespace {

/// Tenants draw on the device's one pool, so what one frees the other can use.
struct tenant_t {
  tenant_t(std::size_t limit, const gantry::context_options_t& options)
      : memory(gantry::with_limit(gantry::shared_pool(), limit), options) {}

  gantry::allocator_context_t memory;
  gantry::profiling_context_t context{memory};
};

/// The work of either tenant: the last of the running totals of `count` ones.
bool serve(int count, gantry::context_t& context) {
  const auto items = gantry::fill(1, count, context);
  gantry::inclusive_scan(items, items, context);
  return gantry::reduce(items, 0, cuda::maximum<>{}, context) == count;
}

bool example() {
  // For SMs that are the urgent tenant's alone, give each a `.partition` from `gantry::split_device(16)`.
  tenant_t urgent(16 << 20, {.priority = gantry::priority_t::high});
  tenant_t bulk(512 << 20, {});

  auto batch = std::async(std::launch::async, [&] {
    bool right = true;
    for (int job = 0; job < 100; ++job) right = serve(100'000'000, bulk.context) && right;
    return right;
  });
  bool right = true;
  for (int request = 0; request < 1000; ++request) right = serve(65'536, urgent.context) && right;

  try {
    serve(100'000'000, urgent.context);
    right = false;
  } catch (const gantry::out_of_memory_t& error) {
    std::cout << "refused: " << error.what() << '\n';  // The other tenant does not notice.
  }
  right = batch.get() && right;
  std::cout << "\nurgent\n" << urgent.context.report() << "\nbulk\n" << bulk.context.report();
  return right;
}

}  // namespace

int main() { return run(example, needs_t::gpu); }
