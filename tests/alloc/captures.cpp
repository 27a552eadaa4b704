// What a pool does in and beside graph captures.

#include <deque>
#include <future>

#include "rig.hpp"

using namespace gantry;
using namespace gantry::test;
using namespace std::chrono_literals;

namespace {

struct pooled_t : rig_t {
  /// Makes a block, writes it and frees it.
  static void* temporary(const stream_t& stream, std::size_t bytes) {
    void* const block = stream.written(bytes, 9);
    stream.free(block);
    return block;
  }

  pool_t pool{{}, device};
  stream_t main{*this, pool};
  stream_t left{*this, pool};
  stream_t right{*this, pool, false};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(captures, pooled_t)

BOOST_AUTO_TEST_CASE(a_graph_needs_the_peak_of_its_temporaries) {
  auto* const results = static_cast<char*>(main.alloc(20 * 256));
  const graph_t launch = capture(main, [&] {
    for (int i = 0; i < 20; ++i) {
      const std::size_t bytes = (i % 2 == 0 ? 10 + 2 * i : 5) * mib;  // Each large one outgrows the last.
      char* const scratch = static_cast<char*>(main.written(bytes, i));
      copy(results + 256 * i, scratch + bytes - 256, 256, main);
      main.free(scratch);
    }
  });
  BOOST_TEST(peak_reserved(pool) <= 50 * mib);
  launch(main);
  for (int i = 0; i < 20; ++i) BOOST_TEST(holds(results + 256 * i, 256, i, main));
  main.free(results);
}

BOOST_AUTO_TEST_CASE(captured_blocks_split_and_merge) {
  capture(main, [&] {
    char* const whole = static_cast<char*>(temporary(main, 4096));
    const std::array halves{main.written(2048, 1), main.written(2048, 2)};
    BOOST_TEST((halves[0] == whole && halves[1] == whole + 2048));
    for (void* const half : halves) main.free(half);
    BOOST_TEST((temporary(main, 4096) == whole));
  });
}

BOOST_AUTO_TEST_CASE(branches_share_a_block_only_where_the_graph_orders_them) {
  const graph_t launch = capture(main, [&] {
    char* const before = static_cast<char*>(temporary(main, 2 * mib));
    for (const stream_t* const branch : {&left, &right}) follow(*branch, main);
    BOOST_TEST((temporary(left, mib) == before));
    BOOST_TEST((temporary(right, mib) == before + mib));
    void* const beside = main.written(mib, 1);
    BOOST_TEST((beside != before && beside != before + mib));
    for (const stream_t* const branch : {&left, &right}) follow(main, *branch);
    BOOST_TEST((temporary(main, 2 * mib) == before));
    main.free(beside);
  });
  launch(main);
}

BOOST_AUTO_TEST_CASE(with_undeclared_uses_a_captured_block_stays_with_its_stream) {
  pool.allow_undeclared_uses();
  capture(main, [&] {
    void* const block = main.written(mib, 1);
    for (const stream_t* const branch : {&left, &right}) follow(*branch, main);
    write(block, mib, 2, left);
    main.free(block);
    BOOST_TEST(temporary(right, mib) != block);
    for (const stream_t* const branch : {&left, &right}) follow(main, *branch);
    BOOST_TEST(temporary(main, mib) == block);
  });
}

BOOST_AUTO_TEST_CASE(a_declared_use_holds_a_captured_block_until_the_join) {
  capture(main, [&] {
    void* const block = main.written(mib, 1);
    follow(left, main);
    write(block, mib, 2, left);
    BOOST_TEST(pool.record_use(block, memory_space_device, left));
    main.free(block);
    void* const other = main.written(mib, 3);
    BOOST_TEST(other != block);
    follow(main, left);
    BOOST_TEST(temporary(main, mib) == block);
    main.free(other);
  });
}

BOOST_AUTO_TEST_CASE(one_stream_may_capture_parallel_branches, *host_only()) {
  capture(main, [&] {
    void* const first = temporary(main, mib);
    simulator->set_frontier(main, {});
    BOOST_TEST(temporary(main, mib) != first);
  });
}

BOOST_AUTO_TEST_CASE(inputs_and_pinned_blocks_are_not_reused_in_a_capture) {
  void* const input = main.written(mib, 1);
  capture(main, [&] {
    main.free(input);  // Each launch reads it afresh.
    BOOST_TEST(temporary(main, mib) != input);
    void* const pinned = main.alloc(mib, memory_space_host);
    main.free(pinned, memory_space_host);
    void* const next = main.alloc(mib, memory_space_host);
    BOOST_TEST(next != pinned);
    main.free(next, memory_space_host);
  });
}

BOOST_AUTO_TEST_CASE(a_branch_gets_what_the_capturing_stream_has_cached) {
  pool_t capped({.limit = 64 * mib}, device);
  const stream_t parent(*this, capped);
  const stream_t sibling(*this, capped);
  void* const cached = parent.alloc(56 * mib);
  stall(parent, 100ms);
  write(cached, 56 * mib, 1, parent);
  parent.free(cached);
  void* result = nullptr;
  const graph_t launch = capture(parent, [&] {
    follow(sibling, parent);
    result = sibling.written(16 * mib, 2);
    follow(parent, sibling);
  });
  launch(main);  // Not behind the parent's earlier work.
  device->synchronize(main);
  finish();
  BOOST_TEST(holds(result, 16 * mib, 2, main));
  parent.free(result);
}

BOOST_AUTO_TEST_CASE(an_input_that_a_branch_frees_waits_for_its_own_streams_earlier_work, *host_only()) {
  void* const input =
      main.written(2 * mib, 1);  // A whole page, so that its stream has nothing else to fence.
  capture(main, [&] {
    follow(left, main);
    left.free(input);
    follow(main, left);
  });
  pool.trim();
  BOOST_TEST(pool.stats(memory_space_device).reserved == 0);
  BOOST_TEST(simulator->faults().empty());
}

BOOST_AUTO_TEST_CASE(no_wait_of_an_allocator_ruins_a_capture_that_it_does_not_know_of) {
  const auto runtime = make_runtime_allocator(device);
  const stream_t stranger(*this, *runtime);
  void* const output = stranger.alloc(256);
  void* const input = right.written(mib, 1);
  capture(right, [&] { right.free(input); });
  pool_t full({.limit = 2 * mib}, device);
  const stream_t holder(*this, full);
  const graph_t holds_all = capture(holder, [&] { temporary(holder, 2 * mib); });

  graph_t launch = capture(stranger, [&] {
    write(output, 256, 7, stranger);
    const auto from_another_thread = [&](const char* step, const std::function<void()>& work) {
      in_threads(1, [&](unsigned /*thread*/) { work(); });
      BOOST_TEST(device->capture_id(stranger) != 0, step);
    };
    from_another_thread("a trim", [&] {
      BOOST_TEST(eventually([&] {
        pool.trim();
        return pool.stats(memory_space_device).reserved == 0;
      }));
    });
    from_another_thread("a shortage", [&] { BOOST_CHECK_THROW(holder.alloc(mib), out_of_memory_t); });
    from_another_thread("a death with a live block",
                        [&] { pool_t({}, device).alloc(mib, memory_space_device, left); });
    if (simulator) return;
    std::shared_ptr<allocator_t> driver;
    from_another_thread("a new driver pool", [&] { driver = make_driver_pool_allocator(); });
    from_another_thread("its use", [&] {
      driver->free(driver->alloc(mib, memory_space_device, left), memory_space_device, left);
    });
    from_another_thread("its trim", [&] { driver->trim(); });
    BOOST_TEST(driver->stats(memory_space_device).reserved == 0);
    from_another_thread("its death", [&] { driver.reset(); });
  });
  launch(stranger);
  BOOST_TEST(holds(output, 256, 7, stranger));
  launch = nullptr;
  stranger.free(output);
}

BOOST_AUTO_TEST_SUITE_END()
