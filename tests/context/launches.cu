#include <gantry/kernels/cta_launch.cuh>

#include "support/contexts.hpp"
#include "support/test.hpp"

using namespace gantry;
using namespace gantry::test;

namespace {

__global__ void add(double* items, std::int64_t count, double amount) {
  for (std::int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    items[i] += amount;
  }
}

/// Adds up `bytes` ones that pass through dynamic shared memory. Each `copy` has attributes of its own.
template <int copy>
__global__ void through_shared(int* total, int bytes) {
  extern __shared__ unsigned char ones[];  // NOLINT(readability-redundant-declaration)
  __shared__ int one;
  if (threadIdx.x == 0) one = 1;
  __syncthreads();
  for (int i = threadIdx.x; i < bytes; i += blockDim.x) ones[i] = one;
  __syncthreads();
  for (int i = threadIdx.x; i < bytes; i += blockDim.x) atomicAdd(total, ones[bytes - 1 - i]);
}

__global__ void __launch_bounds__(64) bounded() {}

int run_through_shared(void (*kernel)(int*, int), int bytes, context_t& context) {
  const auto total = fill(0, 1, context);
  const launch_plan_t plan{.grid = 1, .block = 128, .shared_bytes = static_cast<std::size_t>(bytes)};
  launch(kernel, plan, context, total.data(), bytes);
  return from_mem(total)[0];
}

void number_in_reverse(int* out, const launch_plan_t& plan, context_t& context) {
  const auto number = [=] __device__(int thread, int block) {
    __shared__ int numbers[3];
    numbers[thread] = 10 * block + thread;
    __syncthreads();
    out[3 * block + thread] = numbers[2 - thread];
  };
  cta_launch(number, plan, context);
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_host_context_launches_no_kernel, *host_only()) {
  host_context_t context;
  BOOST_CHECK_EXCEPTION(launch(bounded, {1, 1}, context), std::invalid_argument, says("host context"));
  BOOST_CHECK_EXCEPTION(number_in_reverse(nullptr, {1, 3}, context), std::invalid_argument,
                        says("host context"));
}

BOOST_AUTO_TEST_SUITE(launches, *gpu_only())

BOOST_AUTO_TEST_CASE(plans_run_and_arguments_convert) {
  for_each_context([](context_t& context) {
    constexpr int count = 100'001;
    const auto items = fill(0.5, count, context);
    launch(add, distribute_jobs(count, 0, context), context, items.data(), count, 2);
    launch(add, occupancy_plan(add, context), context, items.data(), count, 4.0F);
    launch(add, distribute_jobs(0, 0, context), context, items.data(), count, 8);
    BOOST_TEST((from_mem(items) == std::vector(count, 6.5)));
  });
}

BOOST_AUTO_TEST_CASE(cta_launch_gives_thread_and_block) {
  for_each_context([](context_t& context) {
    const mem_t<int> out(6, context);
    number_in_reverse(out.data(), {.grid = 2, .block = 3}, context);
    BOOST_TEST(from_mem(out) == (std::vector{2, 1, 0, 12, 11, 10}));
    BOOST_CHECK_EXCEPTION(number_in_reverse(out.data(), {dim3(1, 2), 3}, context), std::invalid_argument,
                          says("one-dimensional"));
  });
}

BOOST_AUTO_TEST_CASE(large_shared_memory_is_opted_into) {
  for_each_context([](context_t& context) {
    const int most = static_cast<int>(detail::kernel_t(through_shared<0>, context).max_shared_bytes());
    BOOST_TEST(most + 64 > static_cast<int>(context.props().sharedMemPerBlockOptin));
    BOOST_TEST(run_through_shared(through_shared<0>, most, context) == most);
    BOOST_CHECK_EXCEPTION(run_through_shared(through_shared<0>, most + 1, context), std::invalid_argument,
                          says("shared memory"));
  });
}

BOOST_AUTO_TEST_CASE(the_users_own_lower_ceiling_is_raised) {
  standard_context_t context;
  for (int round = 0; round < 2; ++round) {
    check(cudaFuncSetAttribute(through_shared<1>, cudaFuncAttributeMaxDynamicSharedMemorySize, 1000),
          "cudaFuncSetAttribute");
    BOOST_TEST(run_through_shared(through_shared<1>, 60'000, context) == 60'000);
  }
  check(cudaFuncSetAttribute(through_shared<1>, cudaFuncAttributeMaxDynamicSharedMemorySize, 1000),
        "cudaFuncSetAttribute");
  const auto total = fill(0, 1, context);
  capture(context, [&] { launch(through_shared<1>, {1, 128, 2000}, context, total.data(), 2000); }).replay();
  BOOST_TEST(from_mem(total)[0] == 2000);
}

BOOST_AUTO_TEST_CASE(a_plan_beyond_a_limit_is_refused) {
  standard_context_t context({.max_threads_per_block = 128, .max_blocks = 10});
  const auto refused = [&](const launch_plan_t& plan, const char* text) {
    BOOST_CHECK_EXCEPTION(launch(bounded, plan, context), std::invalid_argument, says(text));
  };
  refused({1, 65}, "65, where the limit is 64");
  refused({1, 129}, "threads along x");
  refused({1, dim3(1, 1, 65)}, "threads along z");
  refused({1, 0}, "no threads");
  refused({11, 1}, "blocks along x");
  refused({dim3(1, 11), 1}, "blocks along y");
  BOOST_TEST(cudaGetLastError() == cudaSuccess);
  BOOST_TEST(cudaSetDevice(-1) != cudaSuccess);  // An error that the caller ignored is not the launch's.
  launch(bounded, {10, 64}, context);
  context.synchronize();
  BOOST_TEST(cudaGetLastError() == cudaErrorInvalidDevice);
}

BOOST_AUTO_TEST_CASE(an_occupancy_plan_matches_the_driver_and_obeys_caps) {
  standard_context_t context;
  for (const std::size_t per_thread : {0, 40, 300}) {
    const launch_plan_t plan = occupancy_plan(through_shared<0>, context, {.per_thread = per_thread});
    int blocks = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, through_shared<0>, plan.block.x,
                                                        plan.shared_bytes),
          "cudaOccupancyMaxActiveBlocksPerMultiprocessor");
    BOOST_TEST(static_cast<int>(plan.grid.x) == blocks * context.props().multiProcessorCount);
  }
  standard_context_t capped({.max_threads_per_block = 100, .max_sms = 3});
  BOOST_TEST(occupancy_plan(add, capped).block.x <= 100U);
  BOOST_TEST(occupancy_plan(add, capped).grid.x == 3U);
}

BOOST_AUTO_TEST_CASE(a_device_reset_between_contexts_is_borne) {
  for (int round = 0; round < 2; ++round) {
    {
      standard_context_t context;
      BOOST_TEST(run_through_shared(through_shared<0>, 60'000, context) == 60'000);
    }
    check(cudaDeviceReset(), "cudaDeviceReset");
  }
}

BOOST_AUTO_TEST_SUITE_END()
