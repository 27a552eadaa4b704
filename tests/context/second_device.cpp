#include "second_device.hpp"

#include <boost/mpl/list.hpp>

#include <future>

#include <gantry/alloc.hpp>

#include "support/test.hpp"
#include "work.hpp"

using namespace gantry;
using namespace gantry::test;

namespace {

void use_everything(context_t& context) {
  context.timer_begin();
  BOOST_TEST(primitives_work(context));
  BOOST_TEST(context.timer_end() > 0);
  for (const auto space : {memory_space_device, memory_space_host, memory_space_managed}) {
    const auto text = to_mem(std::vector{'a', 'b'}, context, space);
    set_bytes(text.data(), 'c', 1, context);
    BOOST_TEST(from_mem(text.clone()) == (std::vector{'c', 'b'}));
  }
  BOOST_CHECK_THROW(context.alloc(SIZE_MAX / 2, memory_space_device), out_of_memory_t);
  BOOST_TEST(primitives_work(fork_t(context, 2)[1]));
  measure(context, [] {}, {.repeats = 1, .flush_l2 = true});
  if (context.stream() == cudaStreamLegacy) return;
  const numbers_t numbers(1 << 20, context);
  count_from(0, numbers, context);
  capture(context, [&] { prefix_sums(numbers, numbers, context); }).replay();
  BOOST_TEST(are_prefix_sums(from_mem(numbers), 0));
}

using contexts_t = boost::mpl::list<standard_context_t, caching_context_t>;

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(a_context_works_and_dies_while_another_device_is_current, Context, contexts_t) {
  const device_guard_t elsewhere(1);
  for (const optional_stream_t stream : {optional_stream_t(), optional_stream_t(nullptr)}) {
    simulation = {};
    {
      Context context(context_options_t{.device = 0, .stream = stream});
      use_everything(context);
      BOOST_TEST(resolve_device(current_device) == 1);
    }
    BOOST_TEST(resolve_device(current_device) == 1);
    BOOST_TEST(simulation.calls[0].contains("cuLaunchKernelEx"));
    for (const std::string& call : simulation.calls[1]) BOOST_ERROR(call << " ran on the wrong device");
  }
}

BOOST_AUTO_TEST_CASE(a_new_thread_leaves_device_0_closed) {
  simulation = {.calls = {}, .closed = true};
  std::async(std::launch::async, [] {
    standard_context_t context({.device = 1});
    use_everything(context);
  }).get();
  BOOST_TEST(simulation.calls[1].contains("cuLaunchKernelEx"));
  for (const std::string& call : simulation.calls[0]) BOOST_ERROR(call << " opened device 0");
  simulation = {};
}

BOOST_AUTO_TEST_CASE(a_function_that_the_driver_lacks_names_the_driver_needed) {
  BOOST_CHECK_EXCEPTION(split_device(16), cuda_error_t, says("needs a driver for CUDA 12.5"));
}

BOOST_AUTO_TEST_CASE(a_guard_switches_only_when_it_must) {
  simulation = {};
  {
    const device_guard_t same(0);
    BOOST_TEST(simulation.switches == 0);
    const device_guard_t other(1);
    BOOST_TEST(resolve_device(current_device) == 1);
  }
  BOOST_TEST(simulation.switches == 2);
  BOOST_TEST(resolve_device(current_device) == 0);
}

BOOST_AUTO_TEST_CASE(both_devices_are_visited_and_the_faster_is_best) {
  std::vector<int> visited;
  for_each_device([&](context_t& context) {
    BOOST_TEST(resolve_device(current_device) == context.device());
    visited.push_back(context.device());
  });
  BOOST_TEST(visited == (std::vector{0, 1}));
  BOOST_TEST(best_device().ordinal == 1);
  BOOST_TEST(resolve_device(current_device) == 0);
}

BOOST_AUTO_TEST_CASE(a_copy_between_devices_goes_peer_to_peer_where_it_can) {
  standard_context_t from({.device = 0});
  standard_context_t to({.device = 1});
  for (const bool peers : {true, false}) {
    simulation = {.calls = {}, .peers = peers};
    const std::vector numbers{1, 2, peers ? 3 : 4};
    const mem_t<int> destination(3, to);
    copy(destination.data(), to, to_mem(numbers, from).data(), from, 3);
    BOOST_TEST(from_mem(destination) == numbers);
    BOOST_TEST(simulation.calls[1].contains("cudaMemcpyPeerAsync"));
    for (const int device : {0, 1})
      BOOST_TEST(simulation.calls[device].contains("cudaDeviceEnablePeerAccess") == peers);
  }
  BOOST_CHECK_EXCEPTION(capture(from, [] {}).replay(to), std::invalid_argument, says("another device"));
}

BOOST_AUTO_TEST_CASE(a_buffer_on_a_card_that_is_out_of_reach_is_refused) {
  standard_context_t owner({.device = 0});
  standard_context_t user({.device = 1});
  const numbers_t numbers(10, owner);
  simulation = {.calls = {}, .peers = true};
  BOOST_TEST(detail::reachable_size(numbers, user) == 10);
  simulation.peers = false;
  BOOST_CHECK_EXCEPTION(detail::reachable_size(numbers, user), std::invalid_argument, says("on device 0"));
  simulation = {};
}
