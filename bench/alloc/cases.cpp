#include <fmt/format.h>

#include <barrier>
#include <cstdlib>
#include <deque>
#include <future>

#include "targets.hpp"
#include "traces/trace.hpp"

namespace gantry::bench {
namespace {

using traces::step_t;
using traces::trace_t;

/// The same, as each of several threads sees it while all run at once.
template <class Target>
double time_churn_in_threads(std::vector<Target>& targets, int live) {
  constexpr int pairs = 1 << 11;  // The peers take tens of microseconds over each.
  std::deque<churn_t<Target>> churns;
  for (Target& target : targets) churns.emplace_back(target, live, pairs, churns.size());
  const int device = resolve_device(current_device);
  const auto sample = [&] {
    std::barrier start(std::ssize(churns));
    std::deque<std::future<double>> threads;
    for (auto& churn : churns) {
      threads.push_back(std::async(std::launch::async, [&] {
        cudaSetDevice(device);
        start.arrive_and_wait();
        return wall_seconds([&] { churn.run(); });
      }));
    }
    double slowest = 0;
    for (auto& thread : threads) slowest = std::max(slowest, thread.get());
    return slowest;
  };
  const double seconds = sampled(sample, effort);
  for (const auto& churn : churns) churn.check();
  return seconds / pairs;
}

double time_pass(const trace_t& trace, auto& target) {
  struct steps_t {
    void* alloc(const step_t& step) const { return inner.alloc(step.bytes); }
    void free(void* block, const step_t& step) const { inner.free(block, step.bytes); }
    decltype(target) inner;
  };
  std::vector<void*> slots(trace.slots);
  const double seconds = wall_seconds([&] { traces::play(trace.steps, slots, steps_t{target}); });
  require(std::ranges::count(slots, nullptr) == 0, "the blocks of the trace");
  traces::play(trace.leftovers, slots, steps_t{target});
  return seconds;
}

trace_t load(const std::string& name) {
  const char* const folder = std::getenv("GANTRY_TRACES");  // NOLINT(concurrency-mt-unsafe)
  return traces::read_trace(fmt::format("{}/{}.csv", folder != nullptr ? folder : GANTRY_TRACES, name));
}

std::size_t peak_reserved(allocator_t& ours) { return ours.stats(memory_space_device).peak_reserved; }
std::size_t peak_reserved(peer_allocator_t& theirs) { return theirs.peak_reserved(); }

double footprint(auto& allocator, const trace_t& trace) {
  return 1.0 * peak_reserved(allocator) / trace.peak_live[memory_space_device];
}

void warm_trace(case_t& c, const trace_t& trace) {
  compare(c, 1, [&](auto& /*allocator*/, auto& targets) {
    return sampled([&] { return time_pass(trace, targets[0]); }, effort) / trace.allocations();
  });
}

void cold_trace(case_t& c, const trace_t& trace) {
  double ratio = 0;
  const auto measure = [&](auto& allocator, auto& targets) {
    const double seconds = time_pass(trace, targets[0]);
    ratio = footprint(allocator, trace);
    return seconds;
  };
  constexpr effort_t few{.samples = 3};
  c.ours("gantry", sampled([&] { return on_ours({}, 1, measure); }, few));
  c.our_figure("reserved/live", "gantry", ratio);
  for (const peer_t& peer : allocator_peers()) {
    if (peer.preallocates) continue;
    c.peer(peer.name, sampled([&] { return on_theirs(peer, 1, measure); }, few));
    c.peer_figure("reserved/live", peer.name, ratio);
  }
}

void capped_trace(case_t& c, const trace_t& trace) {
  const auto limit = static_cast<std::size_t>(1.03 * trace.peak_live[memory_space_device]) + (64 << 20);
  c.ours("gantry", on_ours({.limit = limit}, 1, [&](allocator_t& pool, auto& targets) {
           const double seconds = time_pass(trace, targets[0]);
           require(peak_reserved(pool) <= limit, "the limit");
           c.our_figure("reserved/live", "gantry", footprint(pool, trace));
           return seconds;
         }));
}

const registrar_t cases([] {
  for (const int live : {1, 1'000, 20'000}) {
    add_case(fmt::format("alloc/pair/{}_live", live), [=](case_t& c) {
      compare(c, 1, [&](auto& /*allocator*/, auto& targets) { return time_churn(targets[0], live); });
    });
  }
  add_case("alloc/pair/8_threads", [](case_t& c) {
    compare(c, 8, [](auto& /*allocator*/, auto& targets) { return time_churn_in_threads(targets, 100); });
  });
  for (const std::string name : {"gpt2_train", "llama_generate", "dataframe_ops"}) {
    add_case("alloc/pair/" + name, [=](case_t& c) { warm_trace(c, load(name)); });
    add_case("alloc/cold/" + name, [=](case_t& c) { cold_trace(c, load(name)); });
    add_case("alloc/capped/" + name, [=](case_t& c) { capped_trace(c, load(name)); });
  }
});

}  // namespace
}  // namespace gantry::bench
