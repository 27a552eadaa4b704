#include "pool/capture.hpp"

#include <algorithm>
#include <utility>

namespace gantry::detail {

bool capture_t::promote(owner_t owner) {
  const auto branch = std::ranges::find(branches_, owner, &branch_t::owner);
  if (branch != branches_.end()) branches_.splice(branches_.begin(), branches_, branch);
  return branch != branches_.end();
}

void capture_t::add(range_t range, owner_t owner, vector_clock_t clock) {
  if (!promote(owner)) branches_.emplace_front(owner, walls_);
  branches_.front().freed.emplace_back(range, std::move(clock));
}

placement_t* capture_t::usable(std::size_t size, owner_t owner, const vector_clock_t& position,
                               bool own_only) {
  promote(owner);
  std::vector<branch_t*> followed;
  for (branch_t& branch : branches_) {
    if (own_only && branch.owner != owner) break;
    if (branch.merged.free_bytes() == 0) branch.clock = {};
    if (!position.includes(branch.clock)) continue;
    for (; !branch.freed.empty() && position.includes(branch.freed.front().second);
         branch.freed.pop_front()) {
      branch.merged.add(branch.freed.front().first);
      branch.clock.join(branch.freed.front().second);
    }
    if (branch.merged.has_fit(size)) return &branch.merged;
    if (branch.merged.free_bytes() > 0) followed.push_back(&branch);
  }
  if (followed.empty()) return nullptr;

  // Several branches' ranges may still merge into a fit.
  branch_t& first = *followed.front();
  for (branch_t* const other : std::span(followed).subspan(1)) {
    for (const range_t& range : other->merged.take_all()) first.merged.add(range);
    first.clock.join(other->clock);
  }
  return &first.merged;
}

std::vector<range_t> capture_t::take_all() {
  std::vector<range_t> ranges;
  for (branch_t& branch : std::exchange(branches_, {})) {
    std::ranges::copy(branch.merged.take_all(), std::back_inserter(ranges));
    for (const auto& [range, clock] : branch.freed) ranges.push_back(range);
  }
  return ranges;
}

}  // namespace gantry::detail
