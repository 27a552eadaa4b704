#include <thread>

#include "support/contexts.hpp"
#include "support/stall.hpp"
#include "support/test.hpp"

using namespace gantry;
using namespace gantry::test;
using namespace std::chrono_literals;

namespace {

/// Keeps the context busy for at least 10 ms. On a GPU the caller does not wait.
void occupy(context_t& context) {
  const auto sleep = [](void* /*unused*/) { std::this_thread::sleep_for(11ms); };
  if (context.is_host()) {
    sleep(nullptr);
  } else {
    check(cudaLaunchHostFunc(context.stream(), sleep, nullptr), "cudaLaunchHostFunc");
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(timing)

BOOST_AUTO_TEST_CASE(scoped_timers_nest_and_add_up) {
  for_each_context([](context_t& context) {
    double outer = 0;
    double inner = 0;
    context.timer_begin();
    {
      const scoped_timer_t outer_timer("outer", context, &outer);
      occupy(context);
      for (int i = 0; i < 2; ++i) {
        const scoped_timer_t inner_timer("inner", context, &inner);
        occupy(context);
      }
    }
    BOOST_TEST(inner > 0.02);
    BOOST_TEST(outer > inner + 0.01);
    BOOST_TEST(context.timer_end() >= outer);
  });
}

BOOST_AUTO_TEST_CASE(a_timer_that_is_not_read_does_not_wait, *gpu_only()) {
  standard_context_t context;
  const stall_t stall(context.stream());
  {
    const scoped_timer_t timer("range", context);
  }
  BOOST_TEST(stall.holding());
}

BOOST_AUTO_TEST_CASE(a_summary_has_the_median_and_quartiles, *host_only()) {
  const timing_t odd = summarize({9, 1, 100, 4, 2});
  BOOST_TEST((odd.median == 4 && odd.spread == 7 && odd.min == 1 && odd.max == 100));
  BOOST_TEST(summarize({4, 1, 2, 3}).median == 2.5);
  BOOST_TEST(summarize({3}).spread == 0);
  BOOST_CHECK_THROW(summarize({}), std::invalid_argument);
}

BOOST_AUTO_TEST_CASE(measure_times_only_the_repeats) {
  for_each_context([](context_t& context) {
    int calls = 0;
    const auto work = [&] {
      if (++calls > 2) occupy(context);
    };
    const timing_t timing = measure(context, work, {.warmups = 2, .repeats = 3, .flush_l2 = true});
    BOOST_TEST(calls == 5);
    BOOST_TEST(timing.min > 0.01);
    BOOST_CHECK_EXCEPTION(measure(context, work, {.repeats = 0}), std::invalid_argument, says("repeat"));
  });
}

BOOST_AUTO_TEST_SUITE_END()
