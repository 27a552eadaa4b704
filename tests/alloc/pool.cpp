// What the pool does beyond any allocator, and what each adaptor adds. All of it runs on both targets.

#include "rig.hpp"

using namespace gantry;
using namespace gantry::test;
using namespace std::chrono_literals;

namespace {

allocator_stats_t device_stats(allocator_t& allocator) { return allocator.stats(memory_space_device); }

}  // namespace

BOOST_FIXTURE_TEST_SUITE(pool, rig_t)

BOOST_AUTO_TEST_CASE(a_busy_block_moves_on_behind_device_side_waits) {
  for (const bool attached : {true, false}) {
    pool_t pool({.limit = 8 * mib}, device);
    const stream_t a(*this, pool, attached);
    const stream_t b(*this, pool, attached);
    const stream_t c(*this, pool, attached);
    void* const x = a.alloc(8 * mib);
    stall(a, 2s);
    write(x, 8 * mib, 1, a);
    a.free(x);
    b.free(b.alloc(8 * mib));  // B queues nothing, so C is safe only if B's wait carries over.
    void* const y = c.written(8 * mib, 3);
    BOOST_TEST(y == x);
    BOOST_TEST(is_stalled());
    finish();
    BOOST_TEST(holds(y, 8 * mib, 3, c));
    c.free(y);
  }
}

BOOST_AUTO_TEST_CASE(blocks_of_two_streams_merge_only_when_both_are_done) {
  pool_t pool({.limit = 8 * mib}, device);
  const stream_t a(*this, pool);
  const stream_t b(*this, pool);
  const stream_t c(*this, pool);
  void* const x = a.alloc(4 * mib);
  void* const y = b.written(4 * mib, 2);
  stall(a);
  write(x, 4 * mib, 1, a);
  a.free(x);
  b.free(y);
  void* const merged = c.written(8 * mib, 3);
  finish();
  BOOST_TEST(holds(merged, 8 * mib, 3, c));
  c.free(merged);
}

BOOST_AUTO_TEST_CASE(with_room_to_grow_a_stalled_stream_holds_up_no_other) {
  pool_t pool({}, device);
  const stream_t a(*this, pool);
  const stream_t b(*this, pool);
  void* const x = a.alloc(8 * mib);
  stall(a, 2s);
  write(x, 8 * mib, 1, a);
  a.free(x);
  void* const y = b.written(8 * mib, 2);
  BOOST_TEST((y != x && is_stalled()));
  BOOST_TEST(holds(y, 8 * mib, 2, b));
  if (on_gpu()) BOOST_TEST(is_stalled());
  finish();
  b.free(y);
}

BOOST_AUTO_TEST_CASE(streams_in_turn_share_one_gibibyte) {
  pool_t pool({}, device);
  std::deque<stream_t> streams;
  for (int i = 0; i < 32; ++i) streams.emplace_back(*this, pool);
  for (int round = 0; round < 2; ++round) {
    for (const stream_t& stream : streams) {
      stream.free(stream.written(1024 * mib, 1));
      device->synchronize(stream);
    }
  }
  BOOST_TEST(device_stats(pool).peak_reserved == 1024 * mib);
  BOOST_TEST(device_stats(pool).peak_live == 1024 * mib);
}

BOOST_AUTO_TEST_CASE(a_host_that_runs_ahead_does_not_fill_the_device) {
  pool_t pool({}, device);
  const stream_t producer(*this, pool);
  const stream_t consumer(*this, pool);
  stall(consumer, 2s);
  for (int i = 0; i < 100; ++i) {
    void* const block = producer.alloc(64 * mib);
    write(block, 256, 1, consumer);
    consumer.free(block);
  }
  BOOST_TEST(is_stalled());
  BOOST_TEST(device_stats(pool).peak_reserved <= 384 * mib);
  finish();
}

BOOST_AUTO_TEST_CASE(scattered_holes_give_their_pages_to_a_large_block) {
  pool_t pool({.limit = 64 * mib}, device);
  const stream_t stream(*this, pool);
  std::vector<void*> blocks(16);
  for (int i = 0; i < 16; ++i) blocks[i] = stream.written(4 * mib, i);
  stall(stream);
  for (int i = 0; i < 16; i += 2) {
    write(blocks[i], 4 * mib, 99, stream);
    stream.free(blocks[i]);
  }
  void* const large = stream.written(32 * mib, 77);
  BOOST_TEST(device_stats(pool).peak_reserved == 64 * mib);
  BOOST_TEST(holds(large, 32 * mib, 77, stream));
  for (int i = 1; i < 16; i += 2) {
    BOOST_TEST(holds(blocks[i], 4 * mib, i, stream));
    stream.free(blocks[i]);
  }
  stream.free(large);
}

BOOST_AUTO_TEST_CASE(freed_blocks_make_way_for_a_larger_one) {
  for (const bool virtual_memory : {true, false}) {
    pool_t pool({.limit = 32 * mib, .virtual_memory = virtual_memory}, device);
    const stream_t stream(*this, pool);
    for (void* const block : {stream.alloc(8 * mib), stream.alloc(8 * mib), stream.alloc(8 * mib)})
      stream.free(block);
    stream.free(stream.written(24 * mib, 1));
    stream.free(stream.written(32 * mib, 1));
    BOOST_TEST(device_stats(pool).peak_reserved == 32 * mib);
  }
}

