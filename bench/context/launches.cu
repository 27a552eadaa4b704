#include <vector>

#include <gantry/alloc.hpp>
#include <gantry/kernels.cuh>

#include "support/bench.hpp"

namespace gantry::bench {
namespace {

__global__ void store(int* out, int value) { *out = value; }

/// The two take turns, because the difference sought is smaller than the drift within a run.
void launch_a_kernel(case_t& c, std::size_t shared_bytes) {
  standard_context_t context;
  cudaStream_t const stream = context.stream();
  const mem_t<int> out(1, context);
  const launch_plan_t plan{.grid = 1, .block = 1, .shared_bytes = shared_bytes};
  const auto checked = [&] { launch(store, plan, context, out.data(), 1); };
  const auto raw = [&] { store<<<1, 1, shared_bytes, stream>>>(out.data(), 2); };
  std::vector<double> ours;
  std::vector<double> theirs;
  for (int round = 0; round < 7; ++round) {
    ours.push_back(queued(stream, checked, {.samples = 5}));
    require(from_mem(out)[0] == 1, "launch");
    theirs.push_back(queued(stream, raw, {.samples = 5}));
    require(from_mem(out)[0] == 2, "the raw launch");
  }
  c.ours("launch", summarize(ours).median);
  c.peer("<<<>>>", summarize(theirs).median);
}

void replay_ten_primitives(case_t& c) {
  constexpr int count = 4096;
  caching_context_t context;
  const auto ones = fill(1, count, context);
  const mem_t<int> sums(count, context);
  const mem_t<int> totals(5, context);
  const auto ten_primitives = [&] {
    for (int i = 0; i < 5; ++i) {
      gantry::inclusive_scan(ones.data(), count, sums.data(), cuda::std::plus<>{}, context);
      gantry::reduce(sums.data(), count, totals.data() + i, 0, cuda::std::plus<>{}, context);
    }
  };
  const auto time = [&](const char* name, const auto& call) {
    set_bytes(totals.data(), 0, totals.size() * sizeof(int), context);
    const double seconds = queued(context.stream(), call);
    require(from_mem(totals) == std::vector(5, count * (count + 1) / 2), name);
    return seconds;
  };
  const graph_t graph = capture(context, ten_primitives);
  c.ours("replay", time("replay", [&] { graph.replay(); }));
  c.peer("eager calls", time("eager calls", ten_primitives));
}

const registrar_t cases([] {
  add_case("context/launch/queued", [](case_t& c) { launch_a_kernel(c, 0); });
  add_case("context/launch/shared/queued", [](case_t& c) { launch_a_kernel(c, 1024); });
  add_case("context/graph/10x2^12/queued", replay_ten_primitives);
});

}  // namespace
}  // namespace gantry::bench
