#pragma once

#include <concepts>

#include <gantry/context/abstract_context.hpp>

namespace gantry {

/// Passes every member on to another context, which must outlive it. Derive from it, and override the members
/// of interest. `make_sibling` alone stays null, so that the siblings of a fork call those members too.
class forwarding_context_t : public context_t {
 public:
  explicit forwarding_context_t(context_t& inner) : inner_(inner) {}
  /// So that one forwarding context wraps another and is not taken for a copy of it.
  template <std::derived_from<context_t> Context>
  explicit forwarding_context_t(Context& inner) : inner_(inner) {}

  const cudaDeviceProp& props() const override { return inner_.props(); }
  int ptx_version() const override { return inner_.ptx_version(); }
  cudaStream_t stream() override { return inner_.stream(); }
  void* alloc(std::size_t bytes, memory_space_t space) override { return inner_.alloc(bytes, space); }
  void free(void* block, memory_space_t space) override { inner_.free(block, space); }
  void synchronize() override { inner_.synchronize(); }
  cudaEvent_t event() override { return inner_.event(); }
  void timer_begin() override { inner_.timer_begin(); }
  double timer_end() override { return inner_.timer_end(); }

  int device() const override { return inner_.device(); }
  bool is_host() const override { return inner_.is_host(); }
  limits_t limits() const override;
  workspace_t* workspace() override { return inner_.workspace(); }
  void on_begin(const call_t& call) override { inner_.on_begin(call); }
  void on_end(const call_t& call) noexcept override { inner_.on_end(call); }

  context_t& inner() const noexcept { return inner_; }

 private:
  context_t& inner_;
};

}  // namespace gantry