BOOST_AUTO_TEST_CASE(a_limit_below_one_page_works) {
  pool_t pool({.limit = 4096}, device);
  const stream_t stream(*this, pool);
  stream.free(stream.written(4096, 1));
  BOOST_CHECK_THROW(stream.alloc(4097), out_of_memory_t);
}

BOOST_AUTO_TEST_CASE(a_large_pinned_block_is_not_rounded_far) {
  pool_t pool({}, device);
  const stream_t stream(*this, pool);
  stream.free(stream.alloc(1024 * mib + 1, memory_space_host), memory_space_host);
  BOOST_TEST(pool.stats(memory_space_host).reserved == 1026 * mib);
}

BOOST_AUTO_TEST_CASE(a_warm_loop_makes_no_upstream_call) {
  for (const auto space : {memory_space_device, memory_space_host, memory_space_managed}) {
    for (const bool attached : {true, false}) {
      pool_t pool({}, device);
      const stream_t stream(*this, pool, attached);
      const auto loop = [&](int rounds) {
        for (int i = 0; i < rounds; ++i) {
          const std::array blocks{stream.alloc(3'000'001, space), stream.alloc(77, space),
                                  stream.alloc(1'234'567, space)};
          for (void* const block : blocks) stream.free(block, space);
          device->synchronize(stream);
        }
        return pool.stats(space).upstream_calls;
      };
      const std::size_t warm = loop(2);
      BOOST_TEST(loop(50) == warm);
    }
  }
}

BOOST_AUTO_TEST_CASE(the_handler_is_asked_before_a_request_fails) {
  pool_t pool({.limit = 8 * mib}, device);
  const stream_t stream(*this, pool);
  void* cached = stream.alloc(6 * mib);
  int calls = 0;
  pool.set_shortage_handler([&](memory_space_t space, const memory_shortage_t& shortage) {
    ++calls;
    BOOST_TEST((space == memory_space_device && shortage.requested == 6 * mib && shortage.live == 6 * mib));
    if (cached == nullptr) return false;
    stream.free(std::exchange(cached, nullptr));
    return true;
  });
  void* const block = stream.alloc(6 * mib);
  BOOST_TEST(calls == 1);
  BOOST_CHECK_THROW(stream.alloc(6 * mib), out_of_memory_t);
  BOOST_TEST(calls == 2);
  stream.free(block);
}

BOOST_AUTO_TEST_CASE(the_error_says_where_the_memory_is) {
  pool_t pool({.limit = 8 * mib}, device);
  const stream_t stream(*this, pool);
  void* const block = stream.alloc(mib);
  const graph_t graph = capture(stream, [&] { stream.free(stream.written(4 * mib, 1)); });
  BOOST_CHECK_EXCEPTION(stream.alloc(4 * mib), out_of_memory_t, [](const out_of_memory_t& error) {
    return error.live() == mib && error.reserved() == 6 * mib && error.device_free() > 0 &&
           says("graphs hold 4194304 bytes, unfinished work holds 0, and 1048576 are in holes")(error) &&
           says("may reserve 8388608")(error);
  });
  stream.free(block);
}

BOOST_AUTO_TEST_CASE(a_full_pool_waits_for_a_destroyed_graph_that_still_runs) {
  pool_t pool({.limit = 8 * mib}, device);
  const stream_t stream(*this, pool);
  const stream_t launcher(*this, pool, false);
  graph_t graph = capture(stream, [&] { stream.free(stream.written(8 * mib, 1)); });
  stall(launcher);
  graph(launcher);
  graph = nullptr;
  void* const block = stream.written(8 * mib, 2);
  finish();
  BOOST_TEST(holds(block, 8 * mib, 2, stream));
  stream.free(block);
}

BOOST_AUTO_TEST_CASE(a_graph_may_run_on_another_stream_beside_earlier_work) {
  pool_t pool({}, device);
  const stream_t captured(*this, pool);
  const stream_t other(*this, pool);
  void* const earlier = captured.alloc(mib);
  stall(captured);
  write(earlier, mib, 1, captured);
  captured.free(earlier);
  void* result = nullptr;
  const graph_t launch = capture(captured, [&] { result = captured.written(mib, 2); });
  if (simulator) simulator->claim(earlier, mib, captured);  // The graph does not hold it.
  launch(other);
  device->synchronize(other);
  finish();
  BOOST_TEST(holds(result, mib, 2, other));
  other.free(result);
}

