// PyTorch's rules, without PyTorch.

#include "alloc/rig.hpp"
#include "framework_pool.hpp"

using namespace gantry;
using namespace gantry::test;

namespace {

constexpr detail::framework_pool_t::graph_pool_id_t id{1, 0};

struct framework_t : rig_t {
  std::size_t live() const { return pool->stats(memory_space_device).live; }

  void* written(unsigned char value, cudaStream_t stream, std::size_t bytes = mib) {
    void* const block = framework.alloc(bytes, stream);
    if (simulator && !device->is_capturing(stream)) simulator->claim(block, bytes, stream);
    write(block, bytes, value, stream);
    return block;
  }

  graph_t capture_in_pool(const std::function<void()>& work) {
    framework.begin_capture(id, [](cudaStream_t /*stream*/) { return true; });
    graph_t graph = capture(main, work);
    framework.end_capture(id);
    return graph;
  }

  /// PyTorch neither ends nor releases such a capture.
  void fail_in_pool(bool allocates) {
    framework.begin_capture(id, [](cudaStream_t /*stream*/) { return true; });
    capture(main, [&] {
      if (allocates) framework.free(written(1, main, 4 * mib));
    });
  }

  bool trims_to_nothing() {
    return eventually([&] {
      framework.trim();
      return pool->stats(memory_space_device).reserved == 0;
    });
  }

