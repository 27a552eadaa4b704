#include <gantry/context.hpp>

#include "cards.hpp"
#include "support/test.hpp"

using namespace gantry;
using namespace gantry::test;

namespace {

bool is(const launch_plan_t& plan, unsigned blocks, unsigned threads, std::size_t shared_bytes) {
  BOOST_TEST_INFO(plan.grid.x << " blocks of " << plan.block.x << " with " << plan.shared_bytes << " bytes");
  return plan.grid.x == blocks && plan.block.x == threads && plan.shared_bytes == shared_bytes;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(plans, *host_only())

BOOST_AUTO_TEST_CASE(jobs_spread_evenly_over_the_fewest_blocks) {
  for (const cudaDeviceProp& props : cards) {
    BOOST_TEST(is(distribute_jobs(1025, 0, props), 2, 513, 0));
    BOOST_TEST(is(distribute_jobs(1000, 128, props), 3, 334, 42'752));
    BOOST_TEST(is(distribute_jobs(1024, 48, props), 1, 1024, 49'152));
    BOOST_TEST(is(distribute_jobs(std::int64_t{1} << 40, 0, props), 1U << 30, 1024, 0));
    BOOST_TEST(distribute_jobs(0, 128, props).empty());
  }
  for (const std::size_t bytes : {0, 1, 47, 49, 1000, 49'152}) {
    for (int count = 1; count < 5000; count += 7) {
      const auto [grid, block, shared] = distribute_jobs(count, bytes, h100);
      const int most = bytes == 0 ? 1024 : std::min<int>(1024, 49'152 / bytes);
      const int blocks = grid.x;
      const int threads = block.x;
      BOOST_TEST((threads <= most && shared == threads * bytes && blocks * threads >= count));
      BOOST_TEST(((blocks - 1) * most < count && blocks * (threads - 1) < count));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_large_job_takes_the_opt_in_or_is_refused) {
  BOOST_TEST(is(distribute_jobs(4, 100'000, h100), 2, 2, 200'000));
  BOOST_CHECK_EXCEPTION(distribute_jobs(4, 100'000, t4), std::invalid_argument, says("limit is 65536"));
  BOOST_CHECK_EXCEPTION(distribute_jobs(1, SIZE_MAX, h100), std::invalid_argument, says("shared memory"));
  BOOST_CHECK_EXCEPTION(distribute_jobs(INT64_MAX, 0, h100), std::invalid_argument, says("blocks"));
  BOOST_CHECK_EXCEPTION(distribute_jobs(-1, 0, h100), std::invalid_argument, says("negative"));
  BOOST_CHECK_EXCEPTION(distribute_jobs(1, 0, host_context_t{}), std::invalid_argument, says("host context"));
}

BOOST_AUTO_TEST_CASE(tiles_are_square_powers_of_two) {
  cudaDeviceProp props = h100;
  for (const auto& [threads, side] :
       {std::pair{1024, 32U}, {1023, 16}, {512, 16}, {256, 16}, {255, 8}, {3, 1}}) {
    props.maxThreadsPerBlock = threads;
    BOOST_TEST((largest_tile_2d(props).x == side && largest_tile_2d(props).y == side));
    BOOST_TEST((largest_tile_1d(props).x == side * side && largest_tile_1d(props).y == 1));
  }
  BOOST_TEST(largest_tile_2d(h100, 48).x == 32);
  BOOST_TEST(largest_tile_2d(h100, 49).x == 16);
}

BOOST_AUTO_TEST_CASE(threads_registers_and_shared_memory_each_limit_occupancy) {
  const kernel_needs_t light{.max_threads = 1024, .registers = 32};
  BOOST_TEST(blocks_per_sm(light, 256, 0, h100) == 8);
  BOOST_TEST(blocks_per_sm(light, 32, 0, h100) == 32);
  BOOST_TEST(blocks_per_sm({.max_threads = 1024, .registers = 72}, 256, 0, h100) == 3);
  BOOST_TEST(blocks_per_sm(light, 256, 60'000, h100) == 3);
  BOOST_TEST(blocks_per_sm(light, 256, 60'000, t4) == 1);
  BOOST_TEST(blocks_per_sm(light, 256, 70'000, t4) == 0);
}

BOOST_AUTO_TEST_CASE(an_occupancy_plan_fills_the_card) {
  const kernel_needs_t light{.max_threads = 1024, .registers = 32};
  BOOST_TEST(is(occupancy_plan(light, h100), 264, 1024, 0));
  BOOST_TEST(is(occupancy_plan(light, t4), 40, 1024, 0));
  BOOST_TEST(is(occupancy_plan(light, rtx4090), 256, 768, 0));
  BOOST_TEST(is(occupancy_plan({.max_threads = 512, .registers = 128}, a100), 108, 512, 0));
  BOOST_TEST(is(occupancy_plan(light, t4, {.per_thread = 128}), 40, 512, 65'536));
  BOOST_TEST(is(occupancy_plan(light, t4, {.per_thread = 10'000, .per_block = 5}), 40, 6, 60'005));
  BOOST_CHECK_EXCEPTION(occupancy_plan(light, t4, {.per_block = 65'537}), std::invalid_argument,
                        says("shared"));
  BOOST_CHECK_EXCEPTION(occupancy_plan({}, t4), std::invalid_argument, says("no block"));
}

BOOST_AUTO_TEST_SUITE_END()
