#pragma once

// What is known of the graph captures that are under way.

#include <cuda_runtime_api.h>

#include <memory>

namespace gantry::detail {

/// For a scope, says that a graph is being captured only to be copied into `root`.
class graph_piece_t {
 public:
  graph_piece_t(cudaGraph_t piece, cudaGraph_t root);
  graph_piece_t(const graph_piece_t&) = delete;
  graph_piece_t& operator=(const graph_piece_t&) = delete;
  ~graph_piece_t();

 private:
  cudaGraph_t piece_;
};

/// The graph that will hold what is captured into this one.
cudaGraph_t root_of(cudaGraph_t graph);

/// Counts a fork as open in the stream's capture, if it is in one, until the result goes.
std::shared_ptr<void> open_fork(cudaStream_t stream);
bool has_open_fork(cudaStream_t stream);

}  // namespace gantry::detail
