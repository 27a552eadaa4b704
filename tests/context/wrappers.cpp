// Contexts derived from the forwarding context and from the built-in ones.

#include <algorithm>
#include <map>
#include <string>

#include <gantry/alloc.hpp>

#include "support/contexts.hpp"
#include "support/stall.hpp"
#include "support/test.hpp"
#include "work.hpp"

using namespace gantry;
using namespace gantry::test;
using namespace std::chrono_literals;

namespace {

/// Notes what its members see, and on which stream.
template <class Base>
struct witness_t : Base {
  using Base::Base;

  void* alloc(std::size_t bytes, memory_space_t space) override {
    ++live;
    return Base::alloc(bytes, space);
  }
  void free(void* block, memory_space_t space) override {
    --live;
    Base::free(block, space);
  }
  void on_begin(const call_t& call) override {
    Base::on_begin(call);
    begun.emplace_back(call.name);
    streams.push_back(this->stream());
  }
  void on_end(const call_t& call) noexcept override {
    ++ended;
    Base::on_end(call);
  }

  int live = 0;
  int ended = 0;
  std::vector<std::string> begun;
  std::vector<cudaStream_t> streams;
};

/// Keeps the last block that was freed, and gives it out again at once: right only in one stream's order.
struct hoarder_t : caching_context_t {
  ~hoarder_t() override { caching_context_t::free(kept, memory_space_device); }

  void* alloc(std::size_t bytes, memory_space_t space) override {
    return kept != nullptr ? std::exchange(kept, nullptr) : caching_context_t::alloc(bytes, space);
  }
  void free(void* block, memory_space_t space) override {
    caching_context_t::free(std::exchange(kept, block), space);
  }

  void* kept = nullptr;
};

/// Whether one sibling can allocate, work and finish, while another that allocates and frees is held up.
bool siblings_run_side_by_side(context_t& context) {
  const auto task = [](context_t& sibling) {
    const numbers_t numbers(100'000, sibling);
    count_from(1, numbers, sibling);
    prefix_sums(numbers, numbers, sibling);
  };
  const fork_t siblings(context, 2);
  task(siblings[1]);  // Loading a kernel and growing the pool may wait for the device.
  const stall_t stall(siblings[0].stream(), 500ms);
  for (int round = 0; round < 2; ++round) {
    task(siblings[0]);
    task(siblings[1]);
  }
  siblings[1].synchronize();
  return stall.holding();
}

}  // namespace

BOOST_AUTO_TEST_SUITE(wrappers)

BOOST_AUTO_TEST_CASE(a_wrapper_passes_on_every_member) {
  for_each_context([](context_t& context) {
    witness_t<forwarding_context_t> inner(context);
    witness_t<forwarding_context_t> outer(static_cast<context_t&>(inner));
    BOOST_TEST(&outer.props() == &context.props());
    BOOST_TEST(outer.ptx_version() == context.ptx_version());
    BOOST_TEST(outer.stream() == context.stream());
    BOOST_TEST(outer.event() == context.event());
    BOOST_TEST(outer.workspace() == context.workspace());
    BOOST_TEST(outer.is_host() == context.is_host());
    BOOST_TEST(outer.limits().sms == context.limits().sms);

    outer.timer_begin();
    {
      const numbers_t numbers = fill(std::int64_t{2}, 1000, outer);
      BOOST_TEST(inner.live == 1);
      BOOST_TEST(sum(numbers, outer) == 2000);
    }
    BOOST_TEST(outer.timer_end() > 0);
    BOOST_TEST(inner.live == 0);
    BOOST_TEST(inner.begun == (std::vector<std::string>{"fill", "reduce"}));
    BOOST_TEST(outer.begun == inner.begun);
    BOOST_TEST(inner.ended == 2);
  });
}

BOOST_AUTO_TEST_CASE(a_wrapper_that_reports_less_gets_less, *gpu_only()) {
  struct modest_t : forwarding_context_t {
    using forwarding_context_t::forwarding_context_t;
    const cudaDeviceProp& props() const override { return small.props(); }
    small_context_t small;
  };
  caching_context_t context({.max_blocks = 7});
  modest_t modest(context);
  BOOST_TEST(modest.limits().sms == 4);
  BOOST_TEST(modest.limits().max_blocks == 7);
  BOOST_TEST(fork_t(modest, 1)[0].limits().sms == 4);
}

BOOST_AUTO_TEST_CASE(a_wrapper_sees_the_calls_of_its_forks) {
  for_each_context([](context_t& context) {
    witness_t<forwarding_context_t> witness(context);
    const fork_t siblings(witness, 2);
    const fork_t nested(siblings[1], 1);
    {
      const numbers_t numbers(1000, nested[0]);
      BOOST_TEST(witness.live == 1);
      count_from(0, numbers, nested[0]);
    }
    BOOST_TEST(witness.live == 0);
    BOOST_TEST(witness.begun == std::vector<std::string>{"transform"});
    BOOST_TEST(witness.ended == 1);
  });
}

BOOST_AUTO_TEST_CASE(the_forks_of_derived_contexts_run_side_by_side, *gpu_only()) {
  struct empty_t : caching_context_t {};
  empty_t empty;
  witness_t<caching_context_t> subclass;
  witness_t<forwarding_context_t> wrapper(empty);
  profiling_context_t profiler(wrapper);
  BOOST_TEST(siblings_run_side_by_side(empty));
  BOOST_TEST(siblings_run_side_by_side(subclass));
  BOOST_TEST(siblings_run_side_by_side(wrapper));
  BOOST_TEST(siblings_run_side_by_side(profiler));
  const fork_t outer(empty, 1);
  profiling_context_t wrapped_sibling(outer[0]);
  BOOST_TEST(siblings_run_side_by_side(wrapped_sibling));
  BOOST_TEST(subclass.begun.size() == 10);
  BOOST_TEST(subclass.live == 0);
  BOOST_TEST(std::ranges::count(subclass.streams, subclass.stream()) == 0);
}

BOOST_AUTO_TEST_CASE(a_sibling_captured_alone_frees_the_blocks_of_its_own_fork, *gpu_only()) {
  const misuse_log_t log;
  witness_t<caching_context_t> context;
  const fork_t siblings(context, 1);
  capture(siblings[0], [&] {
    fork_t nested(siblings[0], 1);
    const numbers_t numbers = fill(std::int64_t{1}, 1000, nested[0]);
    nested.join();
  });
  BOOST_TEST(context.live == 0);
  BOOST_TEST(log.messages.empty());
}

BOOST_AUTO_TEST_CASE(a_subclass_that_keeps_blocks_is_shared_safely, *gpu_only()) {
  hoarder_t parent;
  const fork_t siblings(parent, 2);
  const stall_t stall(siblings[0].stream(), 50ms);
  {
    const mem_t<char> first(1024, siblings[0]);
    set_bytes(first.data(), 'a', 1024, siblings[0]);
  }
  const mem_t<char> second(1024, siblings[1]);
  set_bytes(second.data(), 'b', 1024, siblings[1]);
  siblings[0].synchronize();
  BOOST_TEST((from_mem(second) == std::vector(1024, 'b')));
}

BOOST_AUTO_TEST_SUITE_END()
