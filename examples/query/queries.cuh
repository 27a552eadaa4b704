#pragma once

// Two queries in the manner of TPC-H's first and third.

#include <cstdint>
#include <vector>

#include "tables.cuh"

/// The totals for each status, of the items shipped by `day`. With few groups, a table of sums is the
/// accumulator of one reduce.
summary_t summarize(items_t items, int day, gantry::context_t& context);

struct ranked_t {
  int order_key = -1;
  std::int64_t revenue = 0;
  bool operator==(const ranked_t&) const = default;
};
using ranking_t = std::vector<ranked_t>;

/// The 100 open orders with the most revenue that is still to ship after `day`: filter both tables, join
/// them, group by order, and rank. Only the join and the result wait, since other counts stay on the device.
ranking_t rank_orders(orders_t orders, items_t items, int day, gantry::context_t& context);
