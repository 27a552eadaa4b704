#include "queries.cuh"

#include <functional>

#include <gantry/sort.cuh>

summary_t summarize(items_t items, int day, gantry::context_t& context) {
  const auto row_summary = GANTRY_LAMBDA(std::int64_t row) { return items.summary(row, day); };
  return gantry::transform_reduce(row_summary, items.count, summary_t{}, add_summaries_t{}, context);
}

ranking_t rank_orders(orders_t orders, items_t items, int day, gantry::context_t& context) {
  using gantry::count_at, gantry::match_t, gantry::mem_t, std::int64_t;
  const mem_t<int> open(orders.count, context);
  const mem_t<int> rows(items.count, context);
  mem_t<int> keys(items.count, context);
  const mem_t<int> counts(3, context);
  int* const n = counts.data();

  const auto open_key = GANTRY_LAMBDA(int64_t i) { return orders.is_open(i, day) ? orders.key[i] : -1; };
  const auto late_row = GANTRY_LAMBDA(int i) { return items.ship_date[i] > day ? i : -1; };
  const auto is_found = GANTRY_LAMBDA(int x) { return x >= 0; };
  gantry::transform_compact(open_key, orders.count, open.data(), is_found, n, context);
  gantry::transform_compact(late_row, items.count, rows.data(), is_found, n + 1, context);
  const gantry::count_t late = count_at(n + 1, items.count);
  const auto key_of = GANTRY_LAMBDA(int i) { return items.order_key[i]; };
  gantry::transform(rows.data(), late, keys.data(), key_of, context);
  const gantry::count_t opened = count_at(n, orders.count);
  const auto matches = gantry::inner_join(keys.data(), late, open.data(), opened, std::less<>{}, context);

  keys.resize(std::ssize(matches));
  const mem_t<int64_t> revenues(std::ssize(keys), context);
  const int* const row = rows.data();
  const auto key_of_match = GANTRY_LAMBDA(match_t m) { return items.order_key[row[m.left]]; };
  const auto revenue_of_match = GANTRY_LAMBDA(match_t m) { return items.revenue(row[m.left]); };
  gantry::transform(matches, keys, key_of_match, context);
  gantry::transform(matches, revenues, revenue_of_match, context);
  gantry::sort_pairs(keys, revenues, context);
  gantry::reduce_by_key(keys, revenues, keys, revenues, std::plus<>{}, counts.slice(2, 1), context);

  const mem_t<int64_t> best(100, context);
  const mem_t<int> places(100, context);
  const mem_t<ranked_t> top(100, context);
  const gantry::count_t groups = count_at(n + 2, std::ssize(keys));
  gantry::top_k(revenues.data(), groups, 100, best.data(), places.data(), std::greater<>{}, context);
  const int* const key = keys.data();
  const auto ranked = GANTRY_LAMBDA(int i, int64_t sum) {
    return i < 0 ? ranked_t{} : ranked_t{key[i], sum};
  };
  gantry::transform(places, best, top, ranked, context);
  ranking_t ranking = gantry::from_mem(top);
  std::erase(ranking, ranked_t{});  // There may be fewer than 100 groups.
  return ranking;
}
