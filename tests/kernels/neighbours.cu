// To other streams, and to whatever is queued next, a primitive behaves as a plain kernel does.

#include <atomic>
#include <chrono>
#include <ctime>
#include <functional>
#include <thread>

#include <gantry/alloc.hpp>

#include "kernels/checks.cuh"
#include "support/graphs.hpp"
#include "support/stall.hpp"

using namespace gantry;
using namespace gantry::test;
using namespace std::chrono_literals;
using cuda::std::plus;

namespace {

/// A flag in pinned memory, and whether a kernel gave up waiting for it.
struct signal_t {
  int raised;
  int gave_up;
};

struct await_signal_t {
  volatile signal_t* signal;

  __device__ void operator()(std::int64_t /*index*/) const {
    constexpr long long patience = 2'000'000'000;  // About a second.
    const long long start = clock64();
    while (signal->raised == 0 && clock64() - start < patience) {
    }
    signal->gave_up = static_cast<int>(signal->raised == 0);
  }
};

/// Another library's kernel, which lets its successor start at once.
__global__ void trigger_and_await(await_signal_t wait) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  wait(0);
}

__global__ void raise_signal(volatile signal_t* signal) { signal->raised = 1; }

struct slowly_write_t {
  int* out;
  int value;

  __device__ void operator()(std::int64_t /*index*/) const {
    for (const long long start = clock64(); clock64() - start < 200'000;) {
    }
    *out = value;
  }
};

__global__ void copy_without_waiting(const int* in, int* out) { *out = *in; }

}  // namespace

BOOST_AUTO_TEST_CASE(a_waiting_primitive_leaves_the_sms_to_others, *gpu_only()) {
  caching_context_t context;
  bare_context_t other;
  const auto signal = fill(signal_t{}, 1, context, memory_space_host);
  const auto items = fill(1.0F, 4'000'000, context);
  const mem_t<float> total(1, context);
  float* const x = items.data();
  // It needs an SM to itself.
  const launch_plan_t greedy{
      .grid = 1, .block = 1024, .shared_bytes = context.props().sharedMemPerBlockOptin};
  launch(raise_signal, greedy, context, signal.data());
  launch(trigger_and_await, {1, 1}, context, await_signal_t{signal.data()});

  const std::vector<std::function<void(int)>> primitives{
      [&](int count) { gantry::transform(x, count, x, std::negate{}, context); },
      [&](int count) { inclusive_scan(x, count, x, cuda::maximum<>{}, context); },
      [&](int count) { reduce(x, count, total.data(), 0.0F, plus<>{}, context); }};
  for (const auto& primitive : primitives) {
    for (const int count : {30'000, 1'000'000, 4'000'000}) {
      for (const auto& [is_foreign, in_graph] :
           {std::pair{false, false}, {true, false}, {false, true}, {true, true}}) {
        const bool foreign = is_foreign;
        primitive(count);
        context.synchronize();
        *signal.data() = {};
        const auto queue = [&] {
          if (foreign) launch(trigger_and_await, {1, 1}, context, await_signal_t{signal.data()});
          if (!foreign) gantry::transform(await_signal_t{signal.data()}, 1, context);
          for (int i = 0; i < 40; ++i) primitive(count);
        };
        const graph_t graph = in_graph ? capture(context, queue) : graph_t();
        in_graph ? graph.replay() : queue();
        std::this_thread::sleep_for(2ms);
        launch(raise_signal, greedy, other, signal.data());
        context.synchronize();
        other.synchronize();
        BOOST_TEST_REQUIRE(signal.data()->gave_up == 0,
                           count << " items, foreign " << foreign << ", in a graph " << in_graph);
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_grid_starts_early_only_where_that_is_harmless, *gpu_only()) {
  caching_context_t context;
  const auto ones = fill(1, 1 << 26, context);
  const auto starts_early = [&](int count, bool after_foreign) {
    const graph_t graph = capture(context, [&] {
      if (after_foreign) launch(trigger_and_await, {1, 1}, context, await_signal_t{nullptr});
      if (!after_foreign) inclusive_scan(ones, ones, context);
      inclusive_scan(ones.data(), count, ones.data(), plus<>{}, context);
    });
    return programmatic_edges(graph.graph()) == 1;
  };
  const bool can = starts_early(1, false);  // Not if this file was built for a card before sm_90.
  BOOST_TEST(starts_early(20'000, true) == can);
  BOOST_TEST(starts_early(1'000'000, false) == can);
  BOOST_TEST(!starts_early(1'000'000, true));
  BOOST_TEST(!starts_early(1 << 26, false));
}

BOOST_AUTO_TEST_CASE(a_successor_that_starts_early_finds_the_results, *gpu_only()) {
  caching_context_t context;
  const auto items = fill(0, 2, context);
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{.gridDim = 1,
                                  .blockDim = 1,
                                  .dynamicSmemBytes = 0,
                                  .stream = context.stream(),
                                  .attrs = &early,
                                  .numAttrs = 1};
  for (int round = 1; round <= 20; ++round) {
    const auto queue = [&] {
      gantry::transform(slowly_write_t{items.data(), round}, 1, context);
      check(cudaLaunchKernelEx(&config, copy_without_waiting, items.data(), items.data() + 1),
            "cudaLaunchKernelEx");
    };
    round % 2 == 0 ? queue() : capture(context, queue).replay();
    BOOST_TEST(from_mem(items)[1] == round);
  }
}

// The last two need a process in which CUDA has done nothing yet.

BOOST_AUTO_TEST_CASE(first_calls_do_not_wait_for_an_unrelated_kernel, *gpu_only()) {
  caching_context_t context;
  bare_context_t other;
  const mem_t<signal_t> signal(1, other, memory_space_host);
  *signal.data() = {};
  launch(trigger_and_await, {1, 1}, other, await_signal_t{signal.data()});

  const auto ones = fill(1, 100'000, context);
  inclusive_scan(ones, ones, context);
  BOOST_TEST(reduce(ones, 0, cuda::maximum<>{}, context) == 100'000);
  std::atomic_ref(signal.data()->raised) = 1;
  other.synchronize();
  BOOST_TEST(signal.data()->gave_up == 0);
}

BOOST_AUTO_TEST_CASE(timers_sleep_where_the_process_has_chosen_to, *gpu_only()) {
  check(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync), "cudaSetDeviceFlags");
  standard_context_t context;
  const auto cpu_seconds = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
  };
  context.timer_begin();
  const stall_t stall(context.stream(), 400ms);
  const double before = cpu_seconds();
  const double waited = context.timer_end();
  BOOST_TEST(cpu_seconds() - before < waited / 2);
}
