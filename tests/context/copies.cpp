#include "support/contexts.hpp"
#include "support/stall.hpp"
#include "support/test.hpp"

using namespace gantry;
using namespace gantry::test;

namespace {

constexpr std::array spaces{memory_space_device, memory_space_host, memory_space_managed};

}  // namespace

BOOST_AUTO_TEST_SUITE(copies)

BOOST_AUTO_TEST_CASE(every_space_copies_to_every_other) {
  for_each_context([](context_t& context) {
    for (const auto from : spaces) {
      for (const auto to : spaces) {
        const auto source = to_mem(std::vector{1, 2, 3}, context, from);
        const auto destination = fill(9, 4, context, to);
        copy(destination.data() + 1, source.data(), 2, context);
        BOOST_TEST(from_mem(destination) == (std::vector{9, 1, 2, 9}));
      }
    }
  });
}

BOOST_AUTO_TEST_CASE(set_bytes_sets_only_its_range) {
  for_each_context([](context_t& context) {
    for (const auto space : spaces) {
      const auto text = fill('a', 5, context, space);
      set_bytes(text.data() + 1, 'z', 3, context);
      BOOST_TEST(from_mem(text) == (std::vector{'a', 'z', 'z', 'z', 'a'}));
    }
    set_bytes(nullptr, 0, 0, context);
    BOOST_CHECK_EXCEPTION(set_bytes(nullptr, 0, 1, context), std::invalid_argument, says("null"));
  });
}

BOOST_AUTO_TEST_CASE(a_copy_with_a_host_context_is_done_on_return) {
  for_each_context([](context_t& context) {
    host_context_t host;
    const auto here = to_mem(std::vector{1, 2, 3}, host);
    const mem_t<int> there(3, context);
    copy(there.data(), context, here.data(), host, 3);
    set_bytes(here.data(), 0, 3 * sizeof(int), host);
    copy(here.data(), host, there.data(), context, 2);
    BOOST_TEST(from_mem(here) == (std::vector{1, 2, 0}));
  });
}

BOOST_AUTO_TEST_CASE(a_copy_between_contexts_is_ordered_on_both, *gpu_only()) {
  bare_context_t from;
  bare_context_t to;
  const auto source = fill('a', 1000, from);
  const auto destination = fill('b', 1000, to);
  for (context_t* const stalled : {&from, &to}) {
    const char value = stalled == &from ? 'x' : 'y';
    const stall_t stall(stalled->stream(), std::chrono::milliseconds(50));
    set_bytes(source.data(), value, source.size(), from);
    copy(destination.data(), to, source.data(), from, source.size());
    set_bytes(source.data(), 0, source.size(), from);
    BOOST_TEST((from_mem(destination) == std::vector(1000, value)));
  }
}

BOOST_AUTO_TEST_SUITE_END()
