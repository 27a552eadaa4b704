// A pool that allows undeclared uses: its wait for every device, and what it does when it cannot wait.

#include <future>

#include "rig.hpp"

using namespace gantry;
using namespace gantry::test;
using namespace std::chrono_literals;

BOOST_FIXTURE_TEST_SUITE(undeclared, rig_t)

BOOST_AUTO_TEST_CASE(an_undeclared_use_is_done_before_the_memory_passes_on) {
  constexpr std::size_t size = 400 * mib;
  pool_t pool({}, device);
  pool.allow_undeclared_uses();
  const stream_t owner(*this, pool);
  const stream_t user(*this, pool, false);
  const stream_t third(*this, pool);
  void* const result = owner.alloc(mib);
  void* const block = owner.written(size, 1);
  finish();
  stall(user);
  copy(result, static_cast<char*>(block) + size / 2, mib, user);
  owner.free(block);
  third.free(third.written(size, 2));
  BOOST_TEST(holds(result, mib, 1, user));
  BOOST_TEST(peak_reserved(pool) <= bound(size + mib));
}

BOOST_AUTO_TEST_CASE(a_stream_still_reuses_its_own_blocks_beside_busy_ones) {
  pool_t pool({}, device);
  pool.allow_undeclared_uses();
  const stream_t owner(*this, pool);
  const stream_t user(*this, pool);
  const stream_t busy(*this, pool);
  owner.free(owner.written(100 * mib, 1));
  stall(busy, 10s);
  for (int i = 0; i < 10; ++i) {
    void* const block = owner.alloc(100 * mib);
    BOOST_TEST(pool.record_use(block, memory_space_device, user));
    owner.free(block);
    device->synchronize(user);
  }
  BOOST_TEST(peak_reserved(pool) < 250 * mib);
  finish();
}

BOOST_AUTO_TEST_CASE(the_pool_grows_past_work_that_waits_for_the_caller) {
  pool_t pool({}, device);
  pool.allow_undeclared_uses();
  const auto all = make_streams(*this, pool, 3);
  const auto take_turns = [&] {
    for (const stream_t& stream : all) stream.free(stream.alloc(400 * mib));
  };
  all[0].free(all[0].written(400 * mib, 1));
  stall(all[0], 30s);
  if (simulator) simulator->is_stuck = true;
  take_turns();
  BOOST_TEST((simulator ? simulator->host_waits() == 1 : is_stalled()));
  BOOST_TEST(peak_reserved(pool) > bound(400 * mib));
  finish();

  const std::size_t calls = pool.stats(memory_space_device).upstream_calls;
  stall(all[0], 30s);
  take_turns();
  BOOST_TEST(is_stalled());
  BOOST_TEST(pool.stats(memory_space_device).upstream_calls == calls);
  finish();
}

BOOST_AUTO_TEST_CASE(a_query_may_fail_after_a_wait_was_given_up, *host_only()) {
  const auto busy = std::make_shared<sim::device_t>(sim::device_options_t{.ordinal = 1});
  const auto quick = std::make_shared<sim::device_t>(sim::device_options_t{.ordinal = 2});
  simulator->neighbours = {quick, busy};
  busy->touch(busy->alloc(1, memory_space_device), 1, nullptr);
  busy->is_stuck = true;
  pool_t pool({}, device);
  pool.allow_undeclared_uses();
  const auto all = make_streams(*this, pool, 3);
  const auto take_turn = [&](const stream_t& stream) { stream.free(stream.alloc(400 * mib)); };
  take_turn(all[0]);
  // The queries that follow the wait find one device done, one busy and one failing.
  simulator->before_call = [](std::string_view call) {
    if (call == "wait_for") throw cuda_error_t(cudaErrorUnknown, "cudaEventQuery");
  };
  BOOST_CHECK_THROW(take_turn(all[1]), cuda_error_t);
  simulator->before_call = nullptr;
  take_turn(all[2]);
}

BOOST_AUTO_TEST_CASE(an_excess_over_the_bound_does_not_grow, *host_only()) {
  pool_t pool({}, device);
  pool.allow_undeclared_uses();
  const auto all = make_streams(*this, pool, 4);
  std::shared_ptr<void> announcement = pool_t::announce_capture();
  for (const stream_t& stream : all) {
    stream.free(stream.alloc(700 * mib));
    stream.alloc(mib);  // It keeps the holes apart.
  }
  announcement.reset();
  const std::size_t before = peak_reserved(pool);
  BOOST_TEST(before > 2 * bound(800 * mib));
  for (const stream_t& stream : all) stream.free(stream.written(800 * mib, 1));
  BOOST_TEST(peak_reserved(pool) == before);
}

