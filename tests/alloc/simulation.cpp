// What only the simulated device can show: random programs, failed driver calls and exact races.

#include <future>
#include <map>
#include <random>

#include "order/core.hpp"
#include "placement/placement.hpp"
#include "program.hpp"
#include "rig.hpp"

using namespace gantry;
using namespace gantry::test;

namespace {

auto pool_with(const pool_options_t& options) {
  return [=](const backend_ref_t& device) { return std::make_shared<pool_t>(options, device); };
}

std::vector<subject_t> subjects() {
  constexpr std::size_t tight = 32 * mib;
  const auto pool_on_a_pool = [](const backend_ref_t& device) {
    return std::make_shared<pool_t>(pool_options_t{.upstream = pool_with({})(device)}, device);
  };
  const auto lenient_pool = [](const backend_ref_t& device) {
    const auto pool = pool_with({.limit = tight})(device);
    pool->allow_undeclared_uses();
    return pool;
  };
  return {
      {"pool", pool_with({}), {}, 0},
      {"capped pool", pool_with({.limit = tight}), {}, tight},
      {"pool on a small device", pool_with({}), {.total_bytes = tight}, tight},
      {"capped slabs", pool_with({.limit = tight}), {.granularity = 0}, tight},
      {"pool on a pool", pool_on_a_pool, {}, 0},
      {"runtime", make_runtime_allocator, {.total_bytes = tight}, tight},
      {"virtual memory", make_virtual_memory_allocator, {}, 0},
      {.name = "lenient pool", .make = lenient_pool, .device = {}, .capacity = tight, .is_lenient = true}};
}

verdict_t run(const subject_t& subject, unsigned seed, int steps, std::optional<int> failing_call = {}) {
  const verdict_t verdict =
      run_program(subject, std::make_shared<sim::device_t>(subject.device), seed, steps, failing_call);
  for (const std::string& fault : verdict.faults) {
    BOOST_FAIL(subject.name << ", seed " << seed << ", failing call " << failing_call.value_or(-1) << ": "
                            << fault);
  }
  return verdict;
}

/// Whether random programs on a capped pool find `fault` once the device is broken in some way.
template <class Broken>
bool is_found(const std::string& fault) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    const verdict_t verdict = run_program(subjects()[1], std::make_shared<Broken>(), seed, 400);
    if (std::ranges::count(verdict.faults, fault) > 0) return true;
  }
  return false;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(simulation, *host_only())

