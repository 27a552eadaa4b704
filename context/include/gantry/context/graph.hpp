#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <memory>

#include <gantry/context/abstract_context.hpp>
#include <gantry/context/detail/handles.hpp>

namespace gantry {

/// Recorded work. It holds the memory that was freed during its capture, scratch included, until it is gone
/// and idle. The buffers that it reads and writes are the caller's to keep.
class graph_t {
 public:
  graph_t() = default;

  /// Queues the work on the context that captured it.
  void replay() const;
  /// Queues it on another context of that device. Replays of one graph never overlap.
  void replay(context_t& context) const;

  /// For CUDA's own graph calls. Null for an empty `graph_t`.
  cudaGraph_t graph() const noexcept { return graph_.get(); }
  cudaGraphExec_t executable() const noexcept { return executable_.get(); }

 private:
  friend graph_t capture(context_t& context, const std::function<void()>& work);

  context_t* context_ = nullptr;
  std::weak_ptr<const void> lifetime_;
  int device_ = 0;
  std::unique_ptr<CUgraph_st, detail::destroy_with_t<cudaGraphDestroy>> graph_;
  std::unique_ptr<CUgraphExec_st, detail::destroy_with_t<cudaGraphExecDestroy>> executable_;
};

/// Records, without running it, what `work` queues on the context and on its forks. Arguments and addresses
/// are frozen. If `work` throws, as a call that waits does, the capture is dropped and the context works on.
graph_t capture(context_t& context, const std::function<void()>& work);

}  // namespace gantry
