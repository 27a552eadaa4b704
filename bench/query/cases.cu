// The queries of examples/query, beside the same in Thrust. Thrust takes its memory from the same pool, and
// waits only where it must.

#include <thrust/binary_search.h>
#include <thrust/copy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/permutation_iterator.h>
#include <thrust/reduce.h>
#include <thrust/sort.h>
#include <thrust/transform.h>
#include <thrust/transform_reduce.h>

#include <gantry/alloc.hpp>
#include <gantry/interop/thrust.cuh>

#include "query/queries.cuh"
#include "support/bench.hpp"

namespace gantry::bench {
namespace {

using std::int64_t;

summary_t summarize_in_thrust(items_t items, int day, context_t& context) {
  const thrust::counting_iterator<int> zero(0);
  const auto row_summary = GANTRY_LAMBDA(int row) { return items.summary(row, day); };
  return thrust::transform_reduce(thrust_policy_nosync(context), zero, zero + items.count, row_summary,
                                  summary_t{}, add_summaries_t{});
}

ranking_t rank_orders_in_thrust(orders_t orders, items_t items, int day, context_t& context) {
  const auto policy = thrust_policy_nosync(context);
  const thrust::counting_iterator<int> zero(0);
  const mem_t<int> open(orders.count, context);
  const mem_t<int> rows(items.count, context);

  const auto is_open = GANTRY_LAMBDA(int i) { return orders.is_open(i, day); };
  const auto is_late = GANTRY_LAMBDA(int i) { return items.ship_date[i] > day; };
  const int* const first = open.data();
  const int* const last =
      thrust::copy_if(policy, orders.key, orders.key + orders.count, zero, open.data(), is_open);
  const auto late =
      static_cast<int>(thrust::copy_if(policy, zero, zero + items.count, rows.data(), is_late) - rows.data());
  const auto late_keys = thrust::make_permutation_iterator(items.order_key, rows.data());
  const mem_t<int> places(late, context);
  thrust::lower_bound(policy, first, last, late_keys, late_keys + late, places.data());
  const int* const place = places.data();
  const int* const row = rows.data();
  const auto has_match = GANTRY_LAMBDA(int i) {
    return first + place[i] != last && first[place[i]] == items.order_key[row[i]];
  };
  mem_t<int> matched(late, context);
  matched.resize(thrust::copy_if(policy, row, row + late, zero, matched.data(), has_match) - matched.data());

  const mem_t<int> keys(std::ssize(matched), context);
  const mem_t<int64_t> revenues(std::ssize(matched), context);
  thrust::transform(
      policy, matched.begin(), matched.end(), keys.data(),
      GANTRY_LAMBDA(int i) { return items.order_key[i]; });
  thrust::transform(
      policy, matched.begin(), matched.end(), revenues.data(),
      GANTRY_LAMBDA(int i) { return items.revenue(i); });
  thrust::sort_by_key(policy, keys.begin(), keys.end(), revenues.data());
  const mem_t<int> group_keys(std::ssize(keys), context);
  const mem_t<int64_t> sums(std::ssize(keys), context);
  int64_t* const end =
      thrust::reduce_by_key(policy, keys.begin(), keys.end(), revenues.data(), group_keys.data(), sums.data())
          .second;
  thrust::stable_sort_by_key(policy, sums.data(), end, group_keys.data(), cuda::std::greater<int64_t>{});
  const mem_t<ranked_t> top(std::min<int64_t>(end - sums.data(), 100), context);
  const auto ranked = GANTRY_LAMBDA(int key, int64_t sum) { return ranked_t{key, sum}; };
  thrust::transform(policy, group_keys.data(), group_keys.data() + top.size(), sums.data(), top.data(),
                    ranked);
  return from_mem(top);
}

/// Both sides end with their results on the host.
template <class Result>
void time_query(case_t& c, const std::function<Result()>& gantry, const std::function<Result()>& thrust) {
  Result ours{};
  Result theirs{};
  c.ours("gantry", host_time([&] { ours = gantry(); }));
  c.peer("thrust", host_time([&] { theirs = thrust(); }));
  require(ours == theirs, "the results are equal");
}

void time_summary(case_t& c, int rows) {
  constexpr int day = days - 90;
  caching_context_t context;
  const tables_t t(rows / 4, /*clustered=*/true, context);
  c.floor_bytes(std::size_t{11} * rows);
  time_query<summary_t>(
      c, [&] { return summarize(t.items, day, context); },
      [&] { return summarize_in_thrust(t.items, day, context); });
}

void time_ranking(case_t& c, int rows, bool clustered) {
  constexpr int day = days / 2;
  caching_context_t context;
  const tables_t t(rows / 4, clustered, context);
  time_query<ranking_t>(
      c, [&] { return rank_orders(t.orders, t.items, day, context); },
      [&] { return rank_orders_in_thrust(t.orders, t.items, day, context); });
}

const registrar_t cases([] {
  for (const int millions : {1, 50}) {
    const int rows = millions * 1'000'000;
    const std::string size = std::to_string(millions) + "M";
    add_case("query/summary/" + size, [=](case_t& c) { time_summary(c, rows); });
    add_case("query/ranking/" + size + "/clustered", [=](case_t& c) { time_ranking(c, rows, true); });
    add_case("query/ranking/" + size + "/random", [=](case_t& c) { time_ranking(c, rows, false); });
  }
});

}  // namespace
}  // namespace gantry::bench
