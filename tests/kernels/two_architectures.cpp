#include "support/contexts.hpp"
#include "support/test.hpp"

using namespace gantry;

std::int64_t negated_ranks_75(const mem_t<int>& ones, context_t& context);
std::int64_t negated_ranks_90(const mem_t<int>& ones, context_t& context);

BOOST_AUTO_TEST_CASE(files_built_for_different_cards_share_a_context) {
  test::for_each_context([](context_t& context) {
    const bool runs_90 = device_props(context.device()).major >= 9;
    for (const std::int64_t count : {1000, 100'000, 9'000'001}) {
      for (const auto sum :
           {negated_ranks_75, runs_90 ? negated_ranks_90 : negated_ranks_75, negated_ranks_75}) {
        BOOST_TEST(sum(fill(1, count, context), context) == -count * (count + 1) / 2);
      }
    }
  });
}
