#pragma once

#include <cuda_runtime_api.h>

#include <vector>

#include <gantry/context/plan.hpp>

namespace gantry::test {

/// A plan for each node of a graph: the launch's for a kernel, and an empty one for any other node.
std::vector<launch_plan_t> launches_of(cudaGraph_t graph);

/// The edges along which a kernel may start before the one before it has ended.
int programmatic_edges(cudaGraph_t graph);

}  // namespace gantry::test
