#include "placement/placement.hpp"

#include <stdexcept>
#include <string>
#include <tuple>

namespace gantry::detail {

void placement_t::make_room_for_a_block() {
  if (table_.is_full()) table_.grow();
  stock_spares();
}

/// Ensures the three nodes that one call may need.
void placement_t::stock_spares() {
  if (spare_ != nullptr && spare_->next != nullptr && spare_->next->next != nullptr) return;
  for (node_t& node : storage_.emplace_back()) push_spare(&node);
}

/// The last look before a caller pays for more memory.
node_t* placement_t::carve_overlooked(std::size_t least, std::size_t most) noexcept {
  if (node_t* const hole = holes_.search_own_bin(least)) return split(hole, most, holes_);
  node_t* const tail = tails_.search_own_bin(least);
  return tail != nullptr ? split(tail, most, tails_) : nullptr;
}

node_t* placement_t::open_run(address_t begin) {
  return bottoms_[begin] = pop_spare({begin, 0}, node_t::kind_t::mark);
}

node_t* placement_t::close_run(address_t end) {
  return tops_[end] = pop_spare({end, 0}, node_t::kind_t::mark);
}

void placement_t::add(range_t range) {
  stock_spares();
  node_t* const node = pop_spare(range, node_t::kind_t::live);
  owned_ += range.size;

  if (const auto top = tops_.find(range.begin); top != tops_.end() && !walls_.contains(range.begin)) {
    node_t* const last = top->second->below;
    if (last->is_free()) tails_.erase(last);
    join(last, node);
    if (last->is_free()) holes_.insert(last);
    push_spare(tops_.extract(top).mapped());
  } else {
    join(open_run(range.begin), node);
  }

  if (const auto bottom = bottoms_.find(range.end());
      bottom != bottoms_.end() && !walls_.contains(range.end())) {
    join(node, bottom->second->above);
    push_spare(bottoms_.extract(bottom).mapped());
  } else {
    join(node, close_run(range.end()));
  }
  merge(node);
}

/// Removes a node that is in no list from its run, which it shortens, splits or ends. It needs two spares.
range_t placement_t::cut(node_t* node) {
  const range_t range{node->begin, node->size};
  if (node_t* const below = node->below; below->is_mark()) {
    push_spare(bottoms_.extract(range.begin).mapped());
  } else {
    if (below->is_free()) holes_.erase(below);
    join(below, close_run(range.begin));
    if (below->is_free()) tails_.insert(below);
  }
  if (node_t* const above = node->above; above->is_mark()) {
    push_spare(tops_.extract(range.end()).mapped());
  } else {
    join(open_run(range.end()), above);
  }
  push_spare(node);
  owned_ -= range.size;
  return range;
}

std::optional<range_t> placement_t::extract(address_t address) {
  stock_spares();
  node_t* const block = table_.remove(address);
  if (block == nullptr) return std::nullopt;
  live_ -= block->size;
  return cut(block);
}

std::optional<range_t> placement_t::take(std::size_t least, std::size_t most) {
  stock_spares();
  node_t* const node = carve(least, most);
  return node != nullptr ? std::optional(cut(node)) : std::nullopt;
}

std::vector<range_t> placement_t::take_all(std::size_t least) {
  std::vector<node_t*> nodes;
  const auto note = [&](node_t* node) { nodes.push_back(node); };
  holes_.for_each(least, note);
  tails_.for_each(least, note);
  std::vector<range_t> ranges;
  ranges.reserve(nodes.size());
  for (node_t* const node : nodes) {
    stock_spares();
    unbin(node);
    ranges.push_back(cut(node));
  }
  std::ranges::sort(ranges, {}, [](const range_t& range) { return std::pair(range.size, range.begin); });
  return ranges;
}

std::vector<range_t> placement_t::take_within(range_t range) {
  std::vector<node_t*> nodes;
  // A block that was taken out may have parted the run.
  auto bottom = bottoms_.upper_bound(range.begin);
  if (bottom != bottoms_.begin()) --bottom;
  for (; bottom != bottoms_.end() && bottom->first < range.end(); ++bottom) {
    for (node_t* node = bottom->second->above; !node->is_mark() && node->begin < range.end();
         node = node->above) {
      if (node->is_free() && node->overlaps(range)) nodes.push_back(node);
    }
  }
  std::vector<range_t> ranges;
  for (node_t* const node : nodes) {
    stock_spares();
    unbin(node);
    const range_t whole = cut(node);
    const address_t begin = std::max(whole.begin, range.begin);
    const address_t end = std::min(whole.end(), range.end());
    ranges.push_back({begin, end - begin});
    if (whole.begin < begin) add({whole.begin, begin - whole.begin});
    if (end < whole.end()) add({end, whole.end() - end});
  }
  return ranges;
}

bool placement_t::has_fit(std::size_t size) const noexcept {
  return holes_.find(size) != nullptr || tails_.find(size) != nullptr ||
         holes_.search_own_bin(size) != nullptr || tails_.search_own_bin(size) != nullptr;
}

std::size_t placement_t::free_below(address_t address) const {
  const auto top = tops_.find(address);
  if (top == tops_.end() || walls_.contains(address)) return 0;
  return top->second->below->is_free() ? top->second->below->size : 0;
}

std::size_t placement_t::free_above(address_t address) const {
  const auto bottom = bottoms_.find(address);
  if (bottom == bottoms_.end() || walls_.contains(address)) return 0;
  return bottom->second->above->is_free() ? bottom->second->above->size : 0;
}

void placement_t::shrink_to_fit() {
  // A block needs at most a node, a free neighbour and two marks.
  if (storage_.size() <= 2 + (table_.size() + bottoms_.size()) / 8) return;
  const std::vector<range_t> free = take_all();
  const std::vector<range_t> live = blocks();
  const std::pair counts(peak_, allocations_);
  table_ = {};
  bottoms_.clear();
  tops_.clear();
  storage_ = decltype(storage_)();
  spare_ = nullptr;
  live_ = owned_ = 0;
  for (const range_t& block : live) {
    add(block);
    alloc(block.size);
  }
  for (const range_t& range : free) add(range);
  std::tie(peak_, allocations_) = counts;
}

void placement_t::validate() const {
  const auto require = [](bool holds, const char* invariant) {
    if (!holds) throw std::logic_error(std::string("gantry: placement is broken: ") + invariant);
  };
  std::set<const node_t*> binned;
  holes_.for_each(block_alignment, [&](const node_t* node) {
    require(node->bin == bins_t::bin_of(node->size), "a bin holds only its own sizes");
    require(!node->above->is_mark(), "a hole is inside its run");
    binned.insert(node);
  });
  tails_.for_each(block_alignment, [&](const node_t* node) {
    require(node->above->is_mark(), "a tail is at the top of its run");
    binned.insert(node);
  });

  std::size_t live = 0;
  std::size_t owned = 0;
  address_t reached = 0;
  for (const auto& [begin, bottom] : bottoms_) {
    require(begin > reached || (begin == reached && walls_.contains(begin)), "runs touch only at a wall");
    const node_t* node = bottom->above;
    for (reached = begin; !node->is_mark(); reached = node->end(), node = node->above) {
      require(node->begin == reached && node->below->above == node, "a run has no gap");
      require(!node->is_free() || !node->above->is_free(), "free neighbours are merged");
      require(!node->is_free() || binned.erase(node) == 1, "each free range is in a bin");
      live += node->is_free() ? 0 : node->size;
    }
    require(tops_.contains(reached) && tops_.at(reached) == node, "a run ends at its mark");
    owned += reached - begin;
  }
  require(binned.empty() && tops_.size() == bottoms_.size(), "every node is in a run");
  require(live == live_ && owned == owned_, "the totals are right");
  for (const range_t& block : blocks()) live -= block.size;
  require(live == 0, "each live block is in the table");
}

}  // namespace gantry::detail
