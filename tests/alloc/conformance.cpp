// What every allocator must do, on attached streams and on others.

#include <atomic>
#include <cstring>
#include <random>
#include <set>

#include "rig.hpp"

using namespace gantry;
using namespace gantry::test;

namespace {

constexpr std::array spaces{memory_space_device, memory_space_host, memory_space_managed};

using made_t = std::shared_ptr<allocator_t>;

made_t pool(const backend_ref_t& device, pool_options_t options = {}) {
  return std::make_shared<pool_t>(std::move(options), device);
}

made_t callbacks(const backend_ref_t& device) {
  return make_callback_allocator(
      {[=](std::size_t bytes, memory_space_t space) { return device->alloc(bytes, space); },
       [=](void* block, std::size_t /*bytes*/, memory_space_t space) { device->free(block, space); }},
      device);
}

made_t stream_callbacks(const backend_ref_t& device) {
  const made_t below = pool(device);
  return make_stream_callback_allocator({[=](std::size_t bytes, cudaStream_t stream) {
                                           return below->alloc(bytes, memory_space_device, stream);
                                         },
                                         [=](void* block, std::size_t /*bytes*/, cudaStream_t stream) {
                                           below->free(block, memory_space_device, stream);
                                         }},
                                        device);
}

/// `check(rig, allocator, attached)`. The allocator must end with nothing live, and report no misuse.
void for_each_allocator(const std::function<void(rig_t&, allocator_t&, bool)>& check) {
  using device_t = const backend_ref_t&;
  std::vector<std::pair<const char*, made_t (*)(device_t)>> kinds{
      {"pool", [](device_t d) { return pool(d); }},
      {"slab pool", [](device_t d) { return pool(d, {.virtual_memory = false}); }},
      {"stream callbacks", stream_callbacks},
      {"pool on callbacks", [](device_t d) { return pool(d, {.upstream = callbacks(d)}); }},
      {"runtime", [](device_t d) { return make_runtime_allocator(d); }},
      {"virtual memory", [](device_t d) { return make_virtual_memory_allocator(d); }},
      {"callbacks", callbacks},
      {"aligned", [](device_t d) { return with_alignment(pool(d), 512); }},
      {"limit", [](device_t d) { return with_limit(pool(d), 1024 * mib); }},
      {"stack of adaptors",
       [](device_t d) { return with_statistics(with_trace(with_debug(pool(d), d), "/dev/null")); }}};
  if (on_gpu()) {
    kinds.emplace_back("driver pool", [](device_t /*d*/) { return make_driver_pool_allocator(); });
    kinds.emplace_back("pool on the driver's",
                       [](device_t d) { return pool(d, {.upstream = make_driver_pool_allocator()}); });
  }
  for (const auto& [name, make] : kinds) {
    for (const bool attached : {true, false}) {
      BOOST_TEST_INFO_SCOPE(name << (attached ? ", attached" : ", not attached"));
      const misuse_log_t log;
      rig_t rig;
      const made_t allocator = make(rig.device);
      check(rig, *allocator, attached);
      for (const auto space : spaces) BOOST_TEST(allocator->stats(space).live == 0);
      for (const std::string& message : log.messages) BOOST_ERROR(message);
    }
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(conformance)

BOOST_AUTO_TEST_CASE(blocks_are_aligned_apart_and_counted) {
  for_each_allocator([](rig_t& rig, allocator_t& allocator, bool attached) {
    const stream_t stream(rig, allocator, attached);
    for (const auto space : spaces) {
      BOOST_TEST(stream.alloc(0, space) == nullptr);
      stream.free(nullptr, space);
      std::vector<std::pair<void*, std::size_t>> blocks;
      for (const std::size_t bytes : {1, 256, 257, 100'001, 3'000'001}) {
        rig.write(blocks.emplace_back(stream.alloc(bytes, space), bytes).first, bytes, bytes % 251, stream);
      }
      const allocator_stats_t stats = allocator.stats(space);
      BOOST_TEST(stats.allocations == 5);
      BOOST_TEST((stats.live >= 3'100'516 && stats.live < 3'110'000));
      BOOST_TEST((stats.peak_live == stats.live && stats.reserved >= stats.live));
      for (const auto& [block, bytes] : blocks) {
        BOOST_TEST(reinterpret_cast<std::uintptr_t>(block) % 256 == 0);
        BOOST_TEST(rig.holds(block, bytes, bytes % 251, stream));
        stream.free(block, space);
      }
    }
  });
}

BOOST_AUTO_TEST_CASE(impossible_requests_throw_and_change_nothing) {
  for_each_allocator([](rig_t& rig, allocator_t& allocator, bool attached) {
    const stream_t stream(rig, allocator, attached);
    for (const auto space : spaces) {
      stream.free(stream.alloc(1000, space), space);
      const allocator_stats_t before = allocator.stats(space);
      for (const std::size_t bytes : {SIZE_MAX, SIZE_MAX - 3, SIZE_MAX - 511, std::size_t{1} << 63}) {
        BOOST_CHECK_EXCEPTION(stream.alloc(bytes, space), out_of_memory_t,
                              [&](const out_of_memory_t& error) { return error.requested() == bytes; });
      }
      BOOST_TEST((allocator.stats(space) == before));
    }
    BOOST_CHECK_THROW(stream.alloc(rig.device->total_bytes() + 1), out_of_memory_t);
    // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange)
    BOOST_CHECK_EXCEPTION(stream.alloc(1, memory_space_t(3)), std::invalid_argument,
                          says("unknown memory space"));
  });
}

BOOST_AUTO_TEST_CASE(misuse_is_named_and_left_undone) {
  for_each_allocator([](rig_t& rig, allocator_t& allocator, bool attached) {
    const stream_t stream(rig, allocator, attached);
    const misuse_log_t log;
    char* const kept = static_cast<char*>(stream.written(4096, 1));
    void* const freed = stream.alloc(4096);
    stream.free(freed);
    int foreign = 0;
    for (void* const bad : {freed, static_cast<void*>(&foreign), static_cast<void*>(kept + 256)}) {
      stream.free(bad);
      BOOST_CHECK_EXCEPTION(std::ignore = allocator.record_use(bad, memory_space_device, stream),
                            std::invalid_argument, says("live block"));
    }
    stream.free(kept, memory_space_host);
    BOOST_TEST_REQUIRE(log.messages.size() == 4);
    for (int i = 0; i < 3; ++i) BOOST_TEST(log.messages[i].starts_with("double free or foreign pointer"));
    BOOST_TEST(log.messages[3].starts_with("wrong memory space"));

    const std::array<void*, 3> blocks{kept, stream.written(4096, 2), stream.written(4096, 3)};
    BOOST_TEST(std::set(blocks.begin(), blocks.end()).size() == 3);
    for (int i = 0; i < 3; ++i) BOOST_TEST(rig.holds(blocks[i], 4096, i + 1, stream));
    for (void* const block : blocks) stream.free(block);
    BOOST_TEST(log.messages.size() == 4);
  });
}

BOOST_AUTO_TEST_CASE(threads_see_only_their_own_pattern) {
  for_each_allocator([](rig_t& rig, allocator_t& allocator, bool attached) {
    std::atomic<int> foreign = 0;
    in_threads(8, [&](unsigned thread) {
      const stream_t stream(rig, allocator, attached);
      std::mt19937 random(thread);
      for (int i = 0; i < 12; ++i) {
        const std::size_t bytes = 1 + random() % 200'000;
        stream.free(stream.written(bytes * 8, thread));  // Still being written when it is freed.
        void* const block = stream.written(bytes, thread);
        foreign += rig.holds(block, bytes, thread, stream) ? 0 : 1;
        stream.free(block);
      }
    });
    BOOST_TEST(foreign == 0);
  });
}

BOOST_AUTO_TEST_CASE(a_dead_streams_block_is_not_reused_early) {
  for_each_allocator([](rig_t& rig, allocator_t& allocator, bool attached) {
    {
      const stream_t dying(rig, allocator, attached);
      void* const block = dying.alloc(mib);
      rig.stall(dying);
      rig.write(block, mib, 1, dying);
      dying.free(block);
    }
    const stream_t heir(rig, allocator, attached);
    void* const block = heir.written(mib, 2);
    rig.finish();
    BOOST_TEST(rig.holds(block, mib, 2, heir));
    heir.free(block);
  });
}

BOOST_AUTO_TEST_CASE(the_cpu_never_gets_a_block_that_is_still_read) {
  for_each_allocator([](rig_t& rig, allocator_t& allocator, bool attached) {
    const stream_t stream(rig, allocator, attached);
    for (const auto space : {memory_space_host, memory_space_managed}) {
      const auto filled = [&](int value) {
        void* const block = stream.alloc(4096, space);
        return on_gpu() ? std::memset(block, value, 4096) : block;
      };
      void* const target = stream.alloc(4096);
      void* const first = filled(1);
      rig.stall(stream);
      rig.copy(target, first, 4096, stream);
      stream.free(first, space);
      void* const second = filled(2);
      rig.finish();
      BOOST_TEST(rig.holds(target, 4096, 1, stream));
      stream.free(second, space);
      stream.free(target);
    }
  });
}

BOOST_AUTO_TEST_CASE(a_declared_use_delays_reuse) {
  for_each_allocator([](rig_t& rig, allocator_t& allocator, bool attached) {
    const stream_t owner(rig, allocator, attached);
    const stream_t reader(rig, allocator, attached);
    void* const block = owner.written(mib, 1);
    void* const seen = reader.alloc(mib);
    rig.finish();
    rig.stall(reader);
    rig.copy(seen, block, mib, reader);
    BOOST_TEST(allocator.record_use(block, memory_space_device, reader));
    owner.free(block);
    owner.free(owner.written(mib, 2));
    rig.finish();
    BOOST_TEST(rig.holds(seen, mib, 1, reader));
    reader.free(seen);
  });
}

BOOST_AUTO_TEST_CASE(trim_gives_all_back_but_not_under_running_work) {
  for_each_allocator([](rig_t& rig, allocator_t& allocator, bool attached) {
    const stream_t stream(rig, allocator, attached);
    void* const block = stream.alloc(64 * mib);
    stream.free(stream.alloc(mib, memory_space_host), memory_space_host);
    rig.stall(stream);
    rig.write(block, 64 * mib, 1, stream);
    stream.free(block);
    allocator.trim();
    for (const auto space : spaces) BOOST_TEST(allocator.stats(space).reserved == 0);
  });
}

BOOST_AUTO_TEST_CASE(a_graph_keeps_what_was_freed_in_its_capture) {
  for_each_allocator([](rig_t& rig, allocator_t& allocator, bool attached) {
    const stream_t stream(rig, allocator, attached);
    void* const input = stream.written(mib, 1);
    void* const output = stream.alloc(mib);
    rig_t::graph_t launch = rig.capture(stream, [&] {
      void* const scratch = stream.alloc(mib);
      rig.copy(scratch, input, mib, stream);
      stream.free(input);
      rig.copy(output, scratch, mib, stream);
      stream.free(scratch);
    });
    allocator.trim();
    const std::array canaries{stream.written(mib, 7), stream.written(mib, 7)};
    launch(stream);
    BOOST_TEST(rig.holds(output, mib, 1, stream));
    for (void* const canary : canaries) {
      BOOST_TEST(rig.holds(canary, mib, 7, stream));
      stream.free(canary);
    }
    launch = nullptr;
    stream.free(output);
    BOOST_TEST(eventually([&] {
      allocator.trim();
      return allocator.stats(memory_space_device).reserved == 0;
    }));
  });
}

BOOST_AUTO_TEST_SUITE_END()
