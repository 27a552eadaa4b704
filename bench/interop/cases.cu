#include <gantry/interop/memory_resource.hpp>

#include <thrust/reduce.h>
#include <thrust/sort.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include <gantry/alloc.hpp>
#include <gantry/interop/pmr.hpp>
#include <gantry/interop/thrust.cuh>
#if __has_include(<gantry/c.h>)
#include <gantry/c.h>
#endif

#include "support/bench.hpp"

namespace gantry::bench {
namespace {

std::vector<unsigned> random_keys(int log_count) {
  std::vector<unsigned> keys(std::size_t{1} << log_count);
  std::ranges::generate(keys, std::mt19937());
  return keys;
}

void thrust_reduce(case_t& c, int log_count) {
  caching_context_t context;
  const auto keys = random_keys(log_count);
  const auto x = to_mem(keys, context);
  const auto time = [&](const auto& make_policy) {
    unsigned sum = 0;
    const double seconds = host_time([&] { sum = thrust::reduce(make_policy(), x.begin(), x.end()); });
    require(sum == std::reduce(keys.begin(), keys.end()), "thrust::reduce");
    return seconds;
  };
  c.ours("thrust_policy", time([&] { return thrust_policy(context); }));
  c.peer("thrust::cuda::par", time([&] { return thrust::cuda::par.on(context.stream()); }));
}

void thrust_sort(case_t& c, int log_count) {
  caching_context_t context;
  const auto keys = to_mem(random_keys(log_count), context);
  const auto x = keys.clone();
  const auto time = [&](const auto& make_policy) {
    const double seconds = sampled([&] {
      gantry::copy(x.data(), keys.data(), keys.size(), context);
      context.synchronize();
      return wall_seconds([&] { thrust::sort(make_policy(), x.begin(), x.end()); });
    });
    require(std::ranges::is_sorted(from_mem(x)), "thrust::sort");
    return seconds;
  };
  c.ours("thrust_policy", time([&] { return thrust_policy(context); }));
  c.peer("thrust::cuda::par", time([&] { return thrust::cuda::par.on(context.stream()); }));
}

constexpr std::size_t bytes = 4096;

/// A warm alloc and free through one interface, which `make_pair(context)` gives as a function.
void add_allocation(const std::string& name, auto make_pair, memory_space_t space = memory_space_device) {
  add_case("interop/alloc/" + name, [=](case_t& c) {
    caching_context_t context;
    auto pair = make_pair(context);
    const allocator_stats_t before = context.stats(space);
    c.ours(name, host_time(pair));
    require(context.stats(space).allocations > before.allocations && context.stats(space).live == before.live,
            "the pool's figures");
    const auto direct = [&] {
      void* block = nullptr;
      const bool pinned = space == memory_space_host;
      check(pinned ? cudaMallocHost(&block, bytes) : cudaMalloc(&block, bytes), "the runtime's alloc");
      check(pinned ? cudaFreeHost(block) : cudaFree(block), "the runtime's free");
    };
    c.peer("the runtime", host_time(direct));
  });
}

void add_allocations() {
  add_allocation("context", [](caching_context_t& context) {
    return [&] { context.free(context.alloc(bytes, memory_space_device), memory_space_device); };
  });
  add_allocation("resource_t", [](caching_context_t& context) {
    return [resource = resource_t<>(context.allocator()),
            stream = cuda::stream_ref(context.stream())]() mutable {
      resource.deallocate(stream, resource.allocate(stream, bytes), bytes);
    };
  });
  add_allocation("make_resource_allocator", [](caching_context_t& context) {
    return
        [allocator = make_resource_allocator(resource_t<>(context.allocator())), stream = context.stream()] {
          allocator->free(allocator->alloc(bytes, memory_space_device, stream), memory_space_device, stream);
        };
  });
  add_allocation("thrust_allocator_t", [](caching_context_t& context) {
    return [allocator = thrust_allocator_t<char>(context)]() mutable {
      allocator.deallocate(allocator.allocate(bytes), bytes);
    };
  });
  add_allocation("with_scratch", [](caching_context_t& context) {
    return [&] {
      with_scratch(
          [](void* /*scratch*/, std::size_t& size, cudaStream_t /*stream*/) {
            size = bytes;
            return cudaSuccess;
          },
          context);
    };
  });
  add_allocation(
      "pmr_resource_t",
      [](caching_context_t& context) {
        return [resource = pmr_resource_t(context)]() mutable {
          resource.deallocate(resource.allocate(bytes), bytes);
        };
      },
      memory_space_host);
#if __has_include(<gantry/c.h>)
  add_allocation("gantry_alloc", [](caching_context_t& context) {
    return [device = context.device()] {
      void* block = nullptr;
      require(gantry_alloc(&block, bytes, device, nullptr) == gantry_success &&
                  gantry_free(block) == gantry_success,
              "the C library");
    };
  });
#endif
}

const registrar_t cases([] {
  for (const int log_count : {10, 16, 20, 24}) {
    const std::string size = "/u32/2^" + std::to_string(log_count);
    add_case("interop/thrust_reduce" + size, [=](case_t& c) { thrust_reduce(c, log_count); });
    add_case("interop/thrust_sort" + size, [=](case_t& c) { thrust_sort(c, log_count); });
  }
  add_allocations();
});

}  // namespace
}  // namespace gantry::bench
