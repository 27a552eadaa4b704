#pragma once

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <gantry/alloc/allocator.hpp>
#include <gantry/alloc/backend.hpp>
#include <gantry/context/error.hpp>

#include "traces/trace.hpp"

namespace gantry::traces {

/// A target for `play`: an allocator, with an attached stream for each of a trace's.
class player_t {
 public:
  /// A trace's further streams share these.
  static constexpr std::size_t max_streams = 64;

  player_t(const trace_t& trace, std::shared_ptr<allocator_t> allocator, std::shared_ptr<backend_t> backend)
      : allocator_(std::move(allocator)), backend_(std::move(backend)) {
    while (streams_.size() < std::min(trace.streams, max_streams)) {
      allocator_->attach(streams_.emplace_back(backend_->create_stream()));
    }
  }
  player_t(const player_t&) = delete;
  player_t& operator=(const player_t&) = delete;

  ~player_t() {
    for (cudaStream_t const stream : streams_) {
      allocator_->detach(stream);
      backend_->destroy_stream(stream);
    }
  }

  void* alloc(const step_t& step) try {
    return allocator_->alloc(step.bytes, static_cast<memory_space_t>(step.space), stream_of(step));
  } catch (const out_of_memory_t& error) {
    throw std::runtime_error("line " + std::to_string(step.line) + ": " + error.what());
  }

  void free(void* block, const step_t& step) {
    allocator_->free(block, static_cast<memory_space_t>(step.space), stream_of(step));
  }

  allocator_stats_t stats(std::size_t space) const {
    return allocator_->stats(static_cast<memory_space_t>(space));
  }

 private:
  cudaStream_t stream_of(const step_t& step) const { return streams_[step.stream % max_streams]; }

  std::shared_ptr<allocator_t> allocator_;
  std::shared_ptr<backend_t> backend_;
  std::vector<cudaStream_t> streams_;
};

}  // namespace gantry::traces
