// A trap ruins the device for the whole process, so CTest runs each case in one of its own.

#include <cmath>

#include <gantry/alloc.hpp>

#include "support/contexts.hpp"
#include "support/test.hpp"
#include "work.hpp"

using namespace gantry;
using namespace gantry::test;

namespace {

/// The process must also end normally, after the destructors have met the failed device.
template <class Context>
void check_trap() {
  const misuse_log_t log;
  int errors = 0;
  double seconds = 0;
  try {
    Context context;
    const numbers_t numbers = fill(std::int64_t{1}, 1 << 20, context);
    const mem_t<int> pinned(1000, context, memory_space_host);
    const graph_t graph = capture(context, [&] { prefix_sums(numbers, numbers, context); });
    const fork_t siblings(context, 2);
    const numbers_t of_a_sibling(1000, siblings[1]);
    const scoped_timer_t timer("trap", context, &seconds);
    trapping_sum(numbers, context);
  } catch (const cuda_error_t& error) {
    ++errors;
    BOOST_TEST(error.code() == cudaErrorLaunchFailure, error.what());
  }
  BOOST_TEST(errors == 1);
  BOOST_TEST(std::isnan(seconds));
  BOOST_TEST(log.messages.empty());
  BOOST_CHECK_THROW(Context().synchronize(), cuda_error_t);
}

}  // namespace

BOOST_AUTO_TEST_CASE(standard) { check_trap<standard_context_t>(); }
BOOST_AUTO_TEST_CASE(bare) { check_trap<bare_context_t>(); }
BOOST_AUTO_TEST_CASE(caching) { check_trap<caching_context_t>(); }
