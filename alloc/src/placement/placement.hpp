#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "placement/bins.hpp"
#include "placement/block_table.hpp"

namespace gantry::detail {

/// Addresses that no block may span, such as where one slab ends and the next begins.
using walls_t = std::multiset<address_t>;

/// Decides where blocks go, by two-level segregated fit (TLSF; Masmano, Ripoll, Crespo and Real, 2004). It is
/// arithmetic on addresses, and knows nothing of CUDA, streams or threads.
///
/// It owns runs of adjacent addresses, each a list of nodes between two marks, in which no two free ranges
/// touch. `alloc` and `free` split and merge in constant time. The other calls move ranges in and out.
/// A free range at the top of its run is used last, since that is where the run can grow.
/// All sizes are positive multiples of 256.
class placement_t {
 public:
  /// Only `add` reads `walls`.
  explicit placement_t(const walls_t& walls) : walls_(walls) {}

  /// 0 if no free range fits.
  address_t alloc(std::size_t size) {
    if (spare_ == nullptr || table_.is_full()) [[unlikely]] {
      make_room_for_a_block();
    }
    node_t* const block = carve(size, size);
    if (block == nullptr) return 0;
    table_.insert(block);
    live_ += size;
    peak_ = std::max(peak_, live_);
    ++allocations_;
    return block->begin;
  }

  /// False if no live block starts at `address`.
  bool free(address_t address) noexcept {
    node_t* const block = table_.remove(address);
    if (block == nullptr) return false;
    live_ -= block->size;
    merge(block);
    return true;
  }

  /// Takes over a range, as free memory.
  void add(range_t range);
  /// Gives up a live block.
  std::optional<range_t> extract(address_t address);
  /// Gives up the start of a free range: at least `least` bytes, and at most `most`.
  std::optional<range_t> take(std::size_t least, std::size_t most);
  /// Gives up every free range of at least `least` bytes, the small ones first.
  std::vector<range_t> take_all(std::size_t least = block_alignment);
  /// Gives up all that is free of `range`, in time that grows with the nodes of its runs.
  std::vector<range_t> take_within(range_t range);

  /// The free bytes that `add` would merge with a range that starts, or ends, at `address`.
  std::size_t free_below(address_t address) const;
  std::size_t free_above(address_t address) const;

  bool has_fit(std::size_t size) const noexcept;
  /// The size of a free range that is within 1/32 of the largest, or 0.
  std::size_t largest_free() const noexcept { return std::max(holes_.largest(), tails_.largest()); }
  bool holds(address_t block) const noexcept { return table_.contains(block); }
  std::vector<range_t> blocks() const { return table_.blocks(); }
  std::size_t live_bytes() const noexcept { return live_; }
  std::size_t free_bytes() const noexcept { return owned_ - live_; }
  /// The blocks handed out, and the most live bytes, since the last call.
  std::size_t take_allocations() noexcept { return std::exchange(allocations_, 0); }
  std::size_t take_peak() noexcept { return std::exchange(peak_, live_); }

  /// Builds its tables anew if they were made for many times the ranges that it has now. They never shrink
  /// otherwise.
  void shrink_to_fit();

  /// Throws `std::logic_error` if an invariant is broken.
  void validate() const;

 private:
  /// A live node of `least` to `most` bytes, or null. It needs a spare node.
  node_t* carve(std::size_t least, std::size_t most) noexcept {
    if (node_t* const hole = holes_.find(least)) return split(hole, most, holes_);
    if (node_t* const tail = tails_.find(least)) return split(tail, most, tails_);
    return carve_overlooked(least, most);
  }

  /// Makes up to the first `size` bytes of a free range a live node.
  node_t* split(node_t* range, std::size_t size, auto& bins) noexcept {
    bins.erase(range);
    if (range->size <= size) {
      range->kind = node_t::kind_t::live;
      return range;
    }
    node_t* const block = pop_spare({range->begin, size}, node_t::kind_t::live);
    join(range->below, block);
    join(block, range);
    range->begin += size;
    range->size -= size;
    bins.insert(range);
    return block;
  }

  /// Frees a node that is in no list.
  void merge(node_t* node) noexcept {
    if (node_t* const below = node->below; below->is_free()) {
      holes_.erase(below);
      node->begin = below->begin;
      node->size += below->size;
      join(below->below, node);
      push_spare(below);
    }
    if (node_t* const above = node->above; above->is_free()) {
      unbin(above);
      node->size += above->size;
      join(node, above->above);
      push_spare(above);
    }
    node->kind = node_t::kind_t::free;
    if (node->above->is_mark()) {
      tails_.insert(node);
    } else {
      holes_.insert(node);
    }
  }

  void unbin(node_t* node) noexcept {
    if (node->above->is_mark()) {
      tails_.erase(node);
    } else {
      holes_.erase(node);
    }
  }

  static void join(node_t* below, node_t* above) noexcept {
    below->above = above;
    above->below = below;
  }

  void push_spare(node_t* node) noexcept { node->next = std::exchange(spare_, node); }

  node_t* pop_spare(range_t range, node_t::kind_t kind) noexcept {
    node_t* const node = std::exchange(spare_, spare_->next);
    node->begin = range.begin;
    node->size = range.size;
    node->kind = kind;
    return node;
  }

  void make_room_for_a_block();
  void stock_spares();
  node_t* carve_overlooked(std::size_t least, std::size_t most) noexcept;
  node_t* open_run(address_t begin);
  node_t* close_run(address_t end);
  range_t cut(node_t* node);

  node_t* spare_ = nullptr;
  std::size_t live_ = 0;
  std::size_t peak_ = 0;
  std::size_t allocations_ = 0;
  std::size_t owned_ = 0;
  block_table_t table_;
  bins_t holes_;         // The free ranges inside runs.
  sparse_bins_t tails_;  // Those at the tops of runs.
  std::map<address_t, node_t*> bottoms_;
  std::map<address_t, node_t*> tops_;
  std::deque<std::array<node_t, 64>> storage_;
  const walls_t& walls_;
};

}  // namespace gantry::detail
