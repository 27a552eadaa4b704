#pragma once

// One primitive beside one peer, on the same stream and the same data.

#include <cstddef>
#include <functional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include <gantry/context.hpp>

#include "support/bench.hpp"

namespace gantry::bench {

/// The parts of a case's name, joined. nvcc cannot compile fmt 9.
std::string name_of(const auto&... parts) { return (std::ostringstream() << ... << parts).str(); }

/// A caching context that all the cases share, so that their buffers are mapped once.
context_t& shared_context();

/// Only the nine pure members, over the shared context's stream and pool.
class bare_context_t : public context_t {
 public:
  const cudaDeviceProp& props() const override { return inner_.props(); }
  int ptx_version() const override { return inner_.ptx_version(); }
  cudaStream_t stream() override { return inner_.stream(); }
  void* alloc(std::size_t bytes, memory_space_t space) override { return inner_.alloc(bytes, space); }
  void free(void* block, memory_space_t space) override { inner_.free(block, space); }
  void synchronize() override { inner_.synchronize(); }
  cudaEvent_t event() override { return inner_.event(); }
  void timer_begin() override { inner_.timer_begin(); }
  double timer_end() override { return inner_.timer_end(); }

 private:
  context_t& inner_ = shared_context();
};

/// A CUB call with its scratch allocated.
std::function<void()> with_scratch(const std::function<cudaError_t(void*, std::size_t&)>& call);

struct setting_t {
  bool offset = false;
  bool every_context = false;  ///< The standard context and a bare custom one too.
  bool in_graph = false;       ///< Both sides replay a graph of several calls.
};

struct contest_t {
  std::size_t floor_bytes;
  void* result;  ///< Ours. It is overwritten with junk before each contender.
  std::size_t result_bytes;
  std::function<bool()> check;
  std::string peer = "cub";
  /// Further peers, by name. They write where the first does, and the result is checked against the last.
  std::vector<std::pair<std::string, std::function<void()>>>
      others{};  // NOLINT(readability-redundant-member-init)

  /// Small work is timed queued, and large work by events.
  void run(case_t& c, const setting_t& setting, const std::function<void(context_t&)>& ours,
           const std::function<void()>& theirs) const;
};

}  // namespace gantry::bench
