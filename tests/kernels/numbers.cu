// No silent loss: what arithmetic is done in, and which values are refused. This file is built with PyTorch's
// flags, which take the halves' operators and conversions away.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <limits>
#include <numeric>

#include "kernels/checks.cuh"

using namespace gantry;
using namespace gantry::test;
using cuda::maximum;
using cuda::std::plus;
using std::int64_t, std::uint64_t, std::uint8_t, std::vector;

namespace {

enum size_unit_t : int64_t { tebibyte = int64_t{1} << 40 };

struct weight_t {
  static constexpr bool runs_on_host = true;
  double kilograms;
  __host__ __device__ operator double() const { return kilograms; }  // NOLINT(google-explicit-constructor)
};

template <class Expected, class T>
void check_is(T actual, std::type_identity_t<Expected> expected) {
  BOOST_TEST((std::is_same_v<T, Expected>));
  BOOST_TEST((static_cast<Expected>(actual) == expected), actual << " is not " << expected);
}

void refuses(const char* reason, const auto& call) {
  BOOST_CHECK_EXCEPTION(call(), std::invalid_argument, says(reason));
}

struct keep_all_t {
  static constexpr bool runs_on_host = true;
  __host__ __device__ bool operator()(int /*item*/) const { return true; }
};

#ifdef __CUDA_NO_HALF_CONVERSIONS__
template <class Half>
void check_halves(Half (*narrow)(float), float (*widen)(Half), context_t& context) {
  constexpr int count = 100'000;
  const auto ones = fill(narrow(1), count, context);
  check_is<float>(reduce(ones, context), count);
  check_is<float>(reduce(ones, narrow(2), plus<Half>{}, context), count + 2);

  inclusive_scan(ones, ones, context);
  vector<Half> expected(count);
  for (int i = 0; i < count; ++i) expected[i] = narrow(static_cast<float>(i + 1));
  BOOST_TEST(first_difference(from_mem(ones), expected) == -1);

  const auto largest = arg_max(ones.data(), 200, context);
  BOOST_TEST((largest.index == 199 && widen(largest.value) == 200));
  const guarded_t<int> counts(2, 0, context);
  histogram(ones.data(), 200, counts.data(), 2, 0.0F, 200.0F, context);
  counts.check({99, 100}, "histogram");
}
#endif

void check_hidden_results(context_t& context) {
  const auto signed_item = [] __device__(int64_t i) { return static_cast<int>(i) - 1; };
  check_is<std::size_t>(transform_reduce(signed_item, 5, std::size_t{0}, plus<>{}, context), 5);
  const mem_t<unsigned> out(1, context);
  transform_reduce([] __device__(int64_t) { return 3'000'000'000U; }, 5, out.data(), 0, maximum<>{}, context);
  BOOST_TEST(from_mem(out)[0] == 3'000'000'000U);
}

/// Every edge of these bins is a whole number, and so exact.
template <class Real>
void check_edges(int lower, int width, int bins, context_t& context) {
  BOOST_TEST_INFO_SCOPE(bins << " bins of " << width << " from " << lower);
  vector<Real> samples;
  for (int edge = 0; edge <= bins; ++edge) {
    const auto at = static_cast<Real>(lower + edge * width);
    samples.insert(samples.end(), {at, at, at == 0 ? Real(-1e-30) : std::nextafter(at, at - 1)});
  }
  const guarded_t<int> counts(bins, 0, context);
  histogram(to_mem(samples, context).data(), std::ssize(samples), counts.data(), bins,
            static_cast<Real>(lower), static_cast<Real>(lower + bins * width), context);
  counts.check(vector(bins, 3), "counts");
}

}  // namespace

BOOST_AUTO_TEST_SUITE(numbers)

BOOST_AUTO_TEST_CASE(a_sum_with_no_init_has_room) {
  for_each_context([](context_t& context) {
    check_is<uint64_t>(reduce(fill<uint8_t>(1, 1000, context), context), 1000);
    check_is<int64_t>(reduce(fill(true, 1000, context), context), 1000);
    check_is<int64_t>(reduce(fill(1 << 20, 4096, context), context), int64_t{1} << 32);
    check_is<double>(reduce(fill(0.5, 3, context), context), 1.5);
  });
}

#ifdef __CUDA_NO_HALF_CONVERSIONS__
BOOST_AUTO_TEST_CASE(halves_are_summed_in_float) {
  for_each_context([](context_t& context) {
    check_halves<__half>(__float2half, __half2float, context);
    check_halves<__nv_bfloat16>(__float2bfloat16, __bfloat162float, context);
  });
}
#endif

BOOST_AUTO_TEST_CASE(an_output_widens_but_changes_no_item) {
  for_each_context([](context_t& context) {
    const auto large = to_mem(vector<int64_t>{1'000'000'001, -1'000'000'000, 2}, context);
    const auto reals = fill(0.0F, 3, context);
    exclusive_scan(large, reals, 0LL, context);
    BOOST_TEST(from_mem(reals)[2] == 1);
    exclusive_scan(large, reals, context);
    BOOST_TEST(from_mem(reals)[2] == 1);
    inclusive_scan(fill<uint8_t>(200, 3, context), reals, context);
    BOOST_TEST(from_mem(reals)[2] == 600);

    const auto mixed = to_mem(vector{-5, 7, 3}, context);
    const auto offsets = to_mem(vector{0, 3}, context);
    const mem_t<unsigned> top(3, context);
    reduce(mixed.data(), 3, top.data(), 0, maximum<>{}, context);
    segmented_reduce(mixed.data(), 3, offsets.data(), 1, top.data() + 1, 0, maximum<>{}, context);
    inclusive_scan(mixed.data(), 3, reals.data(), maximum<>{}, top.data() + 2, context);
    BOOST_TEST(from_mem(top) == vector(3, 7U));

    const mem_t<std::size_t> sums(3, context);
    inclusive_scan(fill(INT32_MAX, 3, context), sums, context);
    BOOST_TEST(from_mem(sums)[2] == 3 * std::size_t{INT32_MAX});
  });
}

BOOST_AUTO_TEST_CASE(an_init_changes_no_item_and_is_kept_or_refused) {
  for_each_context([](context_t& context) {
    const auto negative = fill(-5, 1, context);
    check_is<int64_t>(reduce(negative, 0U, maximum<>{}, context), 0);
    check_is<int64_t>(reduce(negative, std::size_t{0}, maximum<>{}, context), 0);
    check_is<double>(reduce(fill(16'777'217, 1, context), 0.0F, maximum<>{}, context), 16'777'217);

    const auto sevens = fill(7U, 2, context);
    const auto offsets = to_mem(vector{0, 2}, context);
    const mem_t<unsigned> out(2, context);
    check_is<unsigned>(reduce(sevens, 0, maximum<>{}, context), 7);
    refuses("init -1", [&] { reduce(sevens, -1, maximum<>{}, context); });
    refuses("init -1", [&] { exclusive_scan(sevens, out, -1, maximum<>{}, context); });
    refuses("init -1", [&] {
      segmented_reduce(sevens.data(), 2, offsets.data(), 1, out.data(), -1, maximum<>{}, context);
    });
    refuses("init -1", [&] {
      segmented_exclusive_scan(sevens.data(), 2, offsets.data(), 1, out.data(), -1, maximum<>{}, context);
    });
    refuses("init 18446744073709551615", [&] { reduce(negative, UINT64_MAX, maximum<>{}, context); });
    refuses("init 16777217", [&] { reduce(fill(1.0F, 1, context), 16'777'217, context); });
  });
}

BOOST_AUTO_TEST_CASE(an_item_that_stands_for_a_number_keeps_its_value) {
  for_each_context([](context_t& context) {
    check_is<double>(reduce(fill(weight_t{0.5}, 4, context), 0, context), 2);
    BOOST_TEST(reduce(fill(256, 4, context), false, cuda::std::logical_or<bool>{}, context) == 1);
    if (on_gpu()) check_is<int64_t>(reduce(fill(tebibyte, 4, context), 0, context), int64_t{1} << 42);
  });
}

BOOST_AUTO_TEST_CASE(a_lambda_whose_result_is_hidden_takes_everyday_inits, *gpu_only()) {
  for_each_context(check_hidden_results);
}

BOOST_AUTO_TEST_CASE(an_output_for_a_count_must_hold_it) {
  for_each_context([](context_t& context) {
    const auto items = fill(0, 1000, context);
    const mem_t<uint8_t> bytes(1000, context);
    int* const x = items.data();
    compact(x, 255, x, keep_all_t{}, bytes.data(), context);
    BOOST_TEST(from_mem(bytes)[0] == 255);
    refuses("cannot hold 256", [&] { compact(x, 256, x, keep_all_t{}, bytes.data(), context); });
    refuses("cannot hold 256", [&] { load_balance_search(1000, x, 257, bytes.data(), context); });
    const mem_t<float> place(1, context);
    const auto keys = fill(0, (1 << 24) + 1, context);
    refuses("cannot hold", [&] {
      sorted_search(x, 1, keys.data(), std::ssize(keys), place.data(), bound_t::upper, std::less{}, context);
    });
  });
}

BOOST_AUTO_TEST_CASE(a_search_compares_values_across_types) {
  for_each_context([](context_t& context) {
    const mem_t<int> place(1, context);
    const auto find = [&](auto needle, const auto& keys, auto compare) {
      sorted_search(fill(needle, 1, context).data(), 1, to_mem(keys, context).data(), 2, place.data(),
                    bound_t::lower, compare, context);
      return from_mem(place)[0];
    };
    BOOST_TEST(find(-1, vector{1U, 2U}, std::less{}) == 0);
    BOOST_TEST(find(int64_t{-1}, vector<uint64_t>{1, 2}, std::less{}) == 0);
    BOOST_TEST(find(16'777'217, vector{0.0F, 16'777'216.0F}, std::less{}) == 2);
    BOOST_TEST(find(2, vector{1, 3}, std::ranges::less{}) == 1);
  });
}

BOOST_AUTO_TEST_CASE(a_sample_on_an_exact_edge_goes_above_it) {
  for_each_context([](context_t& context) {
    vector<float> samples(410);
    std::iota(samples.begin(), samples.end(), 0.0F);
    const guarded_t<int> counts(10, 0, context);
    histogram(to_mem(samples, context).data(), 410, counts.data(), 10, 0.0F, 410.0F, context);
    counts.check(vector(10, 41), "counts");

    for (const int width : {1, 3, 41, 49, 107}) {
      for (const int bins : {2, 10, 1'001, 70'000}) {
        check_edges<float>(-width, width, bins, context);
        check_edges<double>(1'000'003, width, bins, context);
      }
    }
  });
}

BOOST_AUTO_TEST_SUITE_END()