BOOST_AUTO_TEST_CASE(the_bound_yields_to_a_capture) {
  enum class known_by_t { attachment, other_pool, announcement, request };
  for (const known_by_t way :
       {known_by_t::attachment, known_by_t::other_pool, known_by_t::announcement, known_by_t::request}) {
    const auto below = std::make_shared<pool_t>(pool_options_t{}, device);
    pool_t above({.upstream = below}, device);
    below->allow_undeclared_uses();
    above.allow_undeclared_uses();
    const stream_t first(*this, *below);
    const stream_t second(*this, above);
    pool_t other({}, device);
    const stream_t capturing(*this, way == known_by_t::other_pool ? other : above,
                             way <= known_by_t::other_pool);
    void* const block = first.alloc(mib);
    first.free(first.written(400 * mib, 1));
    const auto announcement = way == known_by_t::announcement ? pool_t::announce_capture() : nullptr;
    const graph_t graph = capture(capturing, [&] {
      const stream_t& asking = way == known_by_t::request ? capturing : second;
      asking.free(asking.alloc(400 * mib));
      write(block, mib, 7, capturing);
    });
    graph(first);
    BOOST_TEST(holds(block, mib, 7, first));
    BOOST_TEST(peak_reserved(*below) >= 800 * mib);
  }
}

BOOST_AUTO_TEST_CASE(the_warm_path_does_not_wait_for_a_thread_that_waits_for_the_device, *host_only()) {
  const auto below = std::make_shared<pool_t>(pool_options_t{}, device);
  pool_t above({.upstream = below}, device);
  below->allow_undeclared_uses();
  const stream_t other(*this, *below);
  const stream_t shared(*this, above);
  void* const block = shared.alloc(mib);
  other.free(other.written(400 * mib, 1));
  std::future<void> warm;
  simulator->before_call = [&](std::string_view call) {
    if (call != "wait_for" || warm.valid()) return;
    warm = std::async(std::launch::async, [&] {
      above.try_alloc(mib, shared);
      above.try_free(block, shared);
    });
    BOOST_TEST((warm.wait_for(10s) == std::future_status::ready));
  };
  shared.alloc(400 * mib);
  warm.get();
  simulator->before_call = nullptr;
}

BOOST_AUTO_TEST_CASE(an_excess_from_captures_does_not_add_up, *host_only()) {
  constexpr std::size_t size = 100 * mib;
  pool_t pool({}, device);
  pool.allow_undeclared_uses();
  for (int i = 0; i < 100; ++i) {
    const stream_t stream(*this, pool);
    const auto work = [&] { stream.free(stream.written(size, 1)); };
    work();  // It gets the last graph's memory, so only captures ever reach the bound.
    capture(stream, work);
  }
  BOOST_TEST(peak_reserved(pool) <= bound(size) + size);
}

BOOST_AUTO_TEST_CASE(captures_between_warm_requests_do_not_add_up, *host_only()) {
  constexpr std::size_t size = 100 * mib;
  pool_t pool({}, device);
  pool.allow_undeclared_uses();
  const stream_t stream(*this, pool);
  for (int i = 0; i < 100; ++i) {
    stream.free(stream.written(size, 1));
    void* result = nullptr;
    capture(stream, [&] { result = stream.written(size, 2); });
    stream.free(result);
  }
  BOOST_TEST(peak_reserved(pool) <= bound(size) + size);
}

BOOST_AUTO_TEST_CASE(a_wait_that_was_given_up_counts_once_its_work_is_done, *host_only()) {
  constexpr std::size_t size = 100 * mib;
  pool_t pool({}, device);
  pool.allow_undeclared_uses();
  const stream_t busy(*this, pool);
  void* const block = busy.alloc(mib);
  simulator->is_stuck = true;
  for (int i = 0; i < 100; ++i) {
    write(block, mib, 1, busy);
    const stream_t stream(*this, pool);
    stream.free(stream.written(size, 2));
    device->synchronize(stream);
    device->synchronize(busy);
  }
  BOOST_TEST(peak_reserved(pool) <= bound(size) + size);
}

BOOST_AUTO_TEST_CASE(a_cache_takes_only_device_memory_with_undeclared_uses) {
  pool_t pool({}, device);
  cudaStream_t const cache = pool_t::cache(7);
  BOOST_CHECK_EXCEPTION(pool.alloc(1, memory_space_device, cache), std::invalid_argument, says("undeclared"));
  pool.allow_undeclared_uses();
  BOOST_CHECK_THROW(pool.alloc(1, memory_space_host, cache), std::invalid_argument);
  pool.attach(cache);
  void* const block = pool.alloc(1, memory_space_device, cache);
  pool.free(block, memory_space_device, cache);
  pool.detach(cache);
  BOOST_TEST(pool.stats(memory_space_device).live == 0);
}

BOOST_AUTO_TEST_SUITE_END()