  std::shared_ptr<pool_t> pool = std::make_shared<pool_t>(pool_options_t{.limit = 16 * mib}, device);
  detail::framework_pool_t framework{pool, device};
  stream_t main{*this, *pool};
  stream_t side{*this, *pool, false};
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(frameworks, framework_t)

BOOST_AUTO_TEST_CASE(a_recorded_stream_counts_up_to_the_free) {
  void* const result = written(0, main);
  void* const source = written(1, main);
  finish();
  BOOST_TEST(framework.record_stream(source, side));
  stall(side);
  copy(result, source, mib, side);  // After the call, as PyTorch allows.
  BOOST_TEST(framework.free(source));
  written(2, main);
  device->synchronize(main);
  finish();
  BOOST_TEST(holds(result, mib, 1, main));
}

BOOST_AUTO_TEST_CASE(a_graph_reuses_its_own_temporaries_and_nothing_else_does) {
  void* const result = written(0, main);
  finish();
  graph_t graph = capture_in_pool([&] {
    for (unsigned char step = 1; step <= 100; ++step) {  // Their sum is far over the limit.
      void* const temporary = written(step, main);
      copy(result, temporary, mib, main);
      framework.free(temporary);
    }
  });
  void* const bystander = written(255, main);
  graph(main);
  BOOST_TEST(holds(result, mib, 100, main));
  BOOST_TEST(holds(bystander, mib, 255, main));
  BOOST_TEST(live() == 3 * mib);

  graph(side);
  graph = {};
  framework.release_graph(id);
  BOOST_TEST(live() == 2 * mib);
  BOOST_TEST(holds(written(7, main), mib, 7, main));
}

BOOST_AUTO_TEST_CASE(a_captured_block_is_reused_only_if_it_fits_and_no_other_stream_has_it) {
  const graph_t graph = capture_in_pool([&] {
    void* const first = written(1, main);
    framework.free(first);
    BOOST_TEST(written(2, main, mib / 4) != first);
    BOOST_TEST(written(2, main, mib + 1) != first);
    BOOST_TEST(written(2, main, mib / 2) == first);
    framework.record_stream(first, side);
    framework.free(first);
    BOOST_TEST(written(3, main) != first);
  });
}

BOOST_AUTO_TEST_CASE(a_shared_pool_lasts_until_its_last_graph_is_idle) {
  void* const result = written(0, main);
  void* between = nullptr;
  graph_t producer = capture_in_pool([&] { between = written(1, main, 8 * mib); });
  graph_t consumer = capture_in_pool([&] { copy(result, between, mib, main); });
  producer(main);
  finish();
  framework.free(between);
  producer = {};
  framework.release_graph(id);
  framework.trim();
  BOOST_CHECK_THROW(framework.alloc(8 * mib, main), out_of_memory_t);

  stall(side);
  consumer(side);
  consumer = {};
  framework.release_graph(id);
  written(2, main, 8 * mib);
  finish();
  BOOST_TEST(holds(result, mib, 1, main));
}

BOOST_AUTO_TEST_CASE(any_stream_may_read_an_output_that_outlives_its_graph, *host_only()) {
  for (cudaStream_t reader : std::initializer_list<cudaStream_t>{cudaStreamLegacy, side}) {
    void* const result = written(0, main);
    void* output = nullptr;
    graph_t graph = capture_in_pool([&] { output = written(1, main, 8 * mib); });
    graph(main);
    graph = {};
    framework.release_graph(id);
    finish();
    stall(reader);
    copy(result, output, mib, reader);  // PyTorch asks for no record_stream here.
    framework.free(output);
    framework.free(written(2, main, 8 * mib));
    finish();
    BOOST_TEST(holds(result, mib, 1, main));
  }
}

BOOST_AUTO_TEST_CASE(a_trim_leaves_a_capture_alone) {
  void* const older = written(1, side);
  void* block = nullptr;
  framework.begin_capture(id, [](cudaStream_t /*stream*/) { return true; });
  const graph_t graph = capture(side, [&] {
    framework.free(older);
    framework.trim();
    block = written(2, side);
  });
  framework.end_capture(id);
  graph(side);
  BOOST_TEST(holds(block, mib, 2, side));
}

BOOST_AUTO_TEST_CASE(a_capture_that_is_never_ended_holds_nothing) {
  fail_in_pool(true);
  BOOST_TEST(trims_to_nothing());
}

BOOST_AUTO_TEST_CASE(a_failed_capture_does_not_hold_a_shared_pool, *host_only()) {
  for (const bool allocates : {true, false}) {
    for (const bool fails_first : {true, false}) {
      BOOST_TEST_INFO_SCOPE("allocates " << allocates << ", fails first " << fails_first);
      framework_t rig;
      if (fails_first) rig.fail_in_pool(allocates);
      graph_t graph = rig.capture_in_pool([&] { rig.framework.free(rig.written(1, rig.main)); });
      if (!fails_first) rig.fail_in_pool(allocates);
      rig.framework.trim();
      BOOST_TEST(rig.live() >= mib);  // The graph that lives still holds the pool.
      graph = {};
      rig.framework.release_graph(id);
      BOOST_TEST(rig.trims_to_nothing());
    }
  }
}

BOOST_AUTO_TEST_CASE(a_failed_capture_is_dropped_though_another_thread_has_used_its_pool, *host_only()) {
  fail_in_pool(true);
  in_threads(1, [&](unsigned /*thread*/) {
    capture_in_pool([&] { framework.free(written(1, main)); });
    framework.release_graph(id);
  });
  BOOST_TEST(trims_to_nothing());
}

BOOST_AUTO_TEST_CASE(a_shortage_handler_may_free) {
  void* const cached = written(1, main, 12 * mib);
  pool->set_shortage_handler(
      [&](memory_space_t, const memory_shortage_t&) { return framework.free(cached); });
  BOOST_TEST(holds(written(2, main, 12 * mib), 12 * mib, 2, main));
}

BOOST_AUTO_TEST_CASE(bad_calls_are_refused) {
  BOOST_CHECK_EXCEPTION(framework.alloc(1, cudaStreamPerThread), std::invalid_argument, says("per-thread"));
  BOOST_CHECK_EXCEPTION(framework.keep_stream(cudaStreamPerThread), std::invalid_argument,
                        says("per-thread"));
  void* const block = framework.alloc(1, nullptr);
  BOOST_TEST(framework.free(block));
  BOOST_TEST(!framework.free(block));
  BOOST_TEST(!framework.record_stream(block, side));
}

BOOST_AUTO_TEST_SUITE_END()
