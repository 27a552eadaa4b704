#include <atomic>
#include <thread>

#include <gantry/alloc.hpp>
#include <gantry/kernels.cuh>

#include "support/contexts.hpp"
#include "support/stall.hpp"
#include "support/test.hpp"
#include "work.hpp"

using namespace gantry;
using namespace gantry::test;

namespace {

__global__ void add_to(std::int64_t* total, const std::int64_t* item) { *total += *item; }

void count_down(std::int64_t* turns, context_t& context) {
  transform(GANTRY_LAMBDA(std::int64_t) { --*turns; }, 1, context);
}

/// Adds the sum of the prefix sums of 100,000 ones to `total`, through a temporary.
constexpr std::int64_t turn_value = 100'000LL * 100'001 / 2;
void take_a_turn(std::int64_t* total, context_t& context) {
  const numbers_t ones = fill(std::int64_t{1}, 100'000, context);
  const numbers_t sum(1, context);
  prefix_sums(ones, ones, context);
  sum_to(ones, sum.data(), context);
  const std::int64_t* const item = sum.data();
  transform(GANTRY_LAMBDA(std::int64_t) { *total += *item; }, 1, context);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(loops)

BOOST_AUTO_TEST_CASE(outside_a_capture_the_host_loops) {
  for_each_context([](context_t& context) {
    for (const std::int64_t turns : {0, 3}) {
      const numbers_t left = fill(turns, 1, context);
      const numbers_t total = fill(std::int64_t{0}, 1, context);
      loop_while(left.data(), context, [&] {
        take_a_turn(total.data(), context);
        count_down(left.data(), context);
      });
      BOOST_TEST(total.at(0) == turns * turn_value);
    }
    BOOST_CHECK_EXCEPTION(loop_while<int>(nullptr, context, [] {}), std::invalid_argument, says("null"));
  });
}

BOOST_AUTO_TEST_CASE(each_replay_loops_as_often_as_its_flag_says, *gpu_only()) {
  caching_context_t caching;
  standard_context_t standard;
  caching_context_t partitioned({.partition = split_device(16).first});
  profiling_context_t wrapper(caching);
  bare_context_t bare;
  for (context_t* const context :
       std::array<context_t*, 5>{&caching, &standard, &bare, &wrapper, &partitioned}) {
    BOOST_TEST_CHECKPOINT("on " << context->props().multiProcessorCount << " SMs");
    const numbers_t left(1, *context);
    const numbers_t total(1, *context);
    int bodies = 0;
    const graph_t graph = capture(*context, [&] {
      count_from(0, total, *context);
      loop_while(left.data(), *context, [&] {
        ++bodies;
        take_a_turn(total.data(), *context);
        count_down(left.data(), *context);
      });
      take_a_turn(total.data(), *context);
    });
    for (const std::int64_t turns : {5, 0, 256}) {  // The low byte of the last is 0.
      count_from(turns, left, *context);
      graph.replay();
      BOOST_TEST(primitives_work(*context));
      BOOST_TEST(total.at(0) == (turns + 1) * turn_value);
    }
    BOOST_TEST(bodies == 1);
  }
}

BOOST_AUTO_TEST_CASE(a_body_may_loop_fork_and_launch, *gpu_only()) {
  caching_context_t context;
  const numbers_t outer = fill(std::int64_t{3}, 1, context);
  const numbers_t inner(1, context);
  const numbers_t totals = fill(std::int64_t{0}, 3, context);
  capture(context, [&] {
    loop_while(outer.data(), context, [&] {
      count_from(4, inner, context);
      loop_while(inner.data(), context, [&] {
        fork_t siblings(context, 2);
        for (int i = 0; i < 2; ++i) take_a_turn(totals.data() + i, siblings[i]);
        siblings.join();
        launch(add_to, {1, 1}, context, totals.data() + 2, inner.data());
        count_down(inner.data(), context);
      });
      count_down(outer.data(), context);
    });
  }).replay();
  BOOST_TEST(from_mem(totals) == (std::vector<std::int64_t>{12 * turn_value, 12 * turn_value, 30}));
}

BOOST_AUTO_TEST_CASE(a_body_keeps_its_memory_until_a_dropped_graph_has_run, *gpu_only()) {
  caching_context_t context;
  const numbers_t left = fill(std::int64_t{2}, 1, context);
  const auto released = std::make_shared<std::atomic<bool>>(false);
  graph_t graph = capture(context, [&] {
    loop_while(left.data(), context, [&] {
      detail::on_graph_release(context.stream(), [released] { *released = true; });
      count_down(left.data(), context);
    });
  });
  graph.replay();  // The first replay waits, to upload the graph.
  left.fill(2);
  stall_t stall(context.stream(), std::chrono::milliseconds(500));
  graph.replay();
  BOOST_TEST(stall.holding());
  graph = {};
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  BOOST_TEST(!(*released && stall.holding()));
  stall.release();
  BOOST_TEST(left.at(0) == 0);
  for (int i = 0; i < 2000 && !*released; ++i) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  BOOST_TEST(released->load());
}

BOOST_AUTO_TEST_CASE(a_body_takes_the_work_of_saved_streams_other_threads_and_warm_forks, *gpu_only()) {
  caching_context_t context;
  cudaStream_t const saved = context.stream();
  const numbers_t left = fill(std::int64_t{3}, 1, context);
  const numbers_t totals = fill(std::int64_t{0}, 3, context);
  capture(context, [&] {
    take_a_turn(totals.data(), fork_t(context, 1)[0]);
    loop_while(left.data(), context, [&] {
      take_a_turn(totals.data(), fork_t(context, 1)[0]);
      std::thread([&] { take_a_turn(totals.data() + 1, context); }).join();
      add_to<<<1, 1, 0, saved>>>(totals.data() + 2, left.data());
      count_down(left.data(), context);
    });
  }).replay();
  BOOST_TEST(from_mem(totals) == (std::vector<std::int64_t>{4 * turn_value, 3 * turn_value, 6}));
}

BOOST_AUTO_TEST_CASE(a_loop_that_cannot_be_captured_is_refused_and_the_context_works_on, *gpu_only()) {
  caching_context_t context;
  const numbers_t left = fill(std::int64_t{1}, 1, context);
  const auto capture_loop = [&](const std::function<void()>& body) {
    capture(context, [&] { loop_while(left.data(), context, body); });
  };
  BOOST_CHECK_EXCEPTION(capture_loop([&] { sum(left, context); }), cuda_error_t, says("capture"));
  const auto ruin = [&] { detail::succeeded(cudaStreamSynchronize(context.stream())); };
  BOOST_CHECK_THROW(capture_loop(ruin), cuda_error_t);
  BOOST_CHECK_THROW(capture_loop([&] { loop_while(left.data(), context, ruin); }), cuda_error_t);
  for (const bool on_sibling : {false, true}) {
    const auto beside_a_fork = [&] {
      const fork_t siblings(context, 1);
      loop_while(left.data(), on_sibling ? siblings[0] : context, [] {});
    };
    BOOST_CHECK_EXCEPTION(capture(context, beside_a_fork), std::logic_error, says("no fork may be open"));
  }
  const int on_the_stack = 0;
  if (context.props().pageableMemoryAccess == 0) {
    BOOST_CHECK_EXCEPTION(capture(context, [&] { loop_while(&on_the_stack, context, [] {}); }),
                          std::invalid_argument, says("cannot reach"));
  }
  BOOST_TEST(primitives_work(context));
}

BOOST_AUTO_TEST_SUITE_END()
