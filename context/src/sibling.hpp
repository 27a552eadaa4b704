#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>

#include <gantry/context/abstract_context.hpp>
#include <gantry/context/detail/handles.hpp>

namespace gantry::detail {

/// The part of a sibling that is dear to make, and so outlasts it.
struct lane_t {
  unique_stream_t stream;
  std::unique_ptr<context_t> context;
  bool has_memory = false;  ///< Whether `context` came from `make_sibling`, and so has the parent's memory.
};

/// What a context keeps for its forks.
struct lanes_t {
  std::list<lane_t> idle;  // Not a vector: assigning over a lane would destroy its stream before its context.
  /// Held while a sibling calls the parent's `alloc` or `free`, as siblings may be driven by several threads.
  std::mutex borrowing;
};

class sibling_t final : public context_t {
 public:
  sibling_t(context_t& parent, std::shared_ptr<lanes_t> lanes);

  /// Orders the parent after the lane, and from then on forwards everything to the parent.
  void join();
  /// Gives a joined sibling's lane to the parent's next fork.
  void shelve();

  const cudaDeviceProp& props() const override { return parent_.props(); }
  int ptx_version() const override { return parent_.ptx_version(); }
  cudaStream_t stream() override { return queue().stream(); }
  void* alloc(std::size_t bytes, memory_space_t space) override;
  void free(void* block, memory_space_t space) override;
  void synchronize() override { queue().synchronize(); }
  cudaEvent_t event() override { return queue().event(); }
  void timer_begin() override { queue().timer_begin(); }
  double timer_end() override { return queue().timer_end(); }

  int device() const override { return device_; }
  bool is_host() const override { return parent_.is_host(); }
  limits_t limits() const override { return parent_.limits(); }
  void on_begin(const call_t& call) override { parent_.on_begin(call); }
  void on_end(const call_t& call) noexcept override { parent_.on_end(call); }
  workspace_t* workspace() override { return queue().workspace(); }
  std::unique_ptr<context_t> make_sibling(cudaStream_t stream) override {
    return parent_.make_sibling(stream);
  }

 private:
  context_t& queue() { return joined_ ? parent_ : *lane_.context; }
  bool borrows() const { return !joined_ && !lane_.has_memory; }
  void require_same_capture();

  context_t& parent_;
  int device_;
  std::shared_ptr<lanes_t> lanes_;
  lane_t lane_;
  std::atomic<bool> joined_ = false;
};

}  // namespace gantry::detail
