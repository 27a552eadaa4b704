#pragma once

// Two queries in the manner of TPC-H's first and third.

#include <algorithm>
#include <cstdint>
#include <vector>

#include <gantry/sort.cuh>

#include "tables.cuh"

/// The totals for each status, of the items shipped by `day`. With few groups, a table of sums is the
/// accumulator of one reduce.
inline summary_t summarize(items_t items, int day, gantry::context_t& context) {
  const auto row_summary = GANTRY_LAMBDA(std::int64_t row) { return items.summary(row, day); };
  return gantry::transform_reduce(row_summary, items.count, summary_t{}, add_summaries_t{}, context);
}

struct ranking_t {
  std::vector<int> order_keys;
  std::vector<std::int64_t> revenues;
  bool operator==(const ranking_t&) const = default;
};

/// The 100 open orders with the most revenue that is still to ship after `day`: filter both tables, join
/// them, group by order, and rank. Up to the join's end the counts stay on the device.
inline ranking_t rank_orders(orders_t orders, items_t items, int day, gantry::context_t& context) {
  using gantry::count_at, gantry::match_t, gantry::mem_t, std::int64_t;
  const mem_t<int> open(orders.count, context);
  const mem_t<int> rows(items.count, context);
  mem_t<int> keys(items.count, context);
  const mem_t<match_t> matches(items.count, context);
  const mem_t<int64_t> counts(3, context);
  int64_t* const n = counts.data();

  const auto open_key = GANTRY_LAMBDA(int64_t i) { return orders.is_open(i, day) ? orders.key[i] : -1; };
  const auto late_row = GANTRY_LAMBDA(int i) { return items.ship_date[i] > day ? i : -1; };
  const auto is_found = GANTRY_LAMBDA(int x) { return x >= 0; };
  gantry::transform_compact(open_key, orders.count, open.data(), is_found, n, context);
  gantry::transform_compact(late_row, items.count, rows.data(), is_found, n + 1, context);
  const gantry::count_t late = count_at(n + 1, items.count);
  gantry::transform(
      rows.data(), late, keys.data(), GANTRY_LAMBDA(int i) { return items.order_key[i]; }, context);
  gantry::inner_join(keys.data(), late, open.data(), count_at(n, orders.count), matches.data(), items.count,
                     cuda::std::less<>{}, n + 2, context);

  keys.resize(counts.at(2));
  const mem_t<int64_t> revenues(std::ssize(keys), context);
  const auto matched = matches.slice(0, std::ssize(keys));
  const int* const row = rows.data();
  gantry::transform(
      matched, keys, GANTRY_LAMBDA(match_t m) { return items.order_key[row[m.left]]; }, context);
  gantry::transform(
      matched, revenues, GANTRY_LAMBDA(match_t m) { return items.revenue(row[m.left]); }, context);
  gantry::sort_pairs(keys, revenues, context);
  const int64_t groups = gantry::reduce_by_key(keys, revenues, keys, revenues, cuda::std::plus<>{}, context);
  gantry::sort_pairs(revenues.slice(0, groups), keys.slice(0, groups), cuda::std::greater<>{}, context);
  const int64_t top = std::min<int64_t>(groups, 100);
  return {gantry::from_mem(keys.slice(0, top)), gantry::from_mem(revenues.slice(0, top))};
}
