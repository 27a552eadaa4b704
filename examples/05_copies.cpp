// Move data between memory spaces, contexts and devices.

#include <gantry/alloc.hpp>

#include "example.hpp"

namespace {

bool example() {
  const auto first = gantry::make_context();
  const auto second = gantry::make_context();  // It could be on another device.

  const auto pinned = gantry::to_mem(std::vector{1, 2, 3, 4}, *first, gantry::memory_space_host);
  const gantry::mem_t<int> here(4, *first);
  gantry::copy(here.data(), pinned.data(), 4, *first);

  const gantry::mem_t<int> there(4, *second);
  gantry::copy(there.data(), *second, here.data(), *first, 4);  // Ordered on both streams.
  gantry::set_bytes(there.data(), 0, 2 * sizeof(int), *second);

  return gantry::from_mem(there) == std::vector{0, 0, 3, 4};
}

}  // namespace

int main() { return run(example); }