BOOST_AUTO_TEST_CASE(placement_keeps_its_invariants_and_finds_any_fit) {
  constexpr std::size_t unit = block_alignment;
  constexpr std::size_t units = 4096;
  const detail::walls_t walls{unit * 1000};
  detail::placement_t heap(walls);
  std::vector<detail::range_t> outside{{unit, unit * 999}, {unit * 1000, unit * (units - 1000)}};
  std::vector<detail::range_t> live;
  std::vector<bool> is_free(units);
  const auto flip = [&](detail::range_t range, bool now_free) {
    const auto first = is_free.begin() + range.begin / unit;
    BOOST_TEST_REQUIRE(std::count(first, first + range.size / unit, now_free) == 0);
    std::fill_n(first, range.size / unit, now_free);
    return range;
  };
  const auto has_fit = [&](std::size_t size) {
    const auto wall = is_free.begin() + 1000;
    return std::search_n(is_free.begin(), wall, size / unit, true) != wall ||
           std::search_n(wall, is_free.end(), size / unit, true) != is_free.end();
  };
  std::mt19937 random(1);
  const auto any_of = [&](std::vector<detail::range_t>& ranges) {
    std::swap(ranges[random() % ranges.size()], ranges.back());
    const detail::range_t range = ranges.back();
    ranges.pop_back();
    return range;
  };

  for (int i = 0; i < 5000; ++i) {
    const std::size_t size = unit * (1 + random() % (1 << random() % 10));
    const auto action = random() % 10;
    if (action < 4) {
      const bool fits = has_fit(size);
      BOOST_TEST_REQUIRE(heap.has_fit(size) == fits);
      const detail::address_t block = heap.alloc(size);
      BOOST_TEST_REQUIRE((block != 0) == fits);
      if (fits) live.push_back(flip({block, size}, false));
    } else if (action < 6 && !live.empty()) {
      const detail::range_t block = flip(any_of(live), true);
      BOOST_TEST_REQUIRE((heap.free(block.begin) && !heap.free(block.begin)));
    } else if (action == 6 && !live.empty()) {
      outside.push_back(any_of(live));
      BOOST_TEST_REQUIRE((heap.extract(outside.back().begin) == outside.back()));
    } else if (action == 7 && random() % 4 == 0) {
      const detail::range_t range{unit * (1 + random() % (units - 512)), size};
      for (const detail::range_t& part : heap.take_within(range)) {
        BOOST_TEST_REQUIRE((range.begin <= part.begin && part.end() <= range.end()));
        outside.push_back(flip(part, false));
      }
      const auto first = is_free.begin() + range.begin / unit;
      BOOST_TEST_REQUIRE(std::count(first, first + size / unit, true) == 0);
    } else if (action == 7) {
      if (const auto range = heap.take(size, 2 * size)) outside.push_back(flip(*range, false));
    } else if (!outside.empty()) {
      heap.add(flip(any_of(outside), true));
    }
    if (i % 500 == 0) heap.shrink_to_fit();
    heap.validate();
  }
}

BOOST_AUTO_TEST_CASE(random_programs_never_race_overlap_or_leak) {
  const misuse_log_t log;
  for (const subject_t& subject : subjects()) {
    int shortages = 0;
    for (unsigned seed = 0; seed < 40; ++seed) shortages += run(subject, seed, 600).shortages;
    BOOST_TEST((shortages > 0) == (subject.capacity != 0),
               subject.name << " ran short " << shortages << " times");
  }
  BOOST_TEST(log.messages.empty());
}

