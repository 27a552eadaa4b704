#include "order/graph_order.hpp"

#include <utility>

#include <gantry/context/error.hpp>

namespace gantry::detail {

std::optional<vector_clock_t> graph_order_t::position(cudaStream_t stream) try {
  const std::vector<cudaGraphNode_t> frontier = backend_.capture_frontier(stream);
  visit(frontier);
  return after(frontier);
} catch (const cuda_error_t&) {
  return std::nullopt;
}

/// Gives clocks to `nodes` and their ancestors, depth first.
void graph_order_t::visit(std::vector<cudaGraphNode_t> nodes) {
  const auto is_known = [&](cudaGraphNode_t node) { return clocks_.contains(node); };
  for (; !nodes.empty(); nodes.pop_back()) {
    while (!is_known(nodes.back())) {
      const std::vector<cudaGraphNode_t> parents = backend_.dependencies(nodes.back());
      const std::size_t waiting = nodes.size();
      std::ranges::remove_copy_if(parents, std::back_inserter(nodes), is_known);
      if (nodes.size() > waiting) continue;

      // A node may extend any chain whose last node it follows.
      vector_clock_t clock = after(parents);
      std::size_t chain = 0;
      while (chain < chain_lengths_.size() && clock.of(chain) != chain_lengths_[chain]) ++chain;
      if (chain == chain_lengths_.size()) chain_lengths_.push_back(0);
      clock.raise(chain, ++chain_lengths_[chain]);
      clocks_.emplace(nodes.back(), std::move(clock));
    }
  }
}

vector_clock_t graph_order_t::after(const std::vector<cudaGraphNode_t>& nodes) const {
  vector_clock_t clock;
  for (cudaGraphNode_t const node : nodes) clock.join(clocks_.at(node));
  return clock;
}

}  // namespace gantry::detail
