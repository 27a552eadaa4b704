#include "support/graphs.hpp"

#include <algorithm>

#include <gantry/context/error.hpp>

namespace gantry::test {

std::vector<launch_plan_t> launches_of(cudaGraph_t graph) {
  std::size_t count = 0;
  check(cudaGraphGetNodes(graph, nullptr, &count), "cudaGraphGetNodes");
  std::vector<cudaGraphNode_t> nodes(count);
  check(cudaGraphGetNodes(graph, nodes.data(), &count), "cudaGraphGetNodes");
  std::vector<launch_plan_t> launches(count);
  for (std::size_t i = 0; i < count; ++i) {
    cudaGraphNodeType type{};
    check(cudaGraphNodeGetType(nodes[i], &type), "cudaGraphNodeGetType");
    if (type != cudaGraphNodeTypeKernel) continue;
    cudaKernelNodeParams node{};
    check(cudaGraphKernelNodeGetParams(nodes[i], &node), "cudaGraphKernelNodeGetParams");
    launches[i] = {.grid = node.gridDim, .block = node.blockDim, .shared_bytes = node.sharedMemBytes};
  }
  return launches;
}

int programmatic_edges(cudaGraph_t graph) {
#if CUDART_VERSION >= 13000
  const auto get_edges = cudaGraphGetEdges;
#else
  const auto get_edges = cudaGraphGetEdges_v2;
#endif
  std::size_t count = 0;
  check(get_edges(graph, nullptr, nullptr, nullptr, &count), "cudaGraphGetEdges");
  std::vector<cudaGraphNode_t> from(count);
  std::vector<cudaGraphNode_t> to(count);
  std::vector<cudaGraphEdgeData> edges(count);
  check(get_edges(graph, from.data(), to.data(), edges.data(), &count), "cudaGraphGetEdges");
  return static_cast<int>(
      std::ranges::count(edges, cudaGraphDependencyTypeProgrammatic, &cudaGraphEdgeData::type));
}

}  // namespace gantry::test
