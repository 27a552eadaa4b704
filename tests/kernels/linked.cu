// Separate compilation, where the compiler cannot fit a user's function into a kernel's registers.

#include <gantry/kernels.cuh>

#include "kernels/greedy.cuh"
#include "support/test.hpp"

using namespace gantry;
using cuda::std::plus;

namespace {

struct index_t {
  int rounds = 0;
  __device__ std::int64_t operator()(std::int64_t i) const {
    return static_cast<std::int64_t>(test::greedy(i, rounds));
  }
};

}  // namespace

BOOST_AUTO_TEST_CASE(a_function_from_another_file_may_use_any_number_of_registers, *test::gpu_only()) {
  constexpr std::int64_t count = 300'001;
  constexpr std::int64_t total = count * (count - 1) / 2;
  standard_context_t context;
  BOOST_TEST(transform_reduce(index_t{}, count, 0, plus<>{}, context) == total);
  const mem_t<std::int64_t> out(count, context);
  transform_inclusive_scan(index_t{}, count, out.data(), plus<>{}, context);
  BOOST_TEST(from_mem(out).back() == total);
  transform_histogram(index_t{}, count, out.data(), count, context);
  BOOST_TEST((from_mem(out) == std::vector<std::int64_t>(count, 1)));
}
