// The rules that C, CuPy and PyTorch share, without any of them.

#include "alloc/rig.hpp"
#include "framework_pools.hpp"
#include "interop/client_program.hpp"

using namespace gantry;
using namespace gantry::test;
using detail::client_t;
using detail::framework_pools_t;

namespace {

struct test_neighbour_t : detail::neighbour_t {
  void on_chunk(int device, const void* /*begin*/, std::size_t bytes, bool held) override {
    reserved[device] += held ? bytes : -bytes;
  }
  void give_back() override { on_give_back(); }

  std::map<int, std::size_t> reserved;
  std::function<void()> on_give_back = [] {};
};

struct framework_t : rig_t {
  void* written(unsigned char value, cudaStream_t stream, std::size_t bytes = mib,
                client_t client = client_t::c) {
    void* const block = pools.alloc(bytes, {0, stream}, client);
    if (simulator) simulator->claim(block, bytes, stream);
    write(block, bytes, value, stream);
    return block;
  }

  void free(void* block) { pools.free(block, client_t::c); }

  test_neighbour_t neighbour;
  std::shared_ptr<pool_t> pool = std::make_shared<pool_t>(pool_options_t{.limit = 16 * mib}, device);
  std::shared_ptr<sim::device_t> second =
      std::make_shared<sim::device_t>(sim::device_options_t{.ordinal = 1});
  stream_t main{*this, *pool};
  stream_t side{*this, *pool, false};
  framework_pools_t pools{[this](int ordinal) -> framework_pools_t::parts_t {
    if (ordinal > 1) throw std::runtime_error("no such device");
    if (ordinal == 1) return {std::make_shared<pool_t>(pool_options_t{}, second), second};
    return {pool, device};
  }};
};

/// A second device whose streams keep time with the first's, so that a race between the two shows.
struct linked_device_t : sim::device_t {
  explicit linked_device_t(sim::device_t& other) : device_t({.ordinal = 1}), first(other) {}

  cudaStream_t create_stream() override { return first.create_foreign_stream(); }
  void destroy_stream(cudaStream_t stream) noexcept override { first.destroy_stream(stream); }
  cudaEvent_t create_event() override { return first.create_event_for(legacy); }
  void destroy_event(cudaEvent_t event) noexcept override { first.destroy_event(event); }
  bool record(cudaEvent_t event, cudaStream_t stream) override {
    return first.record(event, stream == cudaStreamLegacy ? legacy : stream);
  }
  bool enqueue_wait(cudaStream_t stream, cudaEvent_t event) override {
    return first.enqueue_wait(stream, event);
  }
  bool record_device(cudaEvent_t event) override { return first.record(event, legacy); }
  bool wait_for(cudaEvent_t event, std::chrono::milliseconds time) override {
    return first.wait_for(event, time);
  }
  void drain() override { first.synchronize(legacy); }

