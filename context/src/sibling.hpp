#pragma once

#include <atomic>
#include <list>
#include <memory>

#include <gantry/context/abstract_context.hpp>
#include <gantry/context/detail/stream_kind.hpp>

#include "borrower.hpp"

namespace gantry::detail {

/// The part of a sibling that is dear to make, and so outlasts it.
struct branch_t {
  stream_kind_t kind;
  unique_stream_t stream;
  std::unique_ptr<context_t> context;
};

/// What a context keeps for its forks.
struct branches_t {
  loans_t loans;
  std::list<branch_t>
      idle;  // Not a vector: assigning over a branch would destroy its stream before its context.
};

class sibling_t final : public context_t {
 public:
  /// `kind` is that of the parent's stream.
  sibling_t(context_t& parent, const stream_kind_t& kind, std::shared_ptr<branches_t> branches);

  /// Orders the parent after the branch, and from then on forwards everything to the parent.
  void join();
  /// Gives a joined sibling's branch to the parent's next fork.
  void shelve();

  const cudaDeviceProp& props() const override { return parent_.props(); }
  int ptx_version() const override { return parent_.ptx_version(); }
  cudaStream_t stream() override { return queue().stream(); }
  void* alloc(std::size_t bytes, memory_space_t space) override { return queue().alloc(bytes, space); }
  void free(void* block, memory_space_t space) override { queue().free(block, space); }
  void synchronize() override { queue().synchronize(); }
  cudaEvent_t event() override { return queue().event(); }
  void timer_begin() override { queue().timer_begin(); }
  double timer_end() override { return queue().timer_end(); }

  int device() const override { return device_; }
  bool is_host() const override { return parent_.is_host(); }
  limits_t limits() const override { return parent_.limits(); }
  workspace_t* workspace() override { return queue().workspace(); }
  void on_begin(const call_t& call) override { queue().on_begin(call); }
  void on_end(const call_t& call) noexcept override { queue().on_end(call); }
  /// The parent's, or else one that borrows from the parent. So the forks of a sibling do not go through it.
  std::unique_ptr<context_t> make_sibling(cudaStream_t stream) override;

 private:
  context_t& queue() { return joined_ ? parent_ : *branch_.context; }

  context_t& parent_;
  int device_;
  std::shared_ptr<branches_t> branches_;
  branch_t branch_;
  std::atomic<bool> joined_ = false;
};

}  // namespace gantry::detail