BOOST_AUTO_TEST_CASE(a_graph_outlives_its_pool) {
  const auto runtime = make_runtime_allocator(device);
  const stream_t stream(*this, *runtime);
  void* const output = stream.alloc(mib);
  const auto slabs = with_statistics(runtime);
  for (const auto& upstream : {slabs, std::shared_ptr<allocator_t>()}) {
    graph_t launch;
    {
      pool_t pool({.upstream = upstream}, device);
      launch = capture(stream, [&] {
        void* const scratch = pool.alloc(mib, memory_space_device, stream);
        write(scratch, mib, 5, stream);
        copy(output, scratch, mib, stream);
        pool.free(scratch, memory_space_device, stream);
      });
    }
    if (upstream) BOOST_TEST(device_stats(*slabs).live > 0);
    launch(stream);
    BOOST_TEST(holds(output, mib, 5, stream));
  }
  BOOST_TEST(eventually([&] {
    runtime->trim();
    return device_stats(*slabs).live == 0;
  }));
  stream.free(output);
}

BOOST_AUTO_TEST_CASE(a_dead_pool_on_a_stack_of_pools_does_not_deadlock_them) {
  const auto middle =
      std::make_shared<pool_t>(pool_options_t{.upstream = make_runtime_allocator(device)}, device);
  graph_t graph;
  {
    pool_t top({.upstream = middle}, device);
    const stream_t stream(*this, top);
    graph = capture(stream, [&] { stream.free(stream.written(mib, 1)); });
  }
  middle->trim();
  BOOST_TEST(device_stats(*middle).live > 0);
  graph = nullptr;
  BOOST_TEST(eventually([&] {
    middle->trim();
    return device_stats(*middle).reserved == 0;
  }));
}

BOOST_AUTO_TEST_CASE(the_limit_adaptor_counts_to_the_byte) {
  const auto limited = with_limit(std::make_shared<pool_t>(pool_options_t{}, device), 1000);
  const stream_t stream(*this, *limited);
  void* const first = stream.alloc(999);
  BOOST_CHECK_EXCEPTION(stream.alloc(2), out_of_memory_t, says("limit on live bytes is 1000"));
  stream.free(stream.alloc(1));
  stream.free(first);
  stream.free(stream.alloc(1000));
  BOOST_TEST(device_stats(*limited).peak_live == 1000);
  BOOST_TEST(device_stats(*limited).allocations == 3);
}

BOOST_AUTO_TEST_CASE(the_alignment_adaptor_aligns_every_block) {
  const auto pool = std::make_shared<pool_t>(pool_options_t{}, device);
  const auto aligned = with_alignment(with_alignment(pool, 1024), 4096);
  const stream_t stream(*this, *aligned);
  std::vector<void*> blocks(20);
  for (std::size_t i = 0; i < blocks.size(); ++i) blocks[i] = stream.written(1 + 300 * i, i);
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    BOOST_TEST(reinterpret_cast<std::uintptr_t>(blocks[i]) % 4096 == 0);
    BOOST_TEST(holds(blocks[i], 1 + 300 * i, i, stream));
    stream.free(blocks[i]);
  }
  BOOST_TEST(device_stats(*pool).live == 0);
  BOOST_CHECK_EXCEPTION(with_alignment(pool, 3000), std::invalid_argument, says("power of two"));
}

BOOST_AUTO_TEST_CASE(the_debug_adaptor_finds_overruns_and_leaks_and_poisons) {
  const misuse_log_t log;
  const auto pool = std::make_shared<pool_t>(pool_options_t{}, device);
  {
    const auto debug = with_debug(pool, device);
    const stream_t stream(*this, *debug);
    for (const int offset : {1001, -1, 1000}) {
      char* const block = static_cast<char*>(stream.alloc(1001));
      device->fill(block + offset, 1, std::byte{0}, stream);
      stream.free(block);
      std::array<std::byte, 1001> left{};
      device->read(left, block, stream);
      BOOST_TEST(std::ranges::count(left, poison_byte) == 1001);
    }
    stream.alloc(42);
  }
  BOOST_TEST_REQUIRE(log.messages.size() == 3);
  BOOST_TEST(log.messages[0].starts_with("overrun: 1 of the guard bytes after allocation 0 (1001 bytes"));
  BOOST_TEST(log.messages[1].starts_with("underrun: 1 of the guard bytes before allocation 1 (1001 bytes"));
  BOOST_TEST(log.messages[2].starts_with("leak: allocation 3 (42 bytes"));
}

BOOST_AUTO_TEST_CASE(bad_parts_are_refused) {
  BOOST_CHECK_EXCEPTION(with_statistics(nullptr), std::invalid_argument, says("null allocator"));
  BOOST_CHECK_EXCEPTION(allocator_context_t(nullptr), std::invalid_argument, says("null allocator"));
  BOOST_CHECK_EXCEPTION(make_callback_allocator({}, device), std::invalid_argument, says("both callbacks"));
  BOOST_CHECK_EXCEPTION(with_trace(make_runtime_allocator(device), "/no/such/folder.csv"), std::system_error,
                        says("/no/such/folder.csv"));
  alignas(256) static std::array<char, 16> buffer;
  const auto misaligned =
      make_callback_allocator({[](auto...) { return &buffer[8]; }, [](auto...) {}}, device);
  BOOST_CHECK_EXCEPTION(misaligned->alloc(1, memory_space_host, nullptr), std::logic_error,
                        says("not aligned"));
}

BOOST_AUTO_TEST_SUITE_END()