  sim::device_t& first;
  cudaStream_t legacy = first.create_foreign_stream();
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(frameworks, framework_t)

BOOST_AUTO_TEST_CASE(a_recorded_stream_counts_up_to_the_free) {
  void* const result = written(0, main);
  void* const source = written(1, main);
  finish();
  BOOST_TEST(pools.record_stream(source, side));
  stall(side);
  copy(result, source, mib, side);  // After the call, as PyTorch allows.
  free(source);
  written(2, main);
  device->synchronize(main);
  finish();
  BOOST_TEST(holds(result, mib, 1, main));
}

BOOST_AUTO_TEST_CASE(a_trim_waits_for_a_stream_that_was_not_recorded) {
  void* const result = written(0, main, 2 * mib);
  void* const source = written(1, main, 4 * mib);
  finish();
  stall(side);
  copy(result, source, mib, side);
  free(source);
  pools.trim();
  BOOST_TEST(pools.stats(0).reserved == 2 * mib);
  BOOST_TEST(holds(result, mib, 1, side));
}

BOOST_AUTO_TEST_CASE(each_device_has_its_own_pool, *host_only()) {
  void* const here = written(1, nullptr);
  void* const there = pools.alloc(64 * mib, {1, nullptr}, client_t::c);
  second->claim(there, 64 * mib, cudaStreamLegacy);
  const auto live = [&](int ordinal) { return pools.stats(ordinal).live; };
  BOOST_TEST(live(0) == mib);
  BOOST_TEST(live(1) == 64 * mib);
  free(there);
  BOOST_TEST(live(0) == mib);
  BOOST_TEST(live(1) == 0);
  free(here);
  pools.trim();
  BOOST_TEST(second->free_bytes() == second->total_bytes());
  BOOST_TEST(device->free_bytes() == device->total_bytes());
  BOOST_TEST(second->faults().empty());
  BOOST_CHECK_EXCEPTION(pools.alloc(1, {2, nullptr}, client_t::c), std::runtime_error,
                        says("no such device"));
}

BOOST_AUTO_TEST_CASE(the_default_stream_of_another_device_can_be_recorded, *host_only()) {
  const auto linked = std::make_shared<linked_device_t>(*simulator);
  second = linked;
  void* const block = written(1, nullptr);
  finish();
  pools.record_stream(block, nullptr, 1);
  write(block, mib, 2, linked->legacy);
  free(block);
  for (int i = 0; i < 15; ++i) BOOST_TEST(written(3, nullptr) != block);
  BOOST_TEST(written(3, nullptr) == block);  // Behind a wait, which the simulator checks.
  simulator->synchronize(linked->legacy);
  simulator->destroy_stream(linked->legacy);
}

BOOST_AUTO_TEST_CASE(a_recorded_stream_of_another_device_may_be_capturing_at_the_free, *host_only()) {
  const auto linked = std::make_shared<linked_device_t>(*simulator);
  simulator->neighbours = {linked};
  void* const block = written(1, main, 4 * mib);
  pools.record_stream(block, linked->legacy);
  write(block, mib, 2, linked->legacy);
  capture(linked->legacy, [&] { free(block); });
  pools.trim();
  BOOST_TEST(pools.stats(0).reserved == 0);
  simulator->neighbours.clear();
  simulator->destroy_stream(linked->legacy);
}

BOOST_AUTO_TEST_CASE(a_recorded_stream_of_another_device_may_capture_during_the_free, *host_only()) {
  const auto linked = std::make_shared<linked_device_t>(*simulator);
  simulator->neighbours = {linked};
  for (int round = 0; round < 60; ++round) {
    // Once a pool has met such a capture, it always waits for every device.
    framework_pools_t fresh([&](int /*ordinal*/) -> framework_pools_t::parts_t {
      return {std::make_shared<pool_t>(pool_options_t{}, device), device};
    });
    void* const block = fresh.alloc(4 * mib, {0, main}, client_t::c);
    fresh.record_stream(block, linked->legacy);
    write(block, mib, 2, linked->legacy);
    with_capture_during(*this, linked->legacy, round / 5, round % 5 + 1,
                        [&] { fresh.free(block, client_t::c); });
    fresh.trim();
    simulator->synchronize(linked->legacy);
    BOOST_TEST_REQUIRE(simulator->faults().empty(), "round " << round);
  }
  simulator->neighbours.clear();
  simulator->destroy_stream(linked->legacy);
}

BOOST_AUTO_TEST_CASE(a_late_wait_may_be_for_another_device, *host_only()) {
  const auto linked = std::make_shared<linked_device_t>(*simulator);
  simulator->neighbours = {linked};
  for (const bool trims : {false, true}) {
    void* const block = written(1, main, 12 * mib, client_t::torch);
    finish();
    write(block, 12 * mib, 2, linked->legacy);
    pools.free(block, client_t::torch);
    if (trims) pools.trim();
    pools.free(written(3, side, 12 * mib, client_t::torch), client_t::torch);
    follow(main, linked->legacy);
    BOOST_TEST(simulator->faults().empty());
  }
  simulator->neighbours.clear();
  simulator->destroy_stream(linked->legacy);
}

BOOST_AUTO_TEST_CASE(another_client_may_allocate_before_a_late_wait) {
  void* const result = written(0, main);
  for (const client_t other : {client_t::cupy, client_t::c}) {
    for (const std::size_t bytes : {std::size_t{4096}, mib}) {
      void* const source = written(1, nullptr, bytes, client_t::torch);
      finish();
      stall(side);
      copy(result, source, bytes, side);
      pools.free(source, client_t::torch);
      pools.free(written(2, nullptr, bytes, other), other);
      follow(cudaStreamLegacy, side);
      finish();
      BOOST_TEST(holds(result, bytes, 1, main));
    }
  }
}

BOOST_AUTO_TEST_CASE(another_client_may_allocate_before_a_late_wait_in_a_capture) {
  for (const std::size_t bytes : {std::size_t{4096}, mib}) {
    void* const result = written(0, main);
    const graph_t graph = capture(main, [&] {
      void* const source = written(1, main, bytes, client_t::cupy);
      follow(side, main);
      copy(result, source, bytes, side);
      pools.free(source, client_t::cupy);
      void* const other = written(2, main, bytes);
      BOOST_TEST(other != source);
      free(other);
      follow(main, side);
      void* const own = written(3, main, bytes, client_t::cupy);
      BOOST_TEST(own == source);
      pools.free(own, client_t::cupy);
    });
    graph(main);
    BOOST_TEST(holds(result, bytes, 1, main));
  }
}

BOOST_AUTO_TEST_CASE(a_stream_may_die_before_its_blocks_and_leave_its_handle, *host_only()) {
  const auto unknown = [](const auto& /*block*/) { return false; };
  cudaStream_t stream = device->create_stream();
  void* const early = written(1, stream, mib, client_t::cupy);
  void* const late = written(1, stream, mib, client_t::cupy);
  device->destroy_stream(stream);
  BOOST_TEST(calls_of(*this, [&] { pools.free(early, client_t::cupy, unknown); }).empty());
  BOOST_TEST(device->create_stream() == stream);
  written(2, stream, mib, client_t::cupy);
  pools.free(late, client_t::cupy, unknown);
  written(2, stream, mib, client_t::cupy);
  device->destroy_stream(stream);
  pools.trim();
}

BOOST_AUTO_TEST_CASE(a_capture_reuses_its_temporaries_and_holds_an_older_block) {
  void* const older = written(1, side, mib, client_t::cupy);
  void* result = nullptr;
  const graph_t graph = capture(side, [&] {
    pools.free(written(2, side, mib, client_t::cupy), client_t::cupy);
    const std::size_t reserved = pools.stats(0).reserved;
    for (int i = 0; i < 9; ++i) pools.free(written(2, side, mib, client_t::cupy), client_t::cupy);
    BOOST_TEST(pools.stats(0).reserved == reserved);
    result = written(3, side, mib, client_t::cupy);
    copy(result, older, mib, side);
    pools.free(older, client_t::cupy);
  });
  written(4, side, mib, client_t::cupy);
  graph(side);
  BOOST_TEST(holds(result, mib, 1, side));
  pools.free(result, client_t::cupy);
  BOOST_TEST(written(5, side, mib, client_t::cupy) != result);
}

BOOST_AUTO_TEST_CASE(a_free_outlasts_one_failure_of_cuda, *host_only()) {
  for (int failing = 0, calls = 1; failing < calls; ++failing) {
    void* const block = written(1, main, mib, client_t::torch);
    pools.record_stream(block, side);
    write(block, mib, 2, side);
    calls = 0;
    simulator->before_call = [&](std::string_view /*call*/) {
      if (calls++ == failing) throw cuda_error_t(cudaErrorUnknown, "a call");
    };
    BOOST_CHECK_NO_THROW(pools.free(block, client_t::torch));
    simulator->before_call = nullptr;
    pools.free(written(3, main, mib, client_t::torch), client_t::torch);
    BOOST_TEST(pools.stats(0).live == 0);
  }
}

BOOST_AUTO_TEST_CASE(a_capture_that_ends_during_a_free_gives_the_block_to_no_other_client, *host_only()) {
  for (int length = 0; length < 6; ++length) {
    void* const block = written(1, main, mib, client_t::cupy);
    write(block, mib, 2, side);
    with_capture_during(*this, main, 0, length, [&] { pools.free(block, client_t::cupy); });
    free(written(3, main));
    follow(main, side);
    pools.trim();
  }
}

BOOST_AUTO_TEST_CASE(a_block_of_one_capture_that_another_frees_goes_to_no_other_client, *host_only()) {
  for (const std::size_t bytes : {std::size_t{4096}, mib}) {
    std::vector<void*> others{written(3, main, bytes)};
    void* block = nullptr;
    capture(main, [&] { block = written(1, main, bytes, client_t::cupy); });
    write(block, bytes, 2, side);
    capture(main, [&] { pools.free(block, client_t::cupy); });
    while (others.size() < 5) others.push_back(written(3, main, bytes));
    BOOST_TEST(std::ranges::count(others, block) == 0);
    follow(main, side);
    for (void* const other : others) free(other);
    pools.trim();
  }
}

BOOST_AUTO_TEST_CASE(a_kept_stream_frees_with_no_event, *host_only()) {
  const auto events = [&] {
    free(written(1, side));
    return calls_of(*this, [&] { free(written(1, side)); })["record"];
  };
  BOOST_TEST(events() == 1);
  pools.keep({0, side});
  BOOST_TEST(events() == 0);
}

BOOST_AUTO_TEST_CASE(small_blocks_do_not_split_large_ranges, *host_only()) {
  std::vector<void*> survivors{written(1, nullptr, 1)};
  for (const std::size_t size : {6 * mib, 3 * mib, 9 * mib}) {
    void* const large = written(1, nullptr, size);
    survivors.push_back(written(1, nullptr, 1));
    free(large);
  }
  BOOST_TEST(pools.stats(0).live == 4 * 512);
  BOOST_TEST(calls_of(*this, [&] { free(written(1, nullptr, 14 * mib)); })["unmap"] == 0);
  for (void* const block : survivors) free(block);
  written(1, nullptr, 16 * mib);  // Their slab comes back in a shortage.
}

BOOST_AUTO_TEST_CASE(small_blocks_near_the_limit_are_no_shortage, *host_only()) {
  pools.set_limit(0, no_limit);
  const auto take = [&](int count, std::size_t bytes) {
    for (int i = 0; i < count; ++i) pools.alloc(bytes, {0, main}, client_t::cupy);
  };
  while (pools.stats(0).live < 512 * mib || pools.spare_bytes(0) > 4 * mib) take(1, mib / 2);
  pools.set_limit(0, pools.stats(0).reserved + 48 * mib);  // Less than a slab would now be.
  int shortages = 0;
  pool->set_shortage_handler([&](auto... /*figures*/) { return ++shortages < 0; });
  auto calls = calls_of(*this, [&] { take(10'000, 4096); });
  BOOST_TEST(shortages == 0);
  BOOST_TEST(calls["drain"] == 0);
  BOOST_TEST(calls["record_device"] <= 4);
}

BOOST_AUTO_TEST_CASE(a_slab_that_ends_at_the_bound_keeps_later_blocks_aligned, *host_only()) {
  pools.set_limit(0, no_limit);
  std::uintptr_t bits = 0;
  for (int i = 0; i < 300; ++i) {
    const stream_t stream(*this, *pool, false);
    void* const brief = pools.alloc(mib - 512, {0, stream}, client_t::torch);
    bits |= reinterpret_cast<std::uintptr_t>(pools.alloc(mib - 512, {0, stream}, client_t::torch));
    pools.free(brief, client_t::torch);
  }
  BOOST_TEST(bits % 512 == 0);
}

BOOST_AUTO_TEST_CASE(a_caller_is_warned_before_any_wait, *host_only()) {
  int warnings = 0;
  const auto warn = [&] { ++warnings; };
  for (int i = 0; i < 3; ++i)
    pools.free(pools.alloc(mib, {0, nullptr}, client_t::c, {}, warn), client_t::c, {}, warn);
  BOOST_TEST(warnings == 1);
  void* const block = written(1, nullptr);
  pools.record_stream(block, side);
  pools.free(block, client_t::c, {}, warn);
  BOOST_TEST(warnings == 2);
}

BOOST_AUTO_TEST_CASE(the_neighbour_hears_of_every_chunk) {
  void* const earlier = written(1, main, 4 * mib);
  pools.set_neighbour(neighbour);
  BOOST_TEST(neighbour.reserved[0] == 4 * mib);
  void* const later = written(1, main, 8 * mib);
  pools.alloc(2 * mib, {1, nullptr}, client_t::c);
  BOOST_TEST(neighbour.reserved[0] == 12 * mib);
  BOOST_TEST(neighbour.reserved[1] == 2 * mib);
  free(earlier);
  free(later);
  pools.trim();
  BOOST_TEST(neighbour.reserved[0] == 0);
}

BOOST_AUTO_TEST_CASE(a_shortage_asks_the_neighbour) {
  pools.set_neighbour(neighbour);
  pools.set_limit(0, 4 * mib);
  BOOST_CHECK_THROW(written(1, main, 32 * mib), out_of_memory_t);
  neighbour.on_give_back = [&] { pools.set_limit(0, 32 * mib); };
  BOOST_TEST(holds(written(2, main, 32 * mib), 32 * mib, 2, main));
}

BOOST_AUTO_TEST_CASE(random_programs_with_late_waits_do_not_race, *host_only()) {
  const auto linked = std::make_shared<linked_device_t>(*simulator);
  simulator->neighbours = {linked};
  pools.set_limit(0, no_limit);
  for (unsigned seed = 0; seed < 6; ++seed) {
    client_program_t program(*simulator, pools, linked->legacy, seed);
    for (int i = 0; i < 5000; ++i) program.step();
    program.end();
    BOOST_TEST_REQUIRE(simulator->faults().empty(), "seed " << seed);
  }
  pools.trim();
  const allocator_stats_t stats = pools.stats(0);
  BOOST_TEST(stats.reserved == 0);
  BOOST_TEST(stats.peak_reserved <= bound(stats.peak_live));
  simulator->neighbours.clear();
  simulator->destroy_stream(linked->legacy);
}

BOOST_AUTO_TEST_CASE(bad_calls_are_refused) {
  BOOST_CHECK_EXCEPTION(pools.alloc(1, {0, cudaStreamPerThread}, client_t::c), std::invalid_argument,
                        says("per-thread"));
  BOOST_CHECK_EXCEPTION(pools.keep({0, cudaStreamPerThread}), std::invalid_argument, says("per-thread"));
  BOOST_CHECK_THROW(pools.alloc(SIZE_MAX, {0, nullptr}, client_t::c), out_of_memory_t);
  void* const block = pools.alloc(1, {0, nullptr}, client_t::c);
  BOOST_CHECK_EXCEPTION(pools.free(block, client_t::cupy), std::invalid_argument, says("foreign"));
  free(block);
  BOOST_CHECK_EXCEPTION(free(block), std::invalid_argument, says("double free"));
  BOOST_TEST(!pools.record_stream(block, side));
}

BOOST_AUTO_TEST_SUITE_END()
