// What queries over columns ask of reduce and compact: grouped sums, conditions that short-circuit, and
// counts that stay on the device.

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_select.cuh>

#include "kernels/contest.hpp"
#include "kernels/data.cuh"

namespace gantry::bench {
namespace {

using plus_t = cuda::std::plus<>;

template <class F>
auto at_each_index(F f) {
  return thrust::make_transform_iterator(thrust::counting_iterator<int>(0), f);
}

/// Three columns of numbers from 0 to 1.
struct columns_t {
  const float* a;
  const float* b;
  const float* c;
};

struct table_t {
  explicit table_t(int rows)
      : count(rows), items(random_mem<float>(std::int64_t{3} * rows, shared_context())) {}
  columns_t columns() const {
    return {items.data(), items.data() + count, items.data() + std::int64_t{2} * count};
  }

  int count;
  mem_t<float> items;
};

template <int groups>
struct sums_t {
  double of[groups];
};

struct add_sums_t {
  static constexpr bool commutes = true;

  template <int groups>
  __device__ sums_t<groups> operator()(sums_t<groups> x, const sums_t<groups>& y) const {
    for (int g = 0; g < groups; ++g) x.of[g] += y.of[g];
    return x;
  }
};

template <int groups>
struct in_its_group_t : columns_t {
  __device__ sums_t<groups> operator()(std::int64_t i) const {
    const auto group = static_cast<int>(a[i] * groups);
    const double value = b[i] * c[i];
    sums_t<groups> sums;
    for (int g = 0; g < groups; ++g) sums.of[g] = g == group ? value : 0;
    return sums;
  }
};

/// Column c, where a and b both pass.
struct both_pass_t : columns_t {
  float limit;
  __device__ float operator()(std::int64_t i) const { return a[i] < limit && b[i] < limit ? c[i] : 0; }
};

/// A `T` is `size` `Number`s.
template <class T, class Number, int size, class F, class Op>
void reduce_case(case_t& c, int count, F f, Op op) {
  context_t& context = shared_context();
  const mem_t<T> out(2, context);
  const auto* const numbers = reinterpret_cast<const Number*>(out.data());
  const auto cub = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceReduce::Reduce(scratch, bytes, at_each_index(f), out.data() + 1, count, op, T{},
                                     context.stream());
  };
  contest_t{3 * sizeof(float) * count, out.data(), sizeof(T),
            [&] { return agree(numbers, numbers + size, size, context); }}
      .run(
          c, {}, [&](context_t& on) { transform_reduce(f, count, out.data(), T{}, op, on); },
          with_scratch(cub));
}

template <int groups>
void add_grouped_sums(int count) {
  add_case(name_of("columns/grouped-sums/", 8 * groups, "B/", count), [=](case_t& c) {
    const table_t table(count);
    reduce_case<sums_t<groups>, double, groups>(c, count, in_its_group_t<groups>{table.columns()},
                                                add_sums_t{});
  });
}

/// The row, where a or b passes, and otherwise -1. The loads overlap unless it short-circuits.
template <bool short_circuits>
struct either_passes_t : columns_t {
  float limit;
  __device__ int operator()(std::int64_t i) const {
    if constexpr (short_circuits) {
      return a[i] < limit || b[i] < limit ? static_cast<int>(i) : -1;
    } else {
      return fminf(a[i], b[i]) < limit ? static_cast<int>(i) : -1;
    }
  }
};

struct is_row_t {
  __device__ bool operator()(int row) const { return row >= 0; }
};

template <bool short_circuits>
void filter_case(case_t& c, int count, float limit) {
  context_t& context = shared_context();
  const table_t table(count);
  const either_passes_t<short_circuits> row{table.columns(), limit};
  const mem_t<int> ours(count, context);
  const mem_t<int> theirs(count, context);
  const mem_t<int> kept(2, context);
  const auto same = [&] {
    return kept.at(0) == kept.at(1) && agree(ours.data(), theirs.data(), kept.at(0), context);
  };
  const auto cub = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceSelect::If(scratch, bytes, at_each_index(row), theirs.data(), kept.data() + 1, count,
                                 is_row_t{}, context.stream());
  };
  contest_t{static_cast<std::size_t>(4.0 * count * (2 + limit * (2 - limit))), kept.data(), sizeof(int), same}
      .run(
          c, {},
          [&](context_t& on) { transform_compact(row, count, ours.data(), is_row_t{}, kept.data(), on); },
          with_scratch(cub));
}

/// A compact of half of the items, whose number ends up on the host.
void returned_compact_case(case_t& c, int count) {
  context_t& context = shared_context();
  const auto in = random_mem<int>(count, context);
  const mem_t<int> out(count, context);
  std::int64_t kept = 0;
  c.ours("caching", host_time([&] { kept = compact(in, out, is_row_t{}, context); }));
  c.floor_bytes(sizeof(int) * (count + kept));
}

struct negate_at_t {
  int* items;
  __device__ void operator()(std::int64_t i) const { items[i] = -items[i]; }
};

/// A count on the device, far below its bound, beside the same count on the host.
void counted_case(case_t& c, int count, void (*call)(int*, count_t, int*)) {
  constexpr std::int64_t bound = std::int64_t{1} << 31;
  context_t& context = shared_context();
  const mem_t<int> items(bound, context);
  items.slice(0, count).fill(0);
  const auto numbers = fill(std::int64_t{count}, 2, context);
  int* const result = reinterpret_cast<int*>(numbers.data() + 1);
  c.ours("count_at",
         queued(context.stream(), [&] { call(items.data(), count_at(numbers.data(), bound), result); }));
  c.peer("host-count", queued(context.stream(), [&] { call(items.data(), count, result); }));
}

void add_counted() {
  using named_t = std::pair<const char*, void (*)(int*, count_t, int*)>;
  for (const auto& [name, call] :
       {named_t{"for-each", [](int* x, count_t n, int*) { transform(negate_at_t{x}, n, shared_context()); }},
        {"transform", [](int* x, count_t n,
                         int*) { gantry::transform(x, n, x, cuda::std::negate<>{}, shared_context()); }},
        {"reduce", [](int* x, count_t n, int* sum) { reduce(x, n, sum, 0, plus_t{}, shared_context()); }},
        {"scan", [](int* x, count_t n, int*) { inclusive_scan(x, n, x, plus_t{}, shared_context()); }}}) {
    for (const int count : {1'000, 1'000'003, 100'000'007})
      add_case(name_of("columns/count_at/", name, "/", count),
               [=, call = call](case_t& c) { counted_case(c, count, call); });
  }
}

const registrar_t cases([] {
  for (const int count : {1'000'003, 50'000'017}) {
    add_grouped_sums<5>(count);
    add_grouped_sums<24>(count);
    for (const int percent : {3, 50}) {
      const float limit = static_cast<float>(percent) / 100;
      const std::string shape = name_of("/", count, "/", percent, "%");
      add_case("columns/sum-and" + shape, [=](case_t& c) {
        const table_t table(count);
        reduce_case<float, float, 1>(c, count, both_pass_t{table.columns(), limit}, plus_t{});
      });
      add_case("columns/filter-or" + shape, [=](case_t& c) { filter_case<true>(c, count, limit); });
      add_case("columns/filter-min" + shape, [=](case_t& c) { filter_case<false>(c, count, limit); });
    }
  }
  add_case("columns/compact/90000049/returned", [](case_t& c) { returned_compact_case(c, 90'000'049); });
  add_counted();
});

}  // namespace
}  // namespace gantry::bench
