#include <malloc.h>

#include <sstream>
#include <thread>

#include <gantry/alloc.hpp>

#include "support/contexts.hpp"
#include "support/stall.hpp"
#include "support/test.hpp"
#include "work.hpp"

using namespace gantry;
using namespace gantry::test;
using namespace std::chrono_literals;

BOOST_AUTO_TEST_SUITE(profiles)

BOOST_AUTO_TEST_CASE(each_name_gets_its_calls_bytes_and_time) {
  for_each_context([](context_t& context) {
    constexpr std::size_t count = 1'000'000;
    profiling_context_t profiler(context);
    const numbers_t numbers = fill(std::int64_t{1}, count, profiler);
    for (int i = 0; i < 3; ++i) BOOST_TEST(sum(numbers, profiler) == count);
    prefix_sums(numbers, numbers, fork_t(profiler, 2)[1]);

    const profile_t profile = profiler.report();
    BOOST_TEST(profile.rows.size() == 3);
    BOOST_TEST(profile["reduce"].calls == 3);
    BOOST_TEST(profile["reduce"].bytes == 3 * count * sizeof(std::int64_t));
    BOOST_TEST(profile["inclusive_scan"].bytes == 2 * count * sizeof(std::int64_t));
    BOOST_TEST(profile["inclusive_scan"].seconds > 0);
    BOOST_TEST(profile["fill"].scratch_bytes <= count * sizeof(std::int64_t));
    BOOST_TEST(profile["sort"].calls == 0);
    BOOST_TEST(std::ranges::is_sorted(profile.rows, std::greater{}, &profile_row_t::seconds));
    BOOST_TEST((profile.peak_bandwidth > 0) == on_gpu());

    profiler.reset();
    BOOST_TEST(profiler.report().rows.empty());
  });
}

BOOST_AUTO_TEST_CASE(a_scoped_timer_has_a_row_with_its_time_and_scratch) {
  for_each_context([](context_t& context) {
    profiling_context_t profiler(context);
    {
      const scoped_timer_t timer(std::string("a phase of the program").c_str(), profiler);
      const mem_t<char> scratch(5000, profiler);
      std::this_thread::sleep_for(20ms);
    }
    const profile_row_t row = profiler.report()["a phase of the program"];
    BOOST_TEST(row.calls == 1);
    BOOST_TEST(row.seconds > 0.01);
    BOOST_TEST(row.scratch_bytes == 5000);
  });
}

BOOST_AUTO_TEST_CASE(a_profile_prints_as_a_table, *host_only()) {
  const profile_t profile{.rows = {{"reduce", 2, 0.004, 8'000'000'000, 256}, {"transform", 1, 0.001, 0, 0}},
                          .peak_bandwidth = 4e12};
  std::ostringstream text;
  text << profile << 0.5;
  BOOST_TEST(text.str() ==
             "call             calls    time (ms)         GB/s    % of peak  scratch (B)\n"
             "reduce               2        4.000       2000.0         50.0          256\n"
             "transform            1        1.000            -            -            0\n0.5");
}

BOOST_AUTO_TEST_CASE(only_the_report_waits, *gpu_only()) {
  caching_context_t context;
  profiling_context_t profiler(context);
  const numbers_t numbers(1000, profiler);
  count_from(0, numbers, context);
  stall_t stall(context.stream());
  for (int i = 0; i < 200; ++i) count_from(i, numbers, profiler);
  BOOST_TEST(stall.holding());
  stall.release();
  BOOST_TEST(profiler.report()["transform"].calls == 200);
}

BOOST_AUTO_TEST_CASE(a_capture_gets_no_nodes_from_it, *gpu_only()) {
  caching_context_t context;
  profiling_context_t profiler(context);
  const numbers_t numbers(100'000, profiler);
  count_from(4, numbers, profiler);
  const graph_t graph = capture(profiler, [&] {
    prefix_sums(numbers, numbers, profiler);
    BOOST_TEST(profiler.report().rows.size() == 1);
  });
  std::size_t nodes = 0;
  check(cudaGraphGetNodes(graph.graph(), nullptr, &nodes), "cudaGraphGetNodes");
  BOOST_TEST(nodes == 1);
  graph.replay();
  BOOST_TEST(are_prefix_sums(from_mem(numbers), 4));
  BOOST_TEST(profiler.report()["inclusive_scan"].calls == 0);
}

BOOST_AUTO_TEST_CASE(memory_does_not_grow_with_the_calls) {
  const auto context = on_gpu() ? make_context() : std::make_unique<host_context_t>();
  profiling_context_t profiler(*context);
  const numbers_t numbers(1, profiler);
  const auto bytes_after = [&](int calls) {
    for (int i = 0; i < calls; ++i) count_from(i, numbers, profiler);
    return mallinfo2().uordblks;
  };
  const std::size_t warm = bytes_after(20'000);
  BOOST_TEST(bytes_after(200'000) < warm + (4 << 20));
  BOOST_TEST(profiler.report()["transform"].calls == 220'000);
}

BOOST_AUTO_TEST_SUITE_END()
