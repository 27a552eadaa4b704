#include <deque>
#include <future>
#include <set>

#include "support/contexts.hpp"
#include "support/stall.hpp"
#include "support/test.hpp"
#include "work.hpp"

using namespace gantry;
using namespace gantry::test;
using namespace std::chrono_literals;

namespace {

/// Hands its one block out again as soon as it is freed, which is right only on its own stream.
class recycling_context_t : public standard_context_t {
 public:
  void* alloc(std::size_t /*bytes*/, memory_space_t /*space*/) override {
    ++live;
    return block_.data();
  }
  void free(void* /*block*/, memory_space_t /*space*/) override { --live; }

  int live = 0;

 private:
  standard_context_t owner_;
  mem_t<char> block_{1024, owner_};
};

}  // namespace

BOOST_AUTO_TEST_SUITE(forks)

BOOST_AUTO_TEST_CASE(siblings_follow_the_parent_and_the_parent_follows_them) {
  for_each_context([](context_t& context) {
    constexpr int count = 100'000;
    const numbers_t numbers = fill(std::int64_t{0}, count, context);
    const numbers_t sums = fill(std::int64_t{0}, 4, context);
    std::deque<stall_t> stalls;
    if (on_gpu()) stalls.emplace_back(context.stream(), 30ms);
    count_from(1, numbers, context);
    {
      const fork_t siblings(context, 4);
      if (on_gpu()) stalls.emplace_back(siblings[3].stream(), 60ms);
      for (int i = 0; i < 4; ++i) sum_to(numbers, sums.data() + i, siblings[i]);
    }
    BOOST_TEST(from_mem(sums) == std::vector(4, series(1, count)));
  });
}

BOOST_AUTO_TEST_CASE(each_sibling_may_have_a_thread_and_may_fork) {
  for_each_context([](context_t& context) {
    const misuse_log_t log;
    const fork_t siblings(context, 3);
    std::vector<std::future<bool>> results(siblings.size());
    for (std::size_t i = 0; i < siblings.size(); ++i) {
      results[i] = std::async(std::launch::async, [&, i] {
        const bool worked = primitives_work(siblings[i]);
        return worked && primitives_work(fork_t(siblings[i], 2)[1]);
      });
    }
    for (auto& result : results) BOOST_TEST(result.get());
    BOOST_TEST(siblings[0].props().multiProcessorCount == context.props().multiProcessorCount);
    BOOST_TEST(log.messages.empty());
  });
}

BOOST_AUTO_TEST_CASE(after_a_join_a_sibling_is_the_parent) {
  for_each_context([](context_t& context) {
    const misuse_log_t log;
    fork_t siblings(context, 2);
    numbers_t numbers(1000, siblings[1]);
    count_from(3, numbers, siblings[1]);
    siblings.join();
    BOOST_TEST(siblings[1].stream() == context.stream());
    prefix_sums(numbers, numbers, context);
    BOOST_TEST(are_prefix_sums(from_mem(numbers), 3));
    numbers = {};
    BOOST_TEST(log.messages.empty());
  });
}

BOOST_AUTO_TEST_CASE(the_count_is_bounded_and_tasks_wrap, *host_only()) {
  host_context_t context;
  const fork_t siblings(context, 10, 3);
  BOOST_TEST(siblings.size() == 3);
  BOOST_TEST((&siblings[4] == &siblings[1] && &siblings[2] != &siblings[1]));
  BOOST_CHECK_EXCEPTION(fork_t(context, 0), std::invalid_argument, says("at least one"));
}

BOOST_AUTO_TEST_CASE(a_fork_that_outlives_its_parent_is_reported, *host_only()) {
  const misuse_log_t log;
  auto parent = std::make_unique<host_context_t>();
  auto siblings = std::make_unique<fork_t>(*parent, 2);
  parent.reset();
  siblings.reset();
  BOOST_TEST(log.messages.size() == 1);
}

BOOST_AUTO_TEST_CASE(by_default_there_are_no_more_than_the_device_runs, *gpu_only()) {
  standard_context_t context;
  const fork_t siblings(context, 130);
  BOOST_TEST(siblings.size() == std::min(130, device_info().max_concurrent_kernels.value_or(130)));
  std::set<cudaStream_t> streams{context.stream()};
  for (std::size_t i = 0; i < siblings.size(); ++i) streams.insert(siblings[i].stream());
  BOOST_TEST(streams.size() == siblings.size() + 1);
}

BOOST_AUTO_TEST_CASE(a_warm_fork_reuses_streams_and_workspaces_that_are_still_busy, *gpu_only()) {
  for_each_context([](context_t& context) {
    const auto parts = [&] {
      const fork_t siblings(context, 2);
      BOOST_TEST_REQUIRE(siblings[1].workspace() != nullptr);
      return std::tuple(siblings[0].stream(), siblings[1].stream(), siblings[1].workspace());
    };
    const auto first = parts();
    const stall_t stall(context.stream());
    BOOST_TEST((parts() == first));
    BOOST_TEST((parts() == first));
    BOOST_TEST(stall.holding());
  });
}

BOOST_AUTO_TEST_CASE(a_custom_allocator_is_shared_safely, *gpu_only()) {
  recycling_context_t parent;
  const fork_t siblings(parent, 2);
  const stall_t stall(siblings[0].stream(), 50ms);
  {
    const mem_t<char> first(1024, siblings[0]);
    BOOST_TEST(parent.live == 1);
    set_bytes(first.data(), 'a', 1024, siblings[0]);
  }
  const mem_t<char> second(1024, siblings[1]);
  set_bytes(second.data(), 'b', 1024, siblings[1]);
  siblings[0].synchronize();
  BOOST_TEST((from_mem(second) == std::vector(1024, 'b')));
  BOOST_CHECK_EXCEPTION(capture(siblings[0], [&] { const mem_t<char> lone(1, siblings[0]); }),
                        std::logic_error, says("fork inside the capture"));
}

BOOST_AUTO_TEST_CASE(one_context_waits_for_another_without_the_host, *gpu_only()) {
  bare_context_t first;
  bare_context_t second;
  const auto text = fill('a', 10, second);
  second.synchronize();
  stall_t stall(first.stream());
  set_bytes(text.data(), 'b', 10, first);
  wait_for(second, first);
  BOOST_TEST(cudaStreamQuery(second.stream()) == cudaErrorNotReady);
  BOOST_TEST(stall.holding());
  stall.release();
  BOOST_TEST(from_mem(text) == std::vector(10, 'b'));
}

BOOST_AUTO_TEST_SUITE_END()
