#include "kernels/contest.hpp"

#include <memory>

#include <gantry/alloc.hpp>

namespace gantry::bench {

context_t& shared_context() {
  static caching_context_t context;
  return context;
}

std::function<void()> with_scratch(const std::function<cudaError_t(void*, std::size_t&)>& call) {
  std::size_t bytes = 0;
  gantry::check(call(nullptr, bytes), "CUB");
  auto scratch = std::make_shared<mem_t<char>>(bytes + 1, shared_context());
  return [=]() mutable { gantry::check(call(scratch->data(), bytes), "CUB"); };
}

void contest_t::run(case_t& c, const setting_t& setting, const std::function<void(context_t&)>& ours,
                    const std::function<void()>& theirs) const {
  context_t& context = shared_context();
  const auto seconds = [&](const std::function<void()>& call) {
    constexpr effort_t effort{.samples = 9, .seconds = 0.015};
    if (setting.in_graph) {
      constexpr int calls = 16;
      const graph_t graph = capture(context, [&] {
        for (int i = 0; i < calls; ++i) call();
      });
      return queued(context.stream(), [&] { graph.replay(); }, effort) / calls;
    }
    return floor_bytes < (std::size_t{256} << 20) ? queued(context.stream(), call, effort)
                                                  : device_time(context.stream(), call, effort);
  };
  const auto enter = [&](const char* name, context_t& on) {
    gantry::check(cudaMemsetAsync(result, 0xa5, result_bytes, context.stream()), "cudaMemsetAsync");
    c.ours(name, seconds([&] { ours(on); }));
    require(check(), "the result agrees with the peer's");
  };

  c.floor_bytes(floor_bytes);
  c.peer(peer, seconds(theirs));
  for (const auto& [name, call] : others) c.peer(name, seconds(call));
  enter("caching", context);
  if (!setting.every_context) return;
  standard_context_t standard({.stream = context.stream()});
  enter("standard", standard);
  bare_context_t bare;
  enter("bare", bare);
}

}  // namespace gantry::bench
