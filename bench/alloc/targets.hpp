#pragma once

// The two sides of a comparison of allocators, behind the same two calls.

#include <gantry/alloc.hpp>

#include "churn.hpp"
#include "peers.hpp"

namespace gantry::bench {

inline constexpr effort_t effort{.samples = 15, .seconds = 0.1};

/// Gantry, as a primitive sees it.
struct ours_t {
  void* alloc(std::size_t bytes) const { return context->alloc(bytes, space); }
  void free(void* block, std::size_t /*bytes*/) const { context->free(block, space); }

  std::unique_ptr<context_t> context;
  memory_space_t space = memory_space_device;
};

struct theirs_t {
  void* alloc(std::size_t bytes) const { return allocator->alloc(bytes, stream); }
  void free(void* block, std::size_t bytes) const { allocator->free(block, bytes, stream); }

  peer_allocator_t* allocator;
  cudaStream_t stream;
};

/// Each of these makes a cold allocator, and calls `measure(allocator, targets)` with a target for each
/// stream.
double on_ours(const pool_options_t& options, int streams, auto measure) {
  const auto pool = std::make_shared<pool_t>(options);
  std::vector<ours_t> targets(streams);
  for (ours_t& target : targets) target.context = std::make_unique<allocator_context_t>(pool);
  return measure(*pool, targets);
}

double on_theirs(const peer_t& peer, int streams, auto measure) {
  std::vector<detail::unique_stream_t> owned(streams);
  const auto allocator = peer.make();
  std::vector<theirs_t> targets;
  for (auto& stream : owned) {
    stream = detail::make_stream(cudaStreamDefault);
    targets.push_back({allocator.get(), stream.get()});
  }
  return measure(*allocator, targets);
}

void compare(case_t& c, int streams, auto measure) {
  c.ours("gantry", on_ours({}, streams, measure));
  for (const peer_t& peer : allocator_peers()) c.peer(peer.name, on_theirs(peer, streams, measure));
}

/// The seconds for one free and one alloc.
double time_churn(auto& target, int live) {
  constexpr int pairs = 1 << 15;  // Too many for a branch predictor to learn.
  churn_t churn(target, live, pairs, 1);
  const double seconds = sampled([&] { return wall_seconds([&] { churn.run(); }); }, effort);
  churn.check();
  return seconds / pairs;
}

}  // namespace gantry::bench