BOOST_AUTO_TEST_CASE(long_random_programs_hold_the_bound) {
  for (const pool_options_t& options : {pool_options_t{}, {.virtual_memory = false}}) {
    const subject_t subject{
        .name = "bounded pool", .make = pool_with(options), .device = {}, .capacity = 0, .is_bounded = true};
    for (unsigned seed = 0; seed < 4; ++seed) run(subject, seed, 10'000);
  }
}

BOOST_AUTO_TEST_CASE(any_driver_call_may_fail) {
  const misuse_log_t log;
  constexpr unsigned first_seed = 22;
  const std::vector<subject_t> all = subjects();
  for (unsigned i = 0; i < all.size(); ++i) {
    const int calls = run(all[i], first_seed + i, 120).driver_calls;
    BOOST_TEST(calls > 120);
    for (int call = 0; call < calls; ++call) run(all[i], first_seed + i, 120, call);
  }
  BOOST_TEST(log.messages.empty());
}

BOOST_AUTO_TEST_CASE(the_programs_notice_a_missing_wait) {
  struct no_device_wait_t : sim::device_t {
    bool enqueue_wait(cudaStream_t /*stream*/, cudaEvent_t /*event*/) override { return true; }
  };
  struct no_host_wait_t : sim::device_t {
    void wait(cudaEvent_t /*event*/) override {}
  };
  struct no_graph_wait_t : sim::device_t {
    void on_graph_release(cudaStream_t stream, std::function<void()> released) override {
      due.emplace(capture_id(stream), std::move(released));
    }
    graph_id_t end_capture(cudaStream_t stream) override {
      const graph_id_t graph = device_t::end_capture(stream);
      if (const auto entry = due.extract(graph)) entry.mapped()();
      return graph;
    }
    std::map<graph_id_t, std::function<void()>> due;
  };
  struct no_branches_t : sim::device_t {
    std::vector<cudaGraphNode_t> capture_frontier(cudaStream_t /*stream*/) override { return {}; }
  };
  struct no_stream_ids_t : sim::device_t {
    std::uint64_t stream_id(cudaStream_t /*stream*/) override { return 0; }
  };
  struct no_drain_t : sim::device_t {
    void drain() override {}
  };
  BOOST_TEST(is_found<no_branches_t>("parallel branches of a graph share a block"));
  BOOST_TEST(is_found<no_stream_ids_t>("a block was handed out under unordered work"));
  BOOST_TEST(is_found<no_drain_t>("memory was given back under running work"));
  BOOST_TEST(is_found<no_device_wait_t>("a block was handed out under unordered work"));
  BOOST_TEST(is_found<no_host_wait_t>("memory was given back under running work"));
  BOOST_TEST(is_found<no_graph_wait_t>("memory was taken from a graph"));
}

BOOST_AUTO_TEST_CASE(the_warm_path_asks_only_about_captures) {
  rig_t rig;
  pool_t pool({}, rig.device);
  const stream_t stream(rig, pool);
  pool.free(pool.alloc(mib, memory_space_device, stream), memory_space_device, stream);
  const auto calls = calls_of(rig, [&] {
    for (std::size_t bytes = 1; bytes <= mib; bytes *= 2)
      stream.free(pool.alloc(bytes, memory_space_device, stream));
  });
  BOOST_TEST((calls == std::map<std::string, int>{{"is_capturing", 42}}));
}

// The owner of a stream begins, and perhaps ends, a capture between any two driver calls of another thread
// that is taking that stream's memory.
BOOST_AUTO_TEST_CASE(a_capture_may_begin_in_the_middle_of_a_raid) {
  for (int begin = 0; begin < 12; ++begin) {
    for (const int length : {1, 2, 3, 1000}) {
      rig_t rig;
      pool_t pool({.limit = 2 * mib}, rig.device);
      const stream_t owner(rig, pool);
      const stream_t raider(rig, pool);
      owner.free(owner.written(2 * mib, 1));

      with_capture_during(rig, owner, begin, length, [&] { raider.free(raider.alloc(2 * mib)); });
      raider.free(raider.alloc(2 * mib));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_graph_does_not_keep_what_was_raided_as_its_capture_began) {
  for (int begin = 0; begin < 12; ++begin) {
    rig_t rig;
    pool_t pool({.limit = 2 * mib}, rig.device);
    const stream_t owner(rig, pool);
    const stream_t raider(rig, pool);
    owner.free(owner.written(2 * mib, 1));

    int call = 0;
    rig.simulator->before_call = [&](std::string_view /*name*/) {
      if (call++ == begin) rig.simulator->begin_capture(owner);
    };
    pool.trim();
    rig.simulator->before_call = nullptr;
    if (call <= begin) continue;
    const auto graph = rig.simulator->end_capture(owner);
    BOOST_CHECK_NO_THROW(raider.free(raider.alloc(2 * mib)));
    rig.simulator->destroy_graph(graph);
  }
}

BOOST_AUTO_TEST_CASE(the_last_pages_are_used_when_another_library_fills_the_device) {
  rig_t rig;
  pool_t pool({}, rig.device);
  const stream_t stream(rig, pool);
  void* const large = stream.alloc(2048 * mib);
  void* const theirs = rig.device->alloc(rig.device->free_bytes() - 4 * mib, memory_space_device);
  BOOST_CHECK_NO_THROW(stream.free(stream.alloc(4 * mib)));
  rig.device->free(theirs, memory_space_device);
  stream.free(large);
}

BOOST_AUTO_TEST_CASE(a_card_may_give_more_than_it_reports_as_free) {
  struct modest_t : sim::device_t {
    using device_t::device_t;
    std::size_t free_bytes() override { return std::min(device_t::free_bytes(), 1024 * mib); }
  };
  rig_t rig;
  rig.device = rig.simulator = std::make_shared<modest_t>(sim::device_options_t{.total_bytes = 4096 * mib});
  pool_t pool({}, rig.device);
  const stream_t stream(rig, pool);
  void* const block = stream.written(2048 * mib, 1);
  void* const theirs = rig.device->alloc(mib, memory_space_device);
  auto calls = calls_of(rig, [&] { BOOST_CHECK_THROW(stream.alloc(2048 * mib), out_of_memory_t); });
  BOOST_TEST(calls["map"] < 30);  // It did not fill the device page by page to find out.
  rig.device->free(theirs, memory_space_device);
  stream.free(block);
}

BOOST_AUTO_TEST_CASE(every_allocator_of_a_device_can_be_trimmed_at_once) {
  rig_t rig;
  const auto below = pool_with({})(rig.device);
  const auto meddler = make_callback_allocator(
      {[&](std::size_t bytes, memory_space_t space) {
         detail::core_t::trim_all(0);  // From inside two allocators, it must not deadlock.
         return rig.device->alloc(bytes, space);
       },
       [&](void* block, std::size_t /*bytes*/, memory_space_t space) { rig.device->free(block, space); }},
      rig.device);
  pool_t above({.upstream = below}, rig.device);
  pool_t beside({.upstream = meddler}, rig.device);
  for (pool_t* const pool : {&above, &beside}) {
    const stream_t stream(rig, *pool);
    stream.free(stream.written(8 * mib, 1));
  }
  detail::core_t::trim_all(1);
  BOOST_TEST(rig.device->free_bytes() == rig.device->total_bytes() - 16 * mib);
  detail::core_t::trim_all(0);
  BOOST_TEST(rig.device->free_bytes() == rig.device->total_bytes());
}

BOOST_AUTO_TEST_CASE(a_finished_use_does_not_make_the_host_wait_for_a_block) {
  rig_t rig;
  pool_t pool({.limit = 2 * mib}, rig.device);
  const stream_t stream(rig, pool);
  void* block = nullptr;
  rig.capture(stream, [&] { block = stream.written(2 * mib, 1); });
  rig.stall(stream);
  rig.write(block, 2 * mib, 2, stream);
  stream.free(block);
  stream.free(stream.written(2 * mib, 3));
  BOOST_TEST(rig.is_stalled());
}

BOOST_AUTO_TEST_CASE(finished_uses_of_a_graphs_block_do_not_pile_up) {
  rig_t rig;
  pool_t pool({}, rig.device);
  const stream_t owner(rig, pool);
  const stream_t reader(rig, pool);
  void* block = nullptr;
  const auto graph = rig.capture(owner, [&] { block = owner.written(mib, 1); });
  const std::size_t before = rig.simulator->resources();
  for (int i = 0; i < 100; ++i) {
    rig.write(block, mib, 2, reader);
    BOOST_TEST(pool.record_use(block, memory_space_device, reader));
    rig.device->synchronize(reader);
  }
  BOOST_TEST(rig.simulator->resources() <= before + 4);
  owner.free(block);
  owner.free(owner.alloc(mib));  // The graph still holds the block.
}

BOOST_AUTO_TEST_CASE(a_shortage_waits_for_a_destroyed_graph_and_not_for_a_live_one) {
  // As in CUDA, word of a graph's end comes some time after its last launch is done.
  struct late_t : sim::device_t {
    using device_t::device_t;
    void on_graph_release(cudaStream_t stream, std::function<void()> released) override {
      device_t::on_graph_release(stream, [this, released] { due.push_back(released); });
    }
    void sleep(std::chrono::microseconds /*time*/) override {
      for (const auto& released : std::exchange(due, {})) released();
    }
    std::vector<std::function<void()>> due;
  };
  enum class holder_t { itself, upstream, dead };
  for (const subject_t& subject : subjects()) {
    if (subject.capacity == 0) continue;
    for (const holder_t holder : {holder_t::itself, holder_t::upstream, holder_t::dead}) {
      if (holder == holder_t::dead && subject.device.total_bytes != subject.capacity) continue;
      for (const bool attached : {true, false}) {
        BOOST_TEST_INFO_SCOPE(subject.name << ", holder " << int(holder) << ", attached " << attached);
        rig_t rig;
        rig.device = rig.simulator = std::make_shared<late_t>(subject.device);
        std::shared_ptr<allocator_t> allocator = subject.make(rig.device);
        rig_t::graph_t graph;
        {
          const stream_t captured(rig, *allocator, attached);
          graph = rig.capture(captured, [&] { captured.free(captured.written(subject.capacity, 1)); });
        }
        if (holder == holder_t::upstream) allocator = pool_with({.upstream = allocator})(rig.device);
        if (holder == holder_t::dead) allocator = subject.make(rig.device);
        const stream_t stream(rig, *allocator, attached);
        const stream_t launcher(rig, *allocator, false);

        graph(launcher);
        BOOST_CHECK_THROW(stream.alloc(mib), out_of_memory_t);
        graph(launcher);
        graph = nullptr;
        BOOST_CHECK_NO_THROW(stream.free(stream.written(subject.capacity, 2)));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_shortage_waits_for_the_device_only_for_a_graph) {
  rig_t rig;
  pool_t pool({.limit = 4 * mib}, rig.device);
  const stream_t stream(rig, pool);
  const auto waits = [&] {
    return calls_of(rig, [&] { BOOST_CHECK_THROW(stream.alloc(4 * mib), out_of_memory_t); })["drain"];
  };
  void* const block = stream.written(4 * mib, 1);
  BOOST_TEST(waits() == 0);
  const auto graph = rig.capture(stream, [&] { stream.free(block); });
  BOOST_TEST(waits() == 1);
}

BOOST_AUTO_TEST_CASE(a_thread_that_keeps_a_pool_busy_does_not_starve_another) {
  detail::owned_mutex_t mutex;
  int overtaken = 0;
  for (int round = 0; round < 10; ++round) {
    std::atomic<bool> asked = false;
    bool served = false;
    detail::lock_t lock(mutex);
    const std::jthread waiter([&] {
      const sched_param none{};
      pthread_setschedparam(pthread_self(), SCHED_BATCH,
                            &none);  // So that waking it does not stop this thread.
      asked = true;
      const std::scoped_lock held(mutex);
      served = true;
    });
    BOOST_TEST(eventually([&] { return asked.load(); }));
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    detail::unlocked(&lock, [] {});
    overtaken += served ? 0 : 1;
    lock.unlock();
  }
  BOOST_TEST(overtaken <= 2);  // A waiter may not have reached the lock in time.
}

// For ThreadSanitizer as much as for the checks here.
BOOST_AUTO_TEST_CASE(threads_raid_trim_and_free_for_each_other) {
  rig_t rig;
  pool_t pool({.limit = 64 * mib}, rig.device);
  const auto work = [&](unsigned seed) {
    std::mt19937 random(seed);
    for (int round = 0; round < 10; ++round) {
      const stream_t stream(rig, pool, random() % 4 != 0);
      for (int i = 0; i < 40; ++i) {
        void* const first = stream.written(1 + random() % (4 * mib), 1);
        void* const second = stream.written(1 + random() % 4096, 2);
        std::future<void> helper;
        if (i % 8 == 0) helper = std::async(std::launch::async, [&] { stream.free(first); });
        stream.free(second);
        if (i % 8 != 0) stream.free(first);
        rig.simulator->advance(stream, random() % 4);
      }
      if (pool.stats(memory_space_device).reserved > 16 * mib) pool.trim();
    }
  };
  in_threads(6, work);
  BOOST_TEST(pool.stats(memory_space_device).live == 0);
  BOOST_TEST(pool.stats(memory_space_device).allocations == 6 * 10 * 40 * 2);
}

BOOST_AUTO_TEST_SUITE_END()
