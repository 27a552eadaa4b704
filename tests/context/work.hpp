#pragma once

// Primitives behind plain functions, so that the suites here build them once.

#include <cstdint>
#include <vector>

#include <gantry/context.hpp>

namespace gantry::test {

using numbers_t = mem_t<std::int64_t>;

/// `numbers[i] = first + i`
void count_from(std::int64_t first, const numbers_t& numbers, context_t& context);
void prefix_sums(const numbers_t& in, const numbers_t& out, context_t& context);
void sum_to(const numbers_t& in, std::int64_t* out, context_t& context);
std::int64_t sum(const numbers_t& in, context_t& context);
/// A sum whose kernel traps halfway.
std::int64_t trapping_sum(const numbers_t& in, context_t& context);

/// The sum of `count` numbers counted from `first`.
inline std::int64_t series(std::int64_t first, std::int64_t count) {
  return first * count + count * (count - 1) / 2;
}

/// Whether `sums` are the prefix sums of the numbers counted from `first`.
inline bool are_prefix_sums(const std::vector<std::int64_t>& sums, std::int64_t first) {
  std::int64_t total = 0;
  for (const std::int64_t actual : sums) {
    total += first++;
    if (actual != total) return false;
  }
  return !sums.empty();
}

/// Runs each primitive on new buffers, and says whether all were right.
bool primitives_work(context_t& context, std::int64_t count = 300'001);

}  // namespace gantry::test
