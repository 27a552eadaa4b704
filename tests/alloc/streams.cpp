// Many streams, streams that come and go, and the bound on what they make a pool reserve.

#include <cmath>
#include <random>

#include "rig.hpp"

using namespace gantry;
using namespace gantry::test;
using namespace std::chrono_literals;

namespace {

/// Keeps blocks of 256 B to 4 MiB live in slots, and knows their true peak.
struct churn_t {
  explicit churn_t(std::size_t slots) : blocks(slots) {}

  void replace(std::size_t slot, const stream_t& freer, const stream_t& maker) {
    auto& [block, bytes] = blocks[slot];
    freer.free(block);
    live -= bytes;
    bytes = static_cast<std::size_t>(std::exp2(std::uniform_real_distribution(8.0, 22.0)(random)));
    block = maker.written(bytes, 1);
    peak = std::max(peak, live += bytes);
  }

  std::mt19937 random{1};
  std::vector<std::pair<void*, std::size_t>> blocks;
  std::size_t live = 0;
  std::size_t peak = 0;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(streams, rig_t)

BOOST_AUTO_TEST_CASE(blocks_that_other_streams_free_merge_again) {
  for (const bool attached : {true, false}) {
    pool_t pool({}, device);
    const auto all = make_streams(*this, pool, 3, attached);
    churn_t churn(200);
    for (int i = 0; i < 30'000; ++i) {
      const stream_t& freer = all[1 + i % 2];
      follow(freer, all[0]);
      churn.replace(churn.random() % 200, freer, all[0]);
      if (i % 500 == 0) finish();
    }
    BOOST_TEST(peak_reserved(pool) <= bound(churn.peak));
  }
}

BOOST_AUTO_TEST_CASE(streams_that_free_their_own_blocks_share_the_bound) {
  for (const bool attached : {true, false}) {
    pool_t pool({}, device);
    const auto all = make_streams(*this, pool, 64, attached);
    churn_t churn(256);
    for (int i = 0; i < 20'000; ++i) {
      const std::size_t slot = churn.random() % 256;
      churn.replace(slot, all[slot % 64], all[slot % 64]);
      if (i % 500 == 0) finish();
    }
    BOOST_TEST(peak_reserved(pool) <= bound(churn.peak));
  }
}

BOOST_AUTO_TEST_CASE(a_host_that_runs_ahead_waits_for_pinned_memory_at_the_bound) {
  pool_t pool({}, device);
  const stream_t stream(*this, pool);
  void* const target = stream.alloc(8 * mib);
  stall(stream, 400ms);
  for (int i = 0; i < 100; ++i) {
    if (i == 2) BOOST_TEST(is_stalled());
    void* const staging = stream.alloc(8 * mib, memory_space_host);
    copy(target, staging, 8 * mib, stream);
    stream.free(staging, memory_space_host);
  }
  BOOST_TEST(peak_reserved(pool, memory_space_host) <= bound(8 * mib));
  stream.free(target);
}

BOOST_AUTO_TEST_CASE(slabs_that_are_too_small_do_not_pile_up, *host_only()) {
  for (const auto space : {memory_space_device, memory_space_host, memory_space_managed}) {
    pool_t pool({.virtual_memory = false}, device);
    const stream_t stream(*this, pool);
    for (std::size_t bytes = 100 * mib; bytes <= 200 * mib; bytes += 4 * mib) {
      void* const block = stream.alloc(bytes, space);
      write(block, bytes, 1, stream);
      stream.free(block, space);
    }
    BOOST_TEST(peak_reserved(pool, space) <= bound(200 * mib));
  }
}

BOOST_AUTO_TEST_CASE(a_stream_for_each_request_needs_no_wait_and_no_more_memory, *host_only()) {
  pool_t pool({}, device);
  std::deque<stream_t> kept;  // So that no handle comes back.
  std::size_t host_bytes = 0;
  const auto calls = calls_of(*this, [&] {
    for (int request = 0; request < 4000; ++request) {
      if (request == 3000) host_bytes = host_bytes_in_use();
      const stream_t& stream = kept.emplace_back(*this, pool, false);
      stream.free(stream.written(16 * mib, 1));
      if (request % 2 == 0) kept.pop_back();
      if (request % 100 == 0) finish();
    }
  });
  BOOST_TEST((!calls.contains("drain") && !calls.contains("wait")));
  BOOST_TEST(peak_reserved(pool) <= bound(16 * mib));
  BOOST_TEST(host_bytes_in_use() <= host_bytes + 8 * mib);  // The simulator's clocks grow with the streams.
}

BOOST_AUTO_TEST_CASE(a_trim_gives_back_the_tables_of_many_blocks, *host_only()) {
  for (const auto space : {memory_space_device, memory_space_host}) {
    pool_t pool({}, device);
    const stream_t stream(*this, pool);
    std::vector<void*> blocks(100'000);
    void* const kept = stream.alloc(1, space);
    const std::size_t before = host_bytes_in_use();
    for (void*& block : blocks) block = stream.alloc(1, space);
    for (void* const block : blocks) stream.free(block, space);
    pool.trim();
    BOOST_TEST(host_bytes_in_use() <= before + 3 * mib);  // Some is the simulator's.
    stream.free(kept, space);
    BOOST_TEST(pool.stats(space).live == 0);
    BOOST_TEST(pool.stats(space).allocations == blocks.size() + 1);
  }
}

BOOST_AUTO_TEST_CASE(a_call_costs_no_more_for_what_else_is_waiting, *host_only()) {
  // Each step leaves one more graph, and one more block under unfinished work.
  pool_t pool({}, device);
  const stream_t maker(*this, pool);
  const stream_t busy(*this, pool, false);
  std::vector<graph_t> graphs;
  const auto step = [&] {
    void* const older = maker.written(256, 1);
    graphs.push_back(capture(maker, [&] {
      maker.free(maker.written(256, 1));
      for (int i = 0; i < 4; ++i) std::ignore = pool.record_use(older, memory_space_device, maker);
      maker.free(older);
    }));
    void* const pinned = busy.alloc(65536, memory_space_host);
    write(pinned, 256, 1, busy);
    busy.free(pinned, memory_space_host);
  };
  int most = 0;
  for (int i = 0; i < 1000; ++i) {
    int total = 0;
    for (const auto& [name, count] : calls_of(*this, step)) total += count;
    most = std::max(most, total);
  }
  BOOST_TEST(most < 100);
}

BOOST_AUTO_TEST_CASE(a_warm_pair_on_an_unattached_stream_records_one_event, *host_only()) {
  pool_t pool({}, device);
  const stream_t created(*this, pool, false);
  for (cudaStream_t stream : std::initializer_list<cudaStream_t>{created, cudaStreamPerThread}) {
    const auto pair = [&] {
      pool.free(pool.alloc(mib, memory_space_device, stream), memory_space_device, stream);
    };
    for (int i = 0; i < 2; ++i) pair();
    const std::map<std::string, int> wanted{{"is_capturing", 3}, {"record", 1}, {"stream_id", 1}};
    BOOST_TEST((calls_of(*this, pair) == wanted));
  }
}

BOOST_AUTO_TEST_CASE(many_frees_on_a_busy_unattached_stream_stay_on_the_warm_path, *host_only()) {
  pool_t pool({.limit = 2 * mib}, device);
  const stream_t stream(*this, pool, false);
  const stream_t other(*this, pool);
  const auto round = [](const stream_t& on) {
    std::vector<void*> blocks(4000);
    for (void*& block : blocks) block = on.written(512, 1);
    for (void* const block : blocks) on.free(block);
  };
  for (int i = 0; i < 2; ++i) round(stream);
  BOOST_TEST(!calls_of(*this, [&] { round(stream); }).contains("is_done"));
  BOOST_TEST(calls_of(*this, [&] { round(other); })["enqueue_wait"] <= 4001);
}

BOOST_AUTO_TEST_CASE(hundreds_of_streams_stay_on_the_warm_path, *host_only()) {
  pool_t pool({}, device);
  const auto all = make_streams(*this, pool, 1000);
  const auto round = [&] {
    for (const stream_t& stream : all) stream.free(stream.written(40'000, 1));
  };
  for (int i = 0; i < 3; ++i) round();
  BOOST_TEST((calls_of(*this, round) == std::map<std::string, int>{{"is_capturing", 2000}}));
}

BOOST_AUTO_TEST_CASE(a_free_may_race_with_the_start_of_a_capture, *host_only()) {
  for (int begin = 0; begin < 8; ++begin) {
    for (const int length : {1, 2, 1000}) {
      pool_t pool({.limit = 2 * mib}, device);
      const stream_t owner(*this, pool, false);
      const stream_t other(*this, pool);
      void* const block = owner.written(2 * mib, 1);
      with_capture_during(*this, owner, begin, length, [&] { owner.free(block); });
      other.free(other.written(2 * mib, 2));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_free_during_a_request_leaves_the_figures_within_the_bound, *host_only()) {
  pool_t pool({}, device);
  const stream_t main(*this, pool);
  const stream_t side(*this, pool);
  void* first = main.alloc(2048 * mib);
  main.alloc(2 * mib);  // It keeps the first's range from serving the next request.
  void* const held = main.alloc(2 * mib);
  write(held, mib, 1, side);
  pool.record_use(held, memory_space_device, side);
  main.free(held);
  // As another thread might, once the request has counted what is live.
  simulator->before_call = [&](std::string_view call) {
    if (call == "is_done" && first != nullptr) BOOST_TEST(pool.try_free(std::exchange(first, nullptr), main));
  };
  main.alloc(3072 * mib);
  simulator->before_call = nullptr;
  BOOST_TEST(first == nullptr);
  BOOST_TEST(peak_reserved(pool) <= bound(pool.stats(memory_space_device).peak_live));
}

BOOST_AUTO_TEST_CASE(a_use_on_another_devices_stream_delays_reuse, *host_only()) {
  cudaStream_t const foreign = simulator->create_foreign_stream();
  for (const std::shared_ptr<allocator_t>& allocator : std::initializer_list<std::shared_ptr<allocator_t>>{
           std::make_shared<pool_t>(pool_options_t{.limit = 2 * mib}, device),
           make_runtime_allocator(device)}) {
    const stream_t stream(*this, *allocator);
    void* const block = stream.alloc(2 * mib);
    write(block, 2 * mib, 1, foreign);
    BOOST_TEST(allocator->record_use(block, memory_space_device, foreign));
    stream.free(block);
    stream.free(stream.written(2 * mib, 2));
    BOOST_TEST(simulator->faults().empty());
  }
  device->destroy_stream(foreign);
}

BOOST_AUTO_TEST_CASE(peers_can_use_mapped_memory, *host_only()) {
  device = simulator = std::make_shared<sim::device_t>(sim::device_options_t{.peers = 2});
  const auto reached_by = [&](allocator_t&& allocator) {
    const stream_t stream(*this, allocator);
    void* const block = stream.alloc(100 * mib);
    std::string peers;
    for (const int peer : {1, 2})
      peers += simulator->is_mapped_for(peer, block, 100 * mib) ? std::to_string(peer) : "";
    stream.free(block);
    return peers;
  };
  BOOST_TEST(reached_by(pool_t({}, device)) == "12");
  BOOST_TEST(reached_by(std::move(*make_virtual_memory_allocator(device))) == "12");
  BOOST_TEST(reached_by(pool_t({.peers = {2}}, device)) == "2");
  BOOST_TEST(reached_by(pool_t({.peers = {0}}, device)) == "");
  BOOST_CHECK_EXCEPTION(pool_t({.peers = {3}}, device), std::invalid_argument,
                        says("no device 3 that can reach"));
}

BOOST_AUTO_TEST_SUITE_END()
