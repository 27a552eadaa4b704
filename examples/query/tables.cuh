#pragma once

// Two tables in the manner of TPC-H, stored by columns, and what the queries compute from their rows. Money
// is in cents and dates are in days, so every sum is exact.

#include <cstdint>

#include <gantry/kernels.cuh>

inline constexpr int days = 2'400;
inline constexpr int statuses = 6;

/// Sorted by key, with no key twice.
struct orders_t {
  int count;
  int* key;
  int* date;
  std::uint8_t* segment;  ///< Of the market, from 0 to 4.

  /// Whether an order of one segment was placed before `day`.
  __host__ __device__ bool is_open(std::int64_t row, int day) const {
    return date[row] < day && segment[row] == 0;
  }
};

/// What the first query adds up for the items of each status.
struct summary_t {
  struct totals_t {
    std::int64_t items, quantity, price, revenue;
    bool operator==(const totals_t&) const = default;
  } of[statuses];

  bool operator==(const summary_t&) const = default;
};

struct add_summaries_t {
  static constexpr bool runs_on_host = true;
  static constexpr bool commutes = true;

  __host__ __device__ summary_t operator()(summary_t a, const summary_t& b) const {
    for (int s = 0; s < statuses; ++s) {
      a.of[s].items += b.of[s].items;
      a.of[s].quantity += b.of[s].quantity;
      a.of[s].price += b.of[s].price;
      a.of[s].revenue += b.of[s].revenue;
    }
    return a;
  }
};

/// The lines of the orders, four for each.
struct items_t {
  int count;
  int* order_key;
  int* ship_date;
  int* price;
  std::uint8_t* quantity;
  std::uint8_t* discount;  ///< In percent.
  std::uint8_t* status;

  /// In hundredths of a cent.
  __host__ __device__ std::int64_t revenue(std::int64_t row) const {
    return std::int64_t{price[row]} * (100 - discount[row]);
  }

  /// The summary of one row, which is empty if it ships after `day`. Indexing by status would keep the
  /// summary out of registers.
  __host__ __device__ summary_t summary(std::int64_t row, int day) const {
    const summary_t::totals_t mine{1, quantity[row], price[row], revenue(row)};
    const int own = status[row] + (ship_date[row] <= day ? 0 : statuses);
    summary_t summary{};
    for (int s = 0; s < statuses; ++s) {
      const auto if_own = [&](std::int64_t total) { return s == own ? total : 0; };
      summary.of[s] = {if_own(mine.items), if_own(mine.quantity), if_own(mine.price), if_own(mine.revenue)};
    }
    return summary;
  }
};

/// Makes up one row of each table for each index.
struct make_rows_t {
  static constexpr bool runs_on_host = true;
  orders_t orders;
  items_t items;
  bool clustered;

  __host__ __device__ static int random(std::uint64_t row, int column, int range) {
    row = (row * 8 + column + 1) * 0x9e3779b97f4a7c15;
    return static_cast<int>((((row ^ row >> 29) * 0xbf58476d1ce4e5b9) >> 32) % range);
  }

  __host__ __device__ void operator()(std::int64_t row) const {
    const auto key_of = [](std::int64_t order) { return static_cast<int>(order / 8 * 32 + order % 8); };
    const auto date_of = [](std::int64_t order) { return random(order, 0, days); };
    if (row < orders.count) {
      orders.key[row] = key_of(row);
      orders.date[row] = date_of(row);
      orders.segment[row] = random(row, 1, 5);
    }
    const std::int64_t order = clustered ? row / 4 : random(row, 2, orders.count);
    items.order_key[row] = key_of(order);
    items.ship_date[row] = date_of(order) + 1 + random(row, 3, 121);
    items.price[row] = 90'000 + random(row, 4, 10'000'000);
    items.quantity[row] = 1 + random(row, 5, 50);
    items.discount[row] = random(row, 6, 11);
    items.status[row] = random(row, 7, statuses);
  }
};

/// Owns both tables. `clustered` items lie in the order of their keys, and others in none.
class tables_t {
 public:
  tables_t(int order_count, bool clustered, gantry::context_t& context)
      : words_(std::int64_t{14} * order_count, context), bytes_(std::int64_t{13} * order_count, context) {
    const std::int64_t n = order_count;
    int* const w = words_.data();
    std::uint8_t* const b = bytes_.data();
    orders = {order_count, w + 12 * n, w + 13 * n, b + 12 * n};
    items = {4 * order_count, w, w + 4 * n, w + 8 * n, b, b + 4 * n, b + 8 * n};
    gantry::transform(make_rows_t{orders, items, clustered}, items.count, context);
  }

  orders_t orders{};
  items_t items{};

 private:
  gantry::mem_t<int> words_;
  gantry::mem_t<std::uint8_t> bytes_;
};
