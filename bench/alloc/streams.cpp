// The pool off its warm path: other kinds of stream, many streams, and graphs.

#include <fmt/format.h>

#include <atomic>

#include "targets.hpp"

namespace gantry::bench {
namespace {

constexpr std::size_t small = 4096;

const peer_t& malloc_async() { return allocator_peers().front(); }

/// A churn on a stream that the pool cannot attach, or of pinned memory.
void unattached(case_t& c, cudaStream_t stream, memory_space_t space) {
  constexpr int live = 100;
  ours_t ours{std::make_unique<caching_context_t>(context_options_t{.stream = stream}, pool_options_t{}),
              space};
  c.ours("gantry", time_churn(ours, live));
  const auto allocator = malloc_async().make();
  theirs_t theirs{allocator.get(), stream};
  c.peer(malloc_async().name, time_churn(theirs, live));
}

void in_turn(case_t& c, int streams, std::size_t bytes) {
  compare(c, streams, [&](auto& /*allocator*/, auto& targets) {
    const auto round = [&] {
      for (auto& target : targets) target.free(target.alloc(bytes), bytes);
    };
    for (int i = 0; i < 3; ++i) round();
    return host_time(round, {.calls = 8}) / streams;
  });
}

void temporaries(context_t& context, auto& target, int count, std::size_t bytes) {
  for (int i = 0; i < count; ++i) {
    void* const block = target.alloc(bytes);
    set_bytes(block, i, small, context);
    target.free(block, bytes);
  }
}

/// The time is that of a capture and its first replay.
void graph_of_temporaries(case_t& c) {
  constexpr std::size_t bytes = 256 << 20;
  const auto time = [](context_t& context, auto& target) {
    return wall_seconds([&] {
      capture(context, [&] { temporaries(context, target, 32, bytes); }).replay();
      context.synchronize();
    });
  };
  constexpr effort_t few{.samples = 3};
  double reserved = 0;
  const auto measure = [&](pool_t& pool, auto& targets) {
    const double seconds = time(*targets[0].context, targets[0]);
    reserved = pool.stats(memory_space_device).peak_reserved;
    return seconds;
  };
  c.ours("gantry", sampled([&] { return on_ours({}, 1, measure); }, few));
  c.our_figure("reserved/live", "gantry", reserved / bytes);

  const auto measure_theirs = [&] {
    standard_context_t context;
    const auto allocator = malloc_async().make();
    theirs_t theirs{allocator.get(), context.stream()};
    const double seconds = time(context, theirs);
    std::uint64_t high = 0;
    check(cudaDeviceGetGraphMemAttribute(context.device(), cudaGraphMemAttrReservedMemHigh, &high),
          "cudaDeviceGetGraphMemAttribute");
    check(cudaDeviceGraphMemTrim(context.device()), "cudaDeviceGraphMemTrim");
    reserved = high;
    return seconds;
  };
  c.peer(malloc_async().name, sampled(measure_theirs, few));
  c.peer_figure("reserved/live", malloc_async().name, reserved / bytes);
}

/// One stream allocates and another frees. The peer has no graphs beside it.
void free_elsewhere(case_t& c, int graph_count) {
  const auto time = [](auto& /*allocator*/, auto& targets) {
    return host_time([&] { targets[1].free(targets[0].alloc(1 << 20), 1 << 20); }, effort);
  };
  c.ours("gantry", on_ours({}, 2, [&](pool_t& pool, auto& targets) {
           context_t& context = *targets[0].context;
           std::vector<graph_t> graphs(graph_count);
           for (graph_t& graph : graphs)
             graph = capture(context, [&] { temporaries(context, targets[0], 16, small); });
           return time(pool, targets);
         }));
  c.peer(malloc_async().name, on_theirs(malloc_async(), 2, time));
}

/// Thousands of frees behind unfinished work, and then as many allocations.
void busy_stream(case_t& c) {
  const auto stream = detail::make_stream(cudaStreamNonBlocking);
  const auto time = [&](auto target) {
    std::vector<void*> blocks(4000);
    const auto round = [&] {
      for (void*& block : blocks) block = target.alloc(small);
      for (void* const block : blocks) target.free(block, small);
    };
    round();
    std::atomic<bool> held = true;
    const auto hold = [](void* flag) { static_cast<std::atomic<bool>*>(flag)->wait(true); };
    check(cudaLaunchHostFunc(stream.get(), hold, &held), "cudaLaunchHostFunc");
    const double seconds = sampled([&] { return wall_seconds(round); }, effort);
    held = false;
    held.notify_one();
    synchronize(stream.get());
    return seconds / blocks.size();
  };
  c.ours("gantry", time(ours_t{std::make_unique<caching_context_t>(context_options_t{.stream = stream.get()},
                                                                   pool_options_t{})}));
  const auto allocator = malloc_async().make();
  c.peer(malloc_async().name, time(theirs_t{allocator.get(), stream.get()}));
}

const registrar_t cases([] {
  for (const auto& [name, space] :
       {std::pair("borrowed", memory_space_device), {"pinned", memory_space_host}}) {
    add_case(fmt::format("alloc/unattached/{}", name), [kind = space](case_t& c) {
      unattached(c, detail::make_stream(cudaStreamNonBlocking).get(), kind);
    });
  }
  add_case("alloc/unattached/per_thread",
           [](case_t& c) { unattached(c, cudaStreamPerThread, memory_space_device); });
  add_case("alloc/unattached/busy", busy_stream);
  for (const int streams : {128, 256, 1024}) {
    add_case(fmt::format("alloc/streams/{}", streams), [=](case_t& c) { in_turn(c, streams, small); });
  }
  add_case("alloc/streams/1024_of_1MiB", [](case_t& c) { in_turn(c, 1024, 1 << 20); });
  add_case("alloc/graph/temporaries", graph_of_temporaries);
  for (const int graphs : {0, 100, 1000}) {
    add_case(fmt::format("alloc/free_elsewhere/{}_graphs", graphs),
             [=](case_t& c) { free_elsewhere(c, graphs); });
  }
});

}  // namespace
}  // namespace gantry::bench
