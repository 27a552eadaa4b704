// Run under compute-sanitizer. With "overrun", a kernel writes just past the first of two pooled blocks, and
// with "stale", to a freed one.

#include <cstdio>
#include <string_view>

#include <gantry/alloc.hpp>

namespace {

__global__ void write_items(int* items) { items[threadIdx.x] = 1; }

}  // namespace

int main(int argc, char** argv) try {
  using namespace gantry;
  constexpr int count = 64;  // A whole 256 bytes, so that no rounding lies between the blocks.
  if (device_count() == 0) throw std::runtime_error("skipped: there is no GPU");
  const std::string_view fault = argc > 1 ? argv[1] : "";
  caching_context_t context;
  for (int round = 0; round < 3; ++round) {
    mem_t<int> first(count, context);
    const mem_t<int> second(count, context);
    int* const items = first.data();
    if (round == 2 && fault == "stale") {
      context.synchronize();
      first = {};
    }
    const bool overrun = round == 2 && fault == "overrun";
    write_items<<<1, count, 0, context.stream()>>>(second.data());
    write_items<<<1, overrun ? count + 1 : count, 0, context.stream()>>>(items);
  }
  context.synchronize();
  std::puts("done");
  return 0;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
