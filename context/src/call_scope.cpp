#include <gantry/context/detail/call_scope.hpp>

#include <nvtx3/nvToolsExt.h>

#include <utility>

namespace gantry::detail {
namespace {

/// The context that this thread is in a call on.
thread_local const context_t* calling = nullptr;

}  // namespace

call_scope_t::call_scope_t(const call_t& call, context_t& context)
    : call_(call), context_(context), outer_(std::exchange(calling, &context)) {
  if (outer_ == &context) return;
  try {
    context.on_begin(call);
  } catch (...) {
    calling = outer_;
    throw;
  }
  nvtxRangePushA(call.name.data());  // NOLINT(bugprone-suspicious-stringview-data-usage): a null follows it.
}

call_scope_t::~call_scope_t() {
  if (outer_ == &context_) return;
  nvtxRangePop();
  context_.on_end(call_);
  calling = outer_;
}

}  // namespace gantry::detail
