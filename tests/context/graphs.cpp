#include <future>

#include "support/contexts.hpp"
#include "support/test.hpp"
#include "work.hpp"

using namespace gantry;
using namespace gantry::test;

namespace {

constexpr int count = 1'000'003;

/// Sums the prefix sums of `in`, through a buffer that is gone by the time a graph runs.
void sum_of_sums(const numbers_t& in, std::int64_t* out, context_t& context) {
  const numbers_t sums(in.size(), context);
  prefix_sums(in, sums, context);
  sum_to(sums, out, context);
}

std::int64_t expected(std::int64_t first) {
  std::int64_t total = 0;
  for (int n = 1; n <= count; ++n) total += series(first, n);
  return total;
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_host_context_has_no_graphs, *host_only()) {
  host_context_t context;
  BOOST_CHECK_EXCEPTION(capture(context, [] {}), std::invalid_argument, says("host context"));
  BOOST_CHECK_EXCEPTION(graph_t().replay(), std::logic_error, says("empty"));
}

BOOST_AUTO_TEST_SUITE(graphs, *gpu_only())

BOOST_AUTO_TEST_CASE(a_replay_reads_fresh_input_and_keeps_its_scratch) {
  for_each_context([](context_t& context) {
    const numbers_t in(count, context);
    const numbers_t out = fill(std::int64_t{-1}, 1, context);
    const graph_t graph = capture(context, [&] { sum_of_sums(in, out.data(), context); });
    BOOST_TEST(from_mem(out)[0] == -1);
    for (int first = 0; first < 4; ++first) {
      const numbers_t canary(count, context);
      count_from(7, canary, context);
      count_from(first, in, context);
      graph.replay();
      BOOST_TEST(from_mem(out)[0] == expected(first));
      BOOST_TEST(sum(canary, context) == series(7, count));
    }
  });
}

BOOST_AUTO_TEST_CASE(a_fork_in_a_capture_makes_branches) {
  for_each_context([](context_t& context) {
    const numbers_t in(count, context);
    const numbers_t out(3, context);
    const graph_t graph = capture(context, [&] {
      const fork_t siblings(context, 3);
      for (int i = 0; i < 3; ++i) sum_of_sums(in, out.data() + i, siblings[i]);
    });
    for (const int first : {1, 2}) {
      count_from(first, in, context);
      graph.replay();
      BOOST_TEST(from_mem(out) == std::vector(3, expected(first)));
    }
    BOOST_TEST(primitives_work(fork_t(context, 3)[2]));
  });
}

BOOST_AUTO_TEST_CASE(a_capture_begun_by_hand_works_beside_another_thread) {
  for (const auto mode :
       {cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal, cudaStreamCaptureModeRelaxed}) {
    for_each_context([&](context_t& context) {
      const numbers_t in(count, context);
      const numbers_t out(1, context);
      count_from(2, in, context);
      check(cudaStreamBeginCapture(context.stream(), mode), "cudaStreamBeginCapture");
      sum_of_sums(in, out.data(), context);
      std::async(std::launch::async, [] {
        standard_context_t other;
        const numbers_t numbers(count, other);
      }).get();
      cudaGraph_t graph = nullptr;
      check(cudaStreamEndCapture(context.stream(), &graph), "cudaStreamEndCapture");
      cudaGraphExec_t executable = nullptr;
      check(cudaGraphInstantiateWithFlags(&executable, graph, 0), "cudaGraphInstantiateWithFlags");
      check(cudaGraphDestroy(graph), "cudaGraphDestroy");
      context.synchronize();
      check(cudaGraphLaunch(executable, context.stream()), "cudaGraphLaunch");
      check(cudaGraphExecDestroy(executable), "cudaGraphExecDestroy");
      BOOST_TEST(from_mem(out)[0] == expected(2));
    });
  }
}

BOOST_AUTO_TEST_CASE(a_call_that_waits_is_refused_and_the_context_works_on) {
  for_each_context([](context_t& context) {
    const numbers_t in = fill(std::int64_t{1}, count, context);
    context.timer_begin();
    const std::vector<std::function<void()>> waiting_calls{[&] { sum(in, context); },
                                                           [&] { from_mem(in); },
                                                           [&] { to_mem(std::vector{1}, context); },
                                                           [&] { context.synchronize(); },
                                                           [&] { context.timer_end(); },
                                                           [&] { measure(context, [] {}); },
                                                           [&] { sum(in, fork_t(context, 2)[1]); }};
    for (const auto& call : waiting_calls) {
      BOOST_CHECK_EXCEPTION(capture(context, call), cuda_error_t, says("waits for the stream"));
      BOOST_TEST(cudaGetLastError() == cudaSuccess);
      BOOST_TEST(sum(in, context) == count);
    }
    // Caught inside, a refusal leaves the capture sound.
    const graph_t graph = capture(context, [&] {
      const scoped_timer_t range("annotated", context);
      BOOST_CHECK_THROW(sum(in, context), cuda_error_t);
      count_from(0, in, context);
    });
    graph.replay();
    BOOST_TEST(sum(in, context) == series(0, count));
  });
}

BOOST_AUTO_TEST_CASE(a_capture_that_raw_cuda_ruined_throws_and_the_context_works_on) {
  for_each_context([](context_t& context) {
    const auto ruin = [&] {
      const numbers_t temporary(count, context);
      const fork_t siblings(context, 2);
      cudaStreamSynchronize(context.stream());
    };
    BOOST_CHECK_EXCEPTION(capture(context, ruin), cuda_error_t, says("capture"));
    BOOST_TEST(primitives_work(context));
    BOOST_TEST(primitives_work(fork_t(context, 2)[1]));
  });
}

BOOST_AUTO_TEST_CASE(a_context_on_stream_zero_may_die_during_a_capture) {
  auto legacy = std::make_unique<standard_context_t>(context_options_t{.stream = nullptr});
  void* const block = legacy->alloc(64, memory_space_device);
  standard_context_t context;
  const numbers_t numbers(10, context);
  const graph_t graph = capture(context, [&] {
    count_from(1, numbers, context);
    std::async(std::launch::async, [&] {
      legacy->free(block, memory_space_device);
      legacy.reset();
    }).get();
  });
  graph.replay();
  BOOST_TEST(sum(numbers, context) == 55);
}

BOOST_AUTO_TEST_CASE(misuse_is_named) {
  standard_context_t legacy({.stream = nullptr});
  BOOST_CHECK_EXCEPTION(capture(legacy, [] {}), std::invalid_argument, says("stream 0"));
  const numbers_t numbers(10, legacy);
  auto context = std::make_unique<standard_context_t>();
  const graph_t graph = capture(*context, [&] { count_from(1, numbers, *context); });
  BOOST_CHECK_EXCEPTION(capture(*context, [&] { capture(*context, [] {}); }), std::logic_error,
                        says("already"));
  BOOST_CHECK_EXCEPTION(capture(*context, [&] { graph.replay(); }), std::logic_error, says("replayed in"));
  context.reset();
  BOOST_CHECK_EXCEPTION(graph.replay(), std::logic_error, says("outlived"));
  graph.replay(legacy);
  BOOST_TEST(sum(numbers, legacy) == 55);
}

BOOST_AUTO_TEST_SUITE_END()
