#pragma once

#include <memory>

#include <gantry/context/forwarding_context.hpp>
#include <gantry/context/profile.hpp>

namespace gantry {

/// Wraps any context, and times the primitives, launches and scoped timers that go through it and its forks.
/// Only `report` waits. Calls in a graph capture do not run, and are left out.
class profiling_context_t : public forwarding_context_t {
 public:
  template <std::derived_from<context_t> Context>
  explicit profiling_context_t(Context& inner) : forwarding_context_t(inner) {}
  ~profiling_context_t() override;

  /// Waits for the calls that have returned, and gives the figures since the start or the last `reset`.
  profile_t report();
  void reset();

  void* alloc(std::size_t bytes, memory_space_t space) override;
  void on_begin(const call_t& call) override;
  void on_end(const call_t& call) noexcept override;

 private:
  struct state_t;
  static std::shared_ptr<state_t> make_state();

  std::shared_ptr<state_t> state_ = make_state();
};

}  // namespace gantry
