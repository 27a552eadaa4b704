#include <unistd.h>
#include <boost/mpl/list.hpp>

#include <array>
#include <cstdint>
#include <thread>
#include <type_traits>

#include <gantry/alloc.hpp>
#include <gantry/context/detail/tile_state.hpp>

#include "support/contexts.hpp"
#include "support/stall.hpp"
#include "support/test.hpp"
#include "work.hpp"

using namespace gantry;
using namespace gantry::test;
using namespace std::chrono_literals;

static_assert(!std::is_copy_constructible_v<standard_context_t> && std::has_virtual_destructor_v<context_t>);

BOOST_AUTO_TEST_SUITE(contexts)

BOOST_AUTO_TEST_CASE(blocks_are_aligned_and_zero_bytes_are_null) {
  for_each_context([](context_t& context) {
    const misuse_log_t log;
    for (const auto space : {memory_space_device, memory_space_host, memory_space_managed}) {
      BOOST_TEST(context.alloc(0, space) == nullptr);
      context.free(nullptr, space);
      for (const std::size_t bytes : {1, 257, 100'001}) {
        void* const block = context.alloc(bytes, space);
        BOOST_TEST(block != nullptr);
        BOOST_TEST(reinterpret_cast<std::uintptr_t>(block) % 256 == 0);
        context.free(block, space);
      }
    }
    BOOST_TEST(log.messages.empty());
  });
}

BOOST_AUTO_TEST_CASE(impossible_sizes_throw) {
  for_each_context([](context_t& context) {
    for (const auto space : {memory_space_device, memory_space_host, memory_space_managed}) {
      BOOST_CHECK_EXCEPTION(context.alloc(SIZE_MAX - 3, space), out_of_memory_t,
                            [](const out_of_memory_t& error) { return error.requested() == SIZE_MAX - 3; });
    }
    BOOST_CHECK_THROW(mem_t<double>((std::int64_t{1} << 61) + 1, context), out_of_memory_t);
    BOOST_CHECK_EXCEPTION(mem_t<double>(-1, context), std::invalid_argument, says("negative"));
    if (on_gpu()) BOOST_TEST(cudaGetLastError() == cudaSuccess);
  });
}

BOOST_AUTO_TEST_CASE(bad_frees_are_reported_and_left_undone) {
  for_each_context([](context_t& context) {
    const misuse_log_t log;
    void* const block = context.alloc(64, memory_space_device);
    int foreign = 0;
    context.free(&foreign, memory_space_device);
    context.free(block, memory_space_host);
    BOOST_TEST(log.messages.size() == 2);
    context.free(block, memory_space_device);
    BOOST_TEST(log.messages.size() == 2);
    context.free(block, memory_space_device);
    BOOST_TEST_REQUIRE(log.messages.size() == 3);
    BOOST_TEST(log.messages[0].find("foreign") != std::string::npos);
    BOOST_TEST(log.messages[1].find("space") != std::string::npos);
    BOOST_TEST(log.messages[2].find("double free") != std::string::npos);
  });
}

BOOST_AUTO_TEST_CASE(the_timer_gives_seconds_and_needs_a_begin) {
  for_each_context([](context_t& context) {
    BOOST_CHECK_EXCEPTION(context.timer_end(), std::logic_error, says("without timer_begin"));
    context.timer_begin();
    context.synchronize();
    std::this_thread::sleep_for(20ms);
    const double seconds = context.timer_end();
    BOOST_TEST(seconds > 0.015);
    BOOST_TEST(seconds < 15.0);  // Milliseconds would give 20.
    BOOST_CHECK_THROW(context.timer_end(), std::logic_error);
  });
}

BOOST_AUTO_TEST_CASE(a_bad_ordinal_is_named, *gpu_only()) {
  BOOST_CHECK_EXCEPTION(standard_context_t({.device = 99}), cuda_error_t, says("no device 99"));
  BOOST_CHECK_EXCEPTION(standard_context_t({.device = -7}), cuda_error_t, says("no device -7"));
}

BOOST_AUTO_TEST_CASE(streams_are_owned_or_borrowed, *gpu_only()) {
  standard_context_t owner;
  unsigned flags = 1;
  check(cudaStreamGetFlags(owner.stream(), &flags), "cudaStreamGetFlags");
  BOOST_TEST(flags == cudaStreamDefault);
  BOOST_TEST(standard_context_t({.stream = owner.stream()}).stream() == owner.stream());
  BOOST_TEST(cudaStreamSynchronize(owner.stream()) == cudaSuccess);
  BOOST_TEST(standard_context_t({.stream = nullptr}).stream() == cudaStreamLegacy);
  BOOST_TEST(standard_context_t({.stream = 0}).stream() ==
             cudaStreamLegacy);  // NOLINT(modernize-use-nullptr)
}

BOOST_AUTO_TEST_CASE(stream_zero_waits_for_the_whole_device, *gpu_only()) {
  standard_context_t legacy({.stream = nullptr});
  bare_context_t other;
  const stall_t stall(other.stream(), 50ms);
  legacy.synchronize();
  BOOST_TEST(!stall.holding());
}

BOOST_AUTO_TEST_CASE(free_returns_the_block_to_the_driver, *gpu_only()) {
  standard_context_t context;
  for (const auto space : {memory_space_device, memory_space_host, memory_space_managed}) {
    void* const block = context.alloc(64, space);
    std::thread([&] { context.free(block, space); }).join();
    cudaPointerAttributes attributes{};
    check(cudaPointerGetAttributes(&attributes, block), "cudaPointerGetAttributes");
    BOOST_TEST(attributes.type == cudaMemoryTypeUnregistered);
  }
}

BOOST_AUTO_TEST_CASE(free_waits_for_queued_work, *gpu_only()) {
  bare_context_t context;
  for (const auto space : {memory_space_device, memory_space_host, memory_space_managed}) {
    void* const block = context.alloc(64, space);
    const stall_t stall(context.stream(), 50ms);
    context.free(block, space);
    BOOST_TEST(!stall.holding());
  }
}

BOOST_AUTO_TEST_CASE(a_workspace_is_handed_on_only_once_it_is_idle, *gpu_only()) {
  const auto words_of = [](context_t& context) {
    return detail::tile_state_t(context, context.stream(), 1).view().words;
  };
  const auto is_handed_on = [&](const std::uint64_t* words) {
    for (int i = 0; i < 50; ++i) {
      standard_context_t next;
      if (words_of(next) == words) return true;
      std::this_thread::sleep_for(1ms);
    }
    return false;
  };
  standard_context_t owner;
  const numbers_t numbers = fill(std::int64_t{1}, 100'000, owner);
  auto first = std::make_unique<standard_context_t>(context_options_t{.stream = owner.stream()});
  prefix_sums(numbers, numbers, *first);
  const std::uint64_t* const words = words_of(*first);
  stall_t stall(owner.stream());
  prefix_sums(numbers, numbers, *first);
  first.reset();
  BOOST_TEST(!is_handed_on(words));
  BOOST_TEST(stall.holding());
  stall.release();
  owner.synchronize();
  BOOST_TEST(is_handed_on(words));
}

using built_in_t = boost::mpl::list<standard_context_t, caching_context_t>;

BOOST_TEST_DECORATOR(*gpu_only())
BOOST_AUTO_TEST_CASE_TEMPLATE(a_derived_class_may_destroy_its_stream, Base, built_in_t) {
  struct owning_t : Base {
    owning_t() : Base(context_options_t{.stream = detail::make_stream(cudaStreamNonBlocking).release()}) {}
    ~owning_t() override { cudaStreamDestroy(Base::stream()); }
  };
  Base survivor;
  for (int round = 0; round < 20; ++round) {
    owning_t context;
    const numbers_t numbers = fill(std::int64_t{1}, 1'000'000, context);
    prefix_sums(numbers, numbers, context);
  }
  BOOST_TEST(primitives_work(survivor));
  BOOST_TEST(cudaGetLastError() == cudaSuccess);
}

BOOST_AUTO_TEST_CASE(misuse_goes_to_stderr_by_default, *host_only()) {
  std::array<int, 2> ends{};
  BOOST_TEST_REQUIRE(pipe(ends.data()) == 0);
  const int kept = dup(STDERR_FILENO);
  dup2(ends[1], STDERR_FILENO);
  host_context_t().free(ends.data(), memory_space_device);
  dup2(kept, STDERR_FILENO);
  for (const int file : {kept, ends[1]}) close(file);
  std::array<char, 256> text{};
  BOOST_TEST(read(ends[0], text.data(), text.size() - 1) > 0);
  close(ends[0]);
  const std::string_view line = text.data();
  BOOST_TEST((line.starts_with("gantry: double free or foreign pointer") && line.ends_with("live block\n")));
}

BOOST_AUTO_TEST_SUITE_END()
