// Run under compute-sanitizer. With "overrun", a kernel writes just past the first of two pooled blocks.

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
  caching_context_t context;
  for (int round = 0; round < 3; ++round) {
    const mem_t<int> first(count, context);
    const mem_t<int> second(count, context);
    const bool overrun = round == 2 && argc > 1 && std::string_view(argv[1]) == "overrun";
    write_items<<<1, count, 0, context.stream()>>>(second.data());
    write_items<<<1, overrun ? count + 1 : count, 0, context.stream()>>>(first.data());
  }
  context.synchronize();
  std::puts("done");
  return 0;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
