#pragma once

#include <gantry/context/abstract_context.hpp>

namespace gantry::detail {

/// For a scope, opens an NVTX range and tells the context of a call. Inside another call on the same context
/// it does neither.
class call_scope_t {
 public:
  /// `call` must outlive this.
  call_scope_t(const call_t& call, context_t& context);
  call_scope_t(const call_scope_t&) = delete;
  call_scope_t& operator=(const call_scope_t&) = delete;
  ~call_scope_t();

 private:
  const call_t& call_;
  context_t& context_;
  const context_t* outer_;
};

}  // namespace gantry::detail
