// Accumulator types, unusual items and unusual callables.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <numeric>

#include "kernels/checks.cuh"

using namespace gantry;
using namespace gantry::test;
using cuda::std::plus;
using std::int64_t;

namespace {

struct no_default_t {
  __host__ __device__ explicit no_default_t(int x) : value(x) {}
  __host__ __device__ no_default_t operator*(const no_default_t& other) const {
    return no_default_t(value + other.value);
  }
  const int value;  // NOLINT(*-avoid-const-or-ref-data-members): so it cannot be assigned either.
};

struct device_sum_t {
  int value;
  __device__ device_sum_t operator+(device_sum_t other) const { return {value + other.value}; }
};

struct device_plus_t {
  __device__ int operator()(int a, int b) const { return a + b; }
};

/// The host sees `void` for its result.
struct deduced_three_t {
  __device__ auto operator()(int64_t /*index*/) const { return std::uint8_t{3}; }
};

/// An item that an operator can tell from junk.
struct tagged_t {
  static constexpr unsigned real = 0x600dda7a;
  unsigned tag;
  int value;
};

struct watchful_plus_t {
  static constexpr bool runs_on_host = true;
  int* flag;
  __host__ __device__ tagged_t operator()(tagged_t a, tagged_t b) const {
    if (a.tag != tagged_t::real || b.tag != tagged_t::real) *flag = 1;
    return {tagged_t::real, a.value + b.value};
  }
};

struct watchful_commuting_plus_t : watchful_plus_t {
  static constexpr bool commutes = true;
};

template <class Half>
void check_half(context_t& context) {
  const auto ones = fill(Half(1.0F), 5000, context);
  const auto sum = reduce(ones.data(), 5000, 0.0F, plus<>{}, context);
  static_assert(std::is_same_v<decltype(sum), const float>);
  BOOST_TEST(sum == 5000.0F);  // In either half type, adding one stops far below this.
  inclusive_scan(ones.data(), 200, ones.data(), plus<>{}, context);
  const auto scanned = from_mem(ones);
  for (int i = 0; i < 201; ++i) BOOST_TEST(static_cast<float>(scanned[i]) == (i < 200 ? i + 1 : 1));
}

/// Right on a GPU, and refused on the host.
void check_device_only(context_t& context, const auto& call) {
  if (context.is_host()) {
    BOOST_CHECK_EXCEPTION(call(), std::invalid_argument, says("cannot run on a host context"));
  } else {
    BOOST_TEST(call() == 3000);
  }
}

void check_device_callables(context_t& context) {
  const auto threes = fill(3, 1000, context);
  const auto sums = fill(device_sum_t{3}, 1000, context);
  const mem_t<int> out(1000, context);
  int* const in = threes.data();
  int* const result = out.data();
  const auto read = [=] __device__(int64_t i) { return in[i]; };
  const auto add = [] __device__(int a, int b) { return a + b; };
  const auto scale = [] __device__(int a) { return a * 1000; };
  const auto store = [=] __device__(int i) { result[i] = 3000; };
  const auto last_after = [&](const auto& work) {
    return [=, &out] { return work(), from_mem(out).back(); };
  };

  check_device_only(context, [&] { return transform_reduce(read, 1000, 0, add, context); });
  check_device_only(context, [&] { return reduce(in, 1000, 0, device_plus_t{}, context); });
  check_device_only(context, [&] { return transform_reduce(deduced_three_t{}, 1000, 0, add, context); });
  check_device_only(context,
                    [&] { return reduce(sums.data(), 1000, device_sum_t{0}, plus<>{}, context).value; });
  for (const auto& work : std::vector<std::function<void()>>{
           [&] { transform_inclusive_scan(read, 1000, result, plus<>{}, context); },
           [&] { transform(in, 1000, result, scale, context); }, [&] { transform(store, 1000, context); }}) {
    copy(result, in, 1000, context);
    check_device_only(context, last_after(work));
  }
}

}  // namespace

BOOST_AUTO_TEST_SUITE(types)

BOOST_AUTO_TEST_CASE(nothing_narrows) {
  for_each_context([](context_t& context) {
    constexpr int64_t big = int64_t{1} << 40;
    const auto items = to_mem(std::vector<int64_t>{big, 1, 0}, context);
    BOOST_TEST(reduce(items.data(), 3, 0, plus<>{}, context) == big + 1);
    exclusive_scan(items.data(), 3, items.data(), 0, plus<>{}, context);
    BOOST_TEST(from_mem(items) == (std::vector<int64_t>{0, big, big + 1}));

    const auto flags = fill<std::uint8_t>(1, 1000, context);
    const mem_t<int> ranks(1000, context);
    inclusive_scan(flags.data(), 1000, ranks.data(), plus<>{}, context);
    std::vector<int> expected(1000);
    std::iota(expected.begin(), expected.end(), 1);
    BOOST_TEST(from_mem(ranks) == expected);

    const auto halves = fill(0.5, 3, context);
    BOOST_TEST(reduce(halves.data(), 3, 0, plus<>{}, context) == 1.5);
  });
}

BOOST_AUTO_TEST_CASE(operators_see_only_real_items) {
  for_each_context([](context_t& context) {
    const auto flag = fill(0, 1, context);
    const watchful_plus_t op{flag.data()};
    constexpr tagged_t zero{tagged_t::real, 0};
    for (const int count : {1, 2, 31, 33, 257, 5001, 100'003, 1'000'001}) {
      const auto items = fill(tagged_t{tagged_t::real, 1}, count, context);
      const mem_t<tagged_t> out(count, context);
      BOOST_TEST(reduce(items.data(), count, zero, op, context).value == count);
      BOOST_TEST(reduce(items.data(), count, zero, watchful_commuting_plus_t{op}, context).value == count);
      exclusive_scan(items.data(), count, out.data(), zero, op, context);
      inclusive_scan(items.data(), count, out.data(), op, context);
      BOOST_TEST(from_mem(out).back().value == count);
    }
    BOOST_TEST(from_mem(flag)[0] == 0);
  });
}

BOOST_AUTO_TEST_CASE(large_structs) {
  for_each_context([](context_t& context) {
    for (const int count : {0, 1, 33, 2500}) {
      check_folds<wide_t<64>, wide_t<64>>({count * 9, 1, 2}, times_t{}, context);
      check_folds<wide_t<1024>, wide_t<1024>>({count}, times_t{}, context);
    }
  });
}

BOOST_AUTO_TEST_CASE(items_with_no_default_constructor) {
  for_each_context([](context_t& context) {
    const auto items = fill(no_default_t(2), 200'000, context);
    BOOST_TEST(reduce(items.data(), 200'000, no_default_t(1), times_t{}, context).value == 400'001);
    inclusive_scan(items.data(), 200'000, items.data(), times_t{}, context);
    BOOST_TEST(from_mem(items).back().value == 400'000);
  });
}

BOOST_AUTO_TEST_CASE(halves) {
  for_each_context(check_half<__half>);
  for_each_context(check_half<__nv_bfloat16>);
}

BOOST_AUTO_TEST_CASE(device_only_callables) { for_each_context(check_device_callables); }

BOOST_AUTO_TEST_SUITE_END()
