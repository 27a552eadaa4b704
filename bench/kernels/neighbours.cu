// What a primitive costs the other streams, beside what CUB's costs them.

#include <cub/device/device_scan.cuh>
#include <cub/device/device_transform.cuh>

#include <algorithm>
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

struct slow_t {
  long long cycles = 35'000'000;  ///< For each item: about 20 ms.

  template <class T>
  __device__ T operator()(T item) const {
    for (const long long start = clock64(); clock64() - start < cycles;) {
    }
    return item;
  }
};

__global__ void do_nothing() {}

/// One block on an urgent stream, while a large transform is queued behind a slow one of one block.
void behind_a_slow_kernel(case_t& c) {
  constexpr int count = 4'000'000;
  context_t& context = shared_context();
  const auto items = random_mem<float>(count, context);
  float* const x = items.data();
  standard_context_t urgent({.priority = priority_t::highest});
  const auto delay = [&](const call_t& queue_both) {
    const auto sample = [&] {
      queue_both();
      std::this_thread::sleep_for(1ms);
      const double seconds = wall_seconds([&] {
        do_nothing<<<1, 1024, 0, urgent.stream()>>>();
        urgent.synchronize();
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

/// Requests, each a scan and a returning reduce of 64K items, while scans of 1 GiB follow each other.
class tenants_t {
 public:
  struct result_t {
    double median;
    double p99;
    double scan;  ///< Each of the bulk job's.
  };

  explicit tenants_t(const context_options_t& bulk = {}) : bulk_(bulk) {}

  call_t our_scan() {
    return [this] { gantry::inclusive_scan(large_, large_sums_, bulk_); };
  }
  call_t cub_scan() {
    return with_scratch([this](void* scratch, std::size_t& bytes) {
      return cub::DeviceScan::InclusiveScan(scratch, bytes, large_.data(), large_sums_.data(), plus_t{},
                                            bulk_count, bulk_.stream());
    });
  }
  double scan_alone() { return device_time(bulk_.stream(), our_scan()); }

  result_t run(const call_t& scan, const context_options_t& options) {
    constexpr int scans = 300;
    constexpr int count = 1 << 16;
    caching_context_t server(options);
    const auto ones = fill(1, count, server);
    const mem_t<int> sums(count, server);
    const auto request = [&] {
      gantry::inclusive_scan(ones, sums, server);
      require(gantry::reduce(sums, 0, cuda::maximum<>{}, server) == count, "the request");
    };
    request();
    scan();
    bulk_.synchronize();

    std::vector<double> delays;
    const double seconds = wall_seconds([&] {
      for (int i = 0; i < scans; ++i) scan();
      while (cudaStreamQuery(bulk_.stream()) == cudaErrorNotReady) {
        delays.push_back(wall_seconds(request));
        // Requests come at all phases of a scan.
        const auto next = std::chrono::steady_clock::now() + std::ssize(delays) * 137us % 900us;
        while (std::chrono::steady_clock::now() < next) {
        }
      }
    });
    require(!delays.empty(), "requests beside the scans");
    std::ranges::sort(delays);
    return {delays[delays.size() / 2], delays[delays.size() * 99 / 100], seconds / scans};
  }

 private:
  static constexpr int bulk_count = 1 << 28;

  caching_context_t bulk_;
  mem_t<float> large_ = random_mem<float>(bulk_count, bulk_);
  mem_t<float> large_sums_{bulk_count, bulk_};
};

void beside_long_scans(case_t& c) {
  tenants_t tenants;
  c.ours("gantry", tenants.run(tenants.our_scan(), {}).median);
  c.peer("cub", tenants.run(tenants.cub_scan(), {}).median);
}

/// The same, with the server told apart by these options, beside a server that is not.
void favoured(case_t& c, const context_options_t& server, const context_options_t& bulk) {
  const std::string p99 = "99th percentile, us";
  const std::string loss = "bulk scan over one alone";
  tenants_t equals;
  const double alone = equals.scan_alone();
  const auto theirs = equals.run(equals.our_scan(), {});
  tenants_t tenants(bulk);
  const auto ours = tenants.run(tenants.our_scan(), server);
  c.ours("favoured", ours.median);
  c.peer("equal", theirs.median);
  c.our_figure(p99, "favoured", ours.p99 * 1e6);
  c.peer_figure(p99, "equal", theirs.p99 * 1e6);
  c.our_figure(loss, "favoured", ours.scan / alone);
  c.peer_figure(loss, "equal", theirs.scan / alone);
}

/// Six small tasks that each allocate, on the siblings of a fork.
void forked_tasks(case_t& c) {
  struct empty_t : caching_context_t {};
  const auto time = [](context_t&& context) {
    const auto totals = fill(0, 6, context);
    const double seconds = queued(context.stream(), [&] {
      const fork_t siblings(context, 6);
      for (int task = 0; task < 6; ++task) {
        const auto items = fill(1, 100'000, siblings[task]);
        gantry::transform(items.data(), 1, totals.data() + task, slow_t{100'000}, siblings[task]);
      }
    });
    require(from_mem(totals) == std::vector(6, 1), "the tasks");
    return seconds;
  };
  c.ours("an empty subclass", time(empty_t()));
  c.peer("caching_context_t", time(caching_context_t()));
}

const registrar_t cases([] {
  add_case("neighbours/behind_a_slow_kernel", behind_a_slow_kernel);
  add_case("neighbours/beside_long_scans", beside_long_scans);
  add_case("neighbours/priority", [](case_t& c) { favoured(c, {.priority = priority_t::high}, {}); });
  add_case("neighbours/partition/16", [](case_t& c) {
    const auto [part, rest] = split_device(16);
    favoured(c, {.partition = part}, {.partition = rest});
  });
  add_case("neighbours/forked_tasks/6/queued", forked_tasks);
});

}  // namespace
}  // namespace gantry::bench
