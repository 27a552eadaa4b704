// List the devices, pick the best, and give each some work.

#include <gantry/context.hpp>

#include "example.hpp"

namespace {

bool example() {
  for (const gantry::device_t& device : gantry::devices()) {
    std::cout << gantry::device_prop_string(device) << ", " << (device.free_memory() >> 20) << " MiB free\n";
  }

  const gantry::device_t& best = gantry::best_device();
  const gantry::standard_context_t on_best({.device = best.ordinal});
  std::cout << "best: " << on_best.props().name << ", which "
            << (best.attribute(cudaDevAttrManagedMemory) != 0 ? "has" : "lacks") << " managed memory\n";

  bool right = true;
  gantry::for_each_device([&](gantry::context_t& context) {
    const auto ordinals = gantry::fill(context.device(), 1000, context);
    right = right && gantry::from_mem(ordinals).back() == context.device();
  });
  return right;
}

}  // namespace

int main() { return run(example, needs_t::gpu); }
