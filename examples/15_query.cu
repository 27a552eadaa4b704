// Grouped sums, and a filter, join, group and rank, over tables stored by columns: see query/queries.cu.

#include <map>
#include <set>

#include <gantry/alloc.hpp>

#include "example.hpp"
#include "query/queries.cuh"

namespace {

constexpr int order_count = 100'000;
constexpr int day = days / 2;

ranking_t rank_serially(const orders_t& orders, const items_t& items) {
  std::set<int> open;
  for (int row = 0; row < orders.count; ++row) {
    if (orders.is_open(row, day)) open.insert(orders.key[row]);
  }
  std::map<int, std::int64_t> revenues;
  for (int row = 0; row < items.count; ++row) {
    if (items.ship_date[row] > day && open.contains(items.order_key[row]))
      revenues[items.order_key[row]] += items.revenue(row);
  }
  std::multimap<std::int64_t, int, std::greater<>> ranked;
  for (const auto& [key, revenue] : revenues) ranked.emplace(revenue, key);
  ranking_t ranking;
  for (auto next = ranked.begin(); next != ranked.end() && ranking.size() < 100; ++next)
    ranking.push_back({next->second, next->first});
  return ranking;
}

bool example() {
  const auto context = gantry::make_context();
  const tables_t tables(order_count, /*clustered=*/false, *context);
  const summary_t summary = summarize(tables.items, day, *context);
  const ranking_t ranking = rank_orders(tables.orders, tables.items, day, *context);
  std::cout << summary.of[0].items << " items of status 0 have shipped, and order " << ranking.at(0).order_key
            << " has the most still to ship, on " << context->props().name << '\n';

  gantry::host_context_t host;
  const tables_t copy(order_count, /*clustered=*/false, host);
  summary_t expected{};
  for (int row = 0; row < copy.items.count; ++row)
    expected = add_summaries_t{}(expected, copy.items.summary(row, day));
  return summary == expected && ranking == rank_serially(copy.orders, copy.items);
}

}  // namespace

int main() { return run(example); }
