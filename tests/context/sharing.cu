// Priorities and partitions, and what inherits them.

#include <thrust/for_each.h>
#include <thrust/sort.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>

#include <gantry/alloc.hpp>
#include <gantry/context/detail/driver.hpp>
#include <gantry/interop/thrust.cuh>
#include <gantry/sort.cuh>

#include "support/contexts.hpp"
#include "support/test.hpp"
#include "work.hpp"

using namespace gantry;
using namespace gantry::test;

namespace {

constexpr int most_sms = 512;
constexpr int count = 1 << 22;  // Enough to fill any card.

/// Marks the SM that it runs on, and is otherwise the identity, or `<`.
struct spy_t {
  int* seen;

  __device__ int operator()(std::int64_t item) const {
    unsigned sm = 0;
    asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
    if (seen[sm] == 0) seen[sm] = 1;
    return static_cast<int>(item);
  }
  __device__ bool operator()(int left, int right) const { return (*this)(left) < right; }
};

template <class Work>
std::set<int> sms_used(context_t& context, Work work) {
  const auto seen = fill(0, most_sms, context);
  work(spy_t{seen.data()});
  const std::vector<int> marks = from_mem(seen);
  std::set<int> sms;
  for (int sm = 0; sm < most_sms; ++sm) {
    if (marks[sm] != 0) sms.insert(sm);
  }
  return sms;
}

std::set<int> sms_of(context_t& context) {
  return sms_used(context, [&](spy_t spy) { gantry::transform(spy, count, context); });
}

int priority_of(context_t& context) {
  int priority = 0;
  check(cudaStreamGetPriority(context.stream(), &priority), "cudaStreamGetPriority");
  return priority;
}

unsigned flags_of(context_t& context) {
  unsigned flags = 0;
  check(cudaStreamGetFlags(context.stream(), &flags), "cudaStreamGetFlags");
  return flags;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(sharing, *gpu_only())

BOOST_AUTO_TEST_CASE(the_options_shape_the_stream) {
  caching_context_t normal;
  caching_context_t high({.priority = priority_t::high});
  standard_context_t highest({.priority = priority_t::highest, .non_blocking = true});
  int least = 0;
  int greatest = 0;
  check(cudaDeviceGetStreamPriorityRange(&least, &greatest), "cudaDeviceGetStreamPriorityRange");
  BOOST_TEST(priority_of(normal) == least);
  BOOST_TEST(priority_of(high) < least);
  BOOST_TEST(priority_of(high) > greatest);
  BOOST_TEST(priority_of(highest) == greatest);
  BOOST_TEST(flags_of(normal) == cudaStreamDefault);
  BOOST_TEST(flags_of(highest) == cudaStreamNonBlocking);
  BOOST_CHECK_EXCEPTION(caching_context_t({.stream = normal.stream(), .priority = priority_t::high}),
                        std::invalid_argument, says("borrow"));
}

BOOST_AUTO_TEST_CASE(forks_and_graphs_inherit_the_priority_and_the_caps) {
  caching_context_t owner({.max_blocks = 3, .priority = priority_t::high});
  standard_context_t borrower({.stream = owner.stream(), .max_blocks = 3});
  for (context_t* const context : std::array<context_t*, 2>{&owner, &borrower}) {
    const fork_t siblings(*context, 2);
    BOOST_TEST(priority_of(siblings[1]) == priority_of(owner));
    BOOST_TEST(priority_of(fork_t(siblings[1], 1)[0]) == priority_of(owner));
    BOOST_TEST(sms_of(siblings[1]).size() <= 3);

    const numbers_t numbers(1000, *context);
    const graph_t graph = capture(*context, [&] { count_from(0, numbers, fork_t(*context, 1)[0]); });
    cudaGraphNode_t node = nullptr;
    std::size_t nodes = 1;
    check(cudaGraphGetNodes(graph.graph(), &node, &nodes), "cudaGraphGetNodes");
    cudaKernelNodeAttrValue value{};
    check(cudaGraphKernelNodeGetAttribute(node, cudaKernelNodeAttributePriority, &value), "the priority");
    BOOST_TEST(value.priority == priority_of(owner));
  }
}

BOOST_AUTO_TEST_CASE(the_two_partitions_fill_the_card_and_do_not_meet) {
  const auto [part, rest] = split_device(16);
  caching_context_t whole;
  caching_context_t small({.partition = part});
  caching_context_t bulk({.partition = rest});
  BOOST_TEST(part.sms() >= 16);
  BOOST_TEST(part.sms() + rest.sms() == whole.props().multiProcessorCount);
  BOOST_TEST(small.props().multiProcessorCount == part.sms());
  BOOST_TEST(&small.pool() == &whole.pool());

  std::set<int> sms = sms_of(small);
  BOOST_TEST(std::ssize(sms) == part.sms());
  sms.merge(sms_of(bulk));
  BOOST_TEST(std::ssize(sms) == whole.props().multiProcessorCount);
  BOOST_TEST(primitives_work(small, 5'000'000));
  BOOST_TEST(primitives_work(bulk, 5'000'000));
}

BOOST_AUTO_TEST_CASE(every_kind_of_call_fills_its_partition_and_no_more) {
  caching_context_t context({.partition = split_device(16).first});
  const std::set<int> own = sms_of(context);
  const mem_t<int> items(count, context);
  int* const x = items.data();
  const auto shuffle = GANTRY_LAMBDA(std::int64_t i) { x[i] = static_cast<int>(i * 7919 % count); };
  const auto runs_on_own = [&](auto work) {
    gantry::transform(shuffle, count, context);
    return sms_used(context, work) == own;
  };
  const cuda::maximum<> op;
  BOOST_TEST(runs_on_own([&](spy_t spy) { gantry::transform_reduce(spy, count, 0, op, context); }));
  BOOST_TEST(runs_on_own([&](spy_t spy) { gantry::transform_inclusive_scan(spy, count, x, op, context); }));
  BOOST_TEST(runs_on_own(
      [&](spy_t spy) { gantry::compact(x, count, mem_t<int>(count, context).data(), spy, context); }));
  BOOST_TEST(runs_on_own([&](spy_t spy) { thrust::for_each(thrust_policy(context), x, x + count, spy); }));
  BOOST_TEST(runs_on_own([&](spy_t spy) { gantry::sort(items, spy, context); }));

  std::vector<int> sorted(count);
  std::iota(sorted.begin(), sorted.end(), 0);
  BOOST_TEST((from_mem(items) == sorted));
  gantry::sort(items, cuda::std::greater<>{}, context);
  std::ranges::reverse(sorted);
  BOOST_TEST((from_mem(items) == sorted));
}

BOOST_AUTO_TEST_CASE(forks_graphs_and_borrowers_stay_on_the_partition) {
  const partition_t part = split_device(16).first;
  cudaStream_t stream = nullptr;
  detail::check_driver(
      GANTRY_DRIVER_SINCE(12050, cuGreenCtxStreamCreate)(&stream, part.native(), CU_STREAM_NON_BLOCKING, 0),
      "cuGreenCtxStreamCreate");
  const detail::unique_stream_t users_stream(stream);
  caching_context_t owner({.priority = priority_t::high, .partition = part});
  caching_context_t borrower({.stream = stream});
  profiling_context_t wrapper(owner);
  const std::set<int> own = sms_of(owner);
  BOOST_TEST(priority_of(fork_t(owner, 1)[0]) < 0);

  for (context_t* const context : std::array<context_t*, 3>{&owner, &borrower, &wrapper}) {
    BOOST_TEST(context->props().multiProcessorCount == part.sms());
    BOOST_TEST((sms_of(*context) == own));
    {
      const fork_t siblings(*context, 2);
      BOOST_TEST(siblings[1].props().multiProcessorCount == part.sms());
      BOOST_TEST((sms_of(siblings[1]) == own));
    }
    const auto replay_a_fork = [&](spy_t spy) {
      capture(*context, [&] {
        gantry::transform(spy, count, fork_t(*context, 3)[2]);
        gantry::transform(spy, 1, *context);
      }).replay();
    };
    BOOST_TEST((sms_used(*context, replay_a_fork) == own));
  }
}

BOOST_AUTO_TEST_CASE(a_graph_outlives_the_handle_and_the_context_of_its_partition) {
  caching_context_t other;
  const numbers_t numbers = fill(std::int64_t{0}, 100'000, other);
  other.synchronize();
  const graph_t graph = [&] {
    caching_context_t context({.partition = split_device(24).first});
    return capture(context, [&] {
      count_from(2, numbers, context);
      prefix_sums(numbers, numbers, context);
    });
  }();
  graph.replay(other);
  BOOST_TEST(are_prefix_sums(from_mem(numbers), 2));
}

BOOST_AUTO_TEST_CASE(a_split_that_cannot_be_made_says_so) {
  const int all = standard_context_t().props().multiProcessorCount;
  for (const int sms : {-1, 0, all, all + 1}) {
    BOOST_CHECK_EXCEPTION(split_device(sms), std::invalid_argument, says("cannot be split"));
  }
}

BOOST_AUTO_TEST_SUITE_END()
