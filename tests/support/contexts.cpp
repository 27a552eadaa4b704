#include "support/contexts.hpp"

#include <gantry/alloc/caching_context.hpp>

#include "support/test.hpp"

namespace gantry::test {

void* bare_context_t::alloc(std::size_t bytes, memory_space_t space) {
  void* const block = inner_.alloc(bytes, space);
  if (block != nullptr && space == memory_space_device) {
    check(cudaMemsetAsync(block, 0xa5, bytes, stream()), "cudaMemsetAsync");
  }
  return block;
}

small_context_t::small_context_t() : props_(standard_context_t::props()) {
  props_.multiProcessorCount = 4;
  props_.sharedMemPerBlock = props_.sharedMemPerBlockOptin = std::size_t{48} * 1024;
  props_.sharedMemPerMultiprocessor = std::size_t{64} * 1024;
}

void for_each_context(const std::function<void(context_t&)>& check) {
  const auto run = [&](const char* name, context_t&& context) {
    BOOST_TEST_CONTEXT("on the " << name << " context") {
      check(context);
      context.synchronize();
    }
  };
  if (!on_gpu()) {
    run("host", host_context_t{});
    return;
  }
  run("standard", standard_context_t{});
  run("caching", caching_context_t{});
  run("bare", bare_context_t{});
  run("small", small_context_t{});
}

}  // namespace gantry::test
