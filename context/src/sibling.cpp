#include "sibling.hpp"

#include <stdexcept>
#include <utility>

#include <gantry/context/capture.hpp>
#include <gantry/context/host_context.hpp>
#include <gantry/context/misuse.hpp>
#include <gantry/context/standard_context.hpp>
#include <gantry/context/wait.hpp>

namespace gantry::detail {
namespace {

lane_t make_lane(context_t& parent) {
  lane_t lane;
  if (parent.is_host()) {
    lane.context = std::make_unique<host_context_t>();
    return lane;
  }
  const device_guard_t guard(parent.device());
  const relaxed_capture_t relaxed;
  // Non-blocking, or a parent on stream 0 would run its siblings one at a time with itself.
  lane.stream = make_stream(cudaStreamNonBlocking);
  lane.context = parent.make_sibling(lane.stream.get());
  lane.has_memory = lane.context != nullptr;
  if (!lane.has_memory) {
    lane.context = std::make_unique<standard_context_t>(context_options_t{.stream = lane.stream.get()});
  }
  return lane;
}

}  // namespace

sibling_t::sibling_t(context_t& parent, std::shared_ptr<lanes_t> lanes)
    : parent_(parent), device_(parent.device()), lanes_(std::move(lanes)) {
  auto& idle = lanes_->idle;
  // A context with only the pure members is on whichever device is current.
  std::erase_if(idle, [&](const lane_t& lane) { return lane.context->device() != device_; });
  if (idle.empty()) idle.push_back(make_lane(parent));
  lane_ = std::move(idle.back());
  idle.pop_back();
}

void sibling_t::join() {
  if (joined_) return;
  wait_for(parent_, *lane_.context);
  joined_ = true;
}

void sibling_t::shelve() {
  if (joined_) lanes_->idle.push_back(std::move(lane_));
}

void sibling_t::require_same_capture() {
  if (is_host()) return;
  const device_guard_t guard(device_);
  if (is_capturing(stream()) == is_capturing(parent_.stream())) return;
  throw std::logic_error(
      "gantry: this sibling borrows its parent's alloc and free, so neither can be in a graph capture alone; "
      "fork inside the capture, or override make_sibling");
}

// A borrowed block is only ordered on the parent's stream, so the sibling waits for that stream before it
// uses the block, and that stream waits for the sibling before it takes the block back.

void* sibling_t::alloc(std::size_t bytes, memory_space_t space) {
  if (!borrows()) return queue().alloc(bytes, space);
  const std::scoped_lock lock(lanes_->borrowing);
  require_same_capture();
  void* const block = parent_.alloc(bytes, space);
  try {
    wait_for(*this, parent_);
  } catch (...) {
    parent_.free(block, space);
    throw;
  }
  return block;
}

void sibling_t::free(void* block, memory_space_t space) {
  if (!borrows()) {
    queue().free(block, space);
    return;
  }
  std::unique_lock lock(lanes_->borrowing);
  try {
    require_same_capture();
    wait_for(parent_, *this);
  } catch (const std::logic_error& error) {
    lock.unlock();
    report_misuse(error.what());
    return;
  } catch (const cuda_error_t&) {  // NOLINT(bugprone-empty-catch)
    // The device or the capture has failed, so no work will touch the block.
  }
  parent_.free(block, space);
}

}  // namespace gantry::detail
