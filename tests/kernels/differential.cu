// Seeded chains of random primitives beside serial loops: eagerly, in graphs and on forks, on several kinds
// of context and threads at once, and beside traffic to the host.

#include <future>
#include <memory>
#include <optional>
#include <string>

#include <gantry/alloc.hpp>

#include "kernels/chain.cuh"
#include "kernels/traffic.cuh"

using namespace gantry;
using namespace gantry::test;

namespace {

std::unique_ptr<context_t> context_for(unsigned seed) {
  if (!on_gpu()) return std::make_unique<host_context_t>();
  switch (seed % 5) {
    case 0:
      return std::make_unique<bare_context_t>();
    case 1:
      return std::make_unique<caching_context_t>(context_options_t{.stream = cudaStreamPerThread});
    case 2:
      return std::make_unique<caching_context_t>(
          context_options_t{.max_threads_per_block = 96, .max_blocks = 37});
    case 3:
      return std::make_unique<small_context_t>();
    default:
      return make_context();
  }
}

std::string describe(unsigned seed, int round, const std::vector<step_t>& steps) {
  std::string text = "seed " + std::to_string(seed) + ", round " + std::to_string(round) + ":";
  for (const step_t& step : steps) text += std::string(" ") + step.name;
  return text;
}

/// What went wrong, or nothing.
template <class T, class Op>
std::string run_chains(unsigned seed) {
  const auto owner = context_for(seed);
  context_t& context = *owner;
  const int most = (on_gpu() ? 1'200'000 : 150'000) / sizeof(T);
  std::array chains{chain_t<T, Op>(most, seed, context), chain_t<T, Op>(most / 9, ~seed, context)};
  for (int round = 0; round < 12; ++round) {
    const bool forks = round % 2 == 1;
    const bool in_graph = on_gpu() && round % 4 >= 2;
    std::array<std::vector<step_t>, 2> steps;
    for (int i = 0; i < 16; ++i) steps[i % 2].push_back(chains[i % 2].next_step());
    const auto work = [&] {
      std::optional<fork_t> siblings;
      if (forks) siblings.emplace(context, 2);
      for (int i = 0; i < 16; ++i) steps[i % 2][i / 2].call(forks ? (*siblings)[i % 2] : context);
    };

    const graph_t graph = in_graph ? capture(context, work) : graph_t();
    for (int run = 0; run <= static_cast<int>(in_graph); ++run) {
      in_graph ? graph.replay() : work();
      for (int i = 0; i < 16; ++i) steps[i % 2][i / 2].model();
    }
    for (int c = 0; c < 2; ++c) {
      if (!chains[c].agrees()) return describe(seed, round, steps[c]);
    }
  }
  return {};
}

}  // namespace

BOOST_AUTO_TEST_CASE(random_chains_agree_with_serial_loops) {
  constexpr std::array kinds{run_chains<std::uint8_t, cuda::std::plus<>>,
                             run_chains<std::uint32_t, cuda::std::plus<>>,
                             run_chains<triangle_t<std::uint32_t>, times_t>};
  const traffic_t traffic;
  for (unsigned first = 0; first < 15; first += 5) {
    std::vector<std::future<std::string>> threads;
    for (unsigned seed = first; seed < first + 5; ++seed)
      threads.push_back(std::async(std::launch::async, kinds[seed % kinds.size()], seed));
    for (auto& thread : threads) BOOST_TEST(thread.get() == "");
  }
}
