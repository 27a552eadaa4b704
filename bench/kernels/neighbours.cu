// What a primitive costs the other streams, beside what CUB's costs them.

#include <cub/device/device_scan.cuh>
#include <cub/device/device_transform.cuh>

#include <chrono>
#include <functional>
#include <thread>
#include <vector>

#include <gantry/alloc.hpp>

#include "kernels/contest.hpp"
#include "kernels/data.cuh"

namespace gantry::bench {
namespace {

using namespace std::chrono_literals;
using plus_t = cuda::std::plus<>;
using call_t = std::function<void()>;

/// Takes about 20 ms over each item.
struct slow_t {
  __device__ float operator()(float item) const {
    for (const long long start = clock64(); clock64() - start < 35'000'000;) {
    }
    return item;
  }
};

__global__ void do_nothing() {}

detail::unique_stream_t urgent_stream() {
  int least = 0;
  int greatest = 0;
  check(cudaDeviceGetStreamPriorityRange(&least, &greatest), "cudaDeviceGetStreamPriorityRange");
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, greatest),
        "cudaStreamCreateWithPriority");
  return detail::unique_stream_t(stream);
}

/// One block on an urgent stream, while a large transform is queued behind a slow one of one block.
void behind_a_slow_kernel(case_t& c) {
  constexpr int count = 4'000'000;
  context_t& context = shared_context();
  const auto items = random_mem<float>(count, context);
  float* const x = items.data();
  const auto urgent = urgent_stream();
  const auto delay = [&](const call_t& queue_both) {
    const auto sample = [&] {
      queue_both();
      std::this_thread::sleep_for(1ms);
      const double seconds = wall_seconds([&] {
        do_nothing<<<1, 1024, 0, urgent.get()>>>();
        synchronize(urgent.get());
      });
      context.synchronize();
      return seconds;
    };
    return sampled(sample, {.samples = 7, .seconds = 0.2});
  };
  c.ours("gantry", delay([&] {
           gantry::transform(x, 1, x, slow_t{}, context);
           gantry::transform(x, count, x, cuda::std::negate<>{}, context);
         }));
  c.peer("cub", delay([&] {
           check(cub::DeviceTransform::Transform(x, x, 1, slow_t{}, context.stream()), "CUB");
           check(cub::DeviceTransform::Transform(x, x, count, cuda::std::negate<>{}, context.stream()),
                 "CUB");
         }));
}

/// A scan and a returning reduce of 64K items, while scans of 1 GiB follow each other on another stream.
void beside_long_scans(case_t& c) {
  constexpr int bulk_count = 1 << 28;
  constexpr int count = 1 << 16;
  context_t& bulk = shared_context();
  caching_context_t server;
  const auto large = random_mem<float>(bulk_count, bulk);
  const mem_t<float> large_sums(bulk_count, bulk);
  const auto ones = fill(1, count, server);
  const mem_t<int> sums(count, server);
  const auto delay = [&](const call_t& scan) {
    int round = 0;
    const auto sample = [&] {
      for (int i = 0; i < 6; ++i) scan();
      // Requests come at all phases of a scan.
      const auto arrival = std::chrono::steady_clock::now() + 1ms + ++round * 137us % 900us;
      while (std::chrono::steady_clock::now() < arrival) {
      }
      const double seconds = wall_seconds([&] {
        gantry::inclusive_scan(ones, sums, server);
        require(gantry::reduce(sums, 0, cuda::maximum<>{}, server) == count, "the request");
      });
      bulk.synchronize();
      return seconds;
    };
    return sampled(sample, {.samples = 41, .seconds = 0.3});
  };
  c.ours("gantry", delay([&] { gantry::inclusive_scan(large, large_sums, bulk); }));
  c.peer("cub", delay(with_scratch([&](void* scratch, std::size_t& bytes) {
           return cub::DeviceScan::InclusiveScan(scratch, bytes, large.data(), large_sums.data(), plus_t{},
                                                 bulk_count, bulk.stream());
         })));
}

const registrar_t cases([] {
  add_case("neighbours/behind_a_slow_kernel", behind_a_slow_kernel);
  add_case("neighbours/beside_long_scans", beside_long_scans);
});

}  // namespace
}  // namespace gantry::bench
