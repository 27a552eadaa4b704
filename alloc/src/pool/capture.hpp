#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <utility>

#include "order/graph_order.hpp"
#include "placement/placement.hpp"
#include "streams.hpp"

namespace gantry::detail {

/// The device memory that one capture has both allocated and freed. Only its graph touches that, so the
/// capture may use it again, wherever the graph orders the new block's nodes after the old one's.
class capture_t {
 public:
  /// Who frees or asks: a stream, and a client of `pool_t::alloc_for`.
  using owner_t = std::pair<stream_key_t, std::uint64_t>;

  capture_t(backend_t& backend, const walls_t& walls) : order(backend), walls_(walls) {}

  /// `clock` follows every node that uses the range.
  void add(range_t range, owner_t owner, vector_clock_t clock);
  /// A placement of ranges that a node at `position` may use, with a fit for `size` if they have one. Null if
  /// there are no such ranges. With `own_only`, they are those that `owner` freed.
  placement_t* usable(std::size_t size, owner_t owner, const vector_clock_t& position, bool own_only);
  std::vector<range_t> take_all();

  graph_order_t order;

 private:
  /// One owner's frees. They merge only when a request that follows them comes, since merged ranges have one
  /// clock between them.
  struct branch_t {
    branch_t(owner_t whose, const walls_t& walls) : merged(walls), owner(std::move(whose)) {}

    placement_t merged;
    vector_clock_t clock;  // Of `merged`.
    owner_t owner;
    std::deque<std::pair<range_t, vector_clock_t>> freed;  // The oldest first.
  };

  /// Brings the owner's branch to the front. False if it has none.
  bool promote(owner_t owner);

  const walls_t& walls_;
  std::list<branch_t> branches_;
};

}  // namespace gantry::detail
