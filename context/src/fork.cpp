#include <gantry/context/fork.hpp>

#include <algorithm>
#include <ranges>
#include <stdexcept>

#include <gantry/context/device_info.hpp>
#include <gantry/context/misuse.hpp>
#include <gantry/context/wait.hpp>

#include "captures.hpp"
#include "sibling.hpp"

namespace gantry {

fork_t::fork_t(context_t& parent, int count, std::optional<int> most) : parent_lifetime_(parent.lifetime()) {
  if (!most && !parent.is_host()) most = device_info(parent.device()).max_concurrent_kernels;
  count = std::min(count, most.value_or(count));
  if (count < 1) throw std::invalid_argument("gantry: a fork needs at least one sibling");

  detail::stream_kind_t kind;
  if (!parent.is_host()) {
    const device_guard_t guard(parent.device());
    kind = detail::stream_kind_t::of(parent.stream());
    open_in_capture_ = detail::open_fork(parent.stream());
  }
  if (!parent.branches_) parent.branches_ = std::make_shared<detail::branches_t>();
  siblings_.resize(count);
  for (auto& sibling : siblings_)
    sibling = std::make_unique<detail::sibling_t>(parent, kind, parent.branches_);
  for (auto& sibling : siblings_) wait_for(*sibling, parent);
}

fork_t::~fork_t() {
  if (parent_lifetime_.expired()) {
    report_misuse("a fork outlived its parent, so it was not joined");
    return;
  }
  try {
    join();
    // In reverse, so that each task gets the same stream next time, and with it the blocks that it freed.
    for (const auto& sibling : siblings_ | std::views::reverse) sibling->shelve();
  } catch (const std::exception&) {
    siblings_.clear();  // The device or the capture has failed, which the parent's next call reports.
  }
}

context_t& fork_t::operator[](std::size_t task) const noexcept { return *siblings_[task % siblings_.size()]; }

void fork_t::join() {
  for (const auto& sibling : siblings_) sibling->join();
  open_in_capture_.reset();
}

}  // namespace gantry
