#include "sibling.hpp"

#include <utility>

#include <gantry/context/capture.hpp>
#include <gantry/context/wait.hpp>

namespace gantry::detail {

sibling_t::sibling_t(context_t& parent, const stream_kind_t& kind, std::shared_ptr<branches_t> branches)
    : parent_(parent), device_(parent.device()), branches_(std::move(branches)) {
  auto& idle = branches_->idle;
  // A context's stream may change, and one with only the pure members is on whichever device is current.
  std::erase_if(idle, [&](const branch_t& branch) {
    return branch.kind != kind || branch.context->device() != device_;
  });
  if (!idle.empty()) {
    branch_ = std::move(idle.back());
    idle.pop_back();
  } else if (parent.is_host()) {
    branch_.context = std::make_unique<borrower_t>(parent, branches_->loans, nullptr);
  } else {
    const device_guard_t guard(device_);
    const relaxed_capture_t relaxed;
    branch_.kind = kind;
    // Non-blocking, or a parent on stream 0 would run its siblings one at a time with itself.
    branch_.stream = kind.make_stream(cudaStreamNonBlocking);
    branch_.context = sibling_t::make_sibling(branch_.stream.get());
  }
}

std::unique_ptr<context_t> sibling_t::make_sibling(cudaStream_t stream) {
  auto own = parent_.make_sibling(stream);
  return own ? std::move(own) : std::make_unique<borrower_t>(parent_, branches_->loans, stream);
}

void sibling_t::join() {
  if (joined_) return;
  wait_for(parent_, *branch_.context);
  joined_ = true;
}

void sibling_t::shelve() {
  if (joined_) branches_->idle.push_back(std::move(branch_));
}

}  // namespace gantry::detail
