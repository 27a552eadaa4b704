#include "work.hpp"

#include <gantry/kernels.cuh>

namespace gantry::test {

void count_from(std::int64_t first, const numbers_t& numbers, context_t& context) {
  std::int64_t* const items = numbers.data();
  transform(GANTRY_LAMBDA(std::int64_t i) { items[i] = first + i; }, numbers.size(), context);
}

void prefix_sums(const numbers_t& in, const numbers_t& out, context_t& context) {
  gantry::inclusive_scan(in.data(), in.size(), out.data(), cuda::std::plus<>{}, context);
}

void sum_to(const numbers_t& in, std::int64_t* out, context_t& context) {
  gantry::reduce(in.data(), in.size(), out, std::int64_t{0}, cuda::std::plus<>{}, context);
}

std::int64_t sum(const numbers_t& in, context_t& context) {
  return gantry::reduce(in.data(), in.size(), std::int64_t{0}, cuda::std::plus<>{}, context);
}

std::int64_t trapping_sum(const numbers_t& in, context_t& context) {
  const std::int64_t* const items = in.data();
  const auto half = static_cast<std::int64_t>(in.size() / 2);
  const auto read = [=] __device__(std::int64_t i) {
    if (i == half) __trap();
    return items[i];
  };
  return gantry::transform_reduce(read, in.size(), std::int64_t{0}, cuda::std::plus<>{}, context);
}

bool primitives_work(context_t& context, std::int64_t count) {
  const numbers_t numbers = fill(std::int64_t{-1}, count, context);
  count_from(5, numbers, context);
  const std::int64_t total = sum(numbers, context);
  prefix_sums(numbers, numbers, context);
  return total == series(5, count) && are_prefix_sums(from_mem(numbers), 5);
}

}  // namespace gantry::test
