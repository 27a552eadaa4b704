#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include <gantry/alloc/backend.hpp>

#include "order/vector_clock.hpp"

namespace gantry::detail {

/// Tells which nodes of one captured graph run before which. It covers the graph with chains as it grows, and
/// gives each node a vector clock over them, so it visits each node once.
class graph_order_t {
 public:
  explicit graph_order_t(backend_t& backend) : backend_(backend) {}

  /// What the next node captured on `stream` will follow. Nothing if the driver cannot say.
  std::optional<vector_clock_t> position(cudaStream_t stream);

 private:
  void visit(std::vector<cudaGraphNode_t> nodes);
  vector_clock_t after(const std::vector<cudaGraphNode_t>& nodes) const;

  backend_t& backend_;
  std::unordered_map<cudaGraphNode_t, vector_clock_t> clocks_;
  std::vector<std::uint32_t> chain_lengths_;
};

}  // namespace gantry::detail
