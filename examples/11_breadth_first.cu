// A breadth-first search, as a compact, a scan and a load-balanced transform for each level: see
// sparse/search.cuh.

#include <gantry/alloc.hpp>

#include "example.hpp"
#include "sparse/search.cuh"

namespace {

bool example() {
  const sparse_t graph = power_law(100'000);
  const auto context = gantry::make_context();
  const std::vector<int> levels = gantry::from_mem(breadth_first({graph, *context}, *context));
  std::cout << "reached " << graph.rows() - std::ranges::count(levels, unreached) << " of " << graph.rows()
            << " vertices in " << std::ranges::max(levels) << " steps on " << context->props().name << '\n';

  std::vector<int> expected(graph.rows(), unreached);
  expected[0] = 0;
  std::vector<int> queue{0};
  for (std::size_t next = 0; next < queue.size(); ++next) {
    const int vertex = queue[next];
    for (int edge = graph.offsets[vertex]; edge < graph.offsets[vertex + 1]; ++edge) {
      const int target = graph.columns[edge];
      if (expected[target] != unreached) continue;
      expected[target] = expected[vertex] + 1;
      queue.push_back(target);
    }
  }
  return levels == expected;
}

}  // namespace

int main() { return run(example); }
