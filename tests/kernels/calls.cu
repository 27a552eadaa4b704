// Transform, the index-lambda forms, iterators, buffers, counts on the device, and what is refused.

#include <thrust/device_ptr.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/reverse_iterator.h>
#include <thrust/iterator/transform_input_output_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/iterator/transform_output_iterator.h>
#include <thrust/iterator/zip_iterator.h>
#include <cuda/std/complex>

#include <limits>
#include <span>

#include "kernels/checks.cuh"

using namespace gantry;
using namespace gantry::test;
using cuda::std::plus;
using std::int64_t, std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;

namespace {

template <class A, class B = A, class T = A, class Op>
void check_offsets(Op op, context_t& context) {
  constexpr int large = 5'000'001 / std::max<int>(sizeof(T) / 4, 1);
  for (int offset = 0; offset < 16; ++offset) {
    check_transform<A, B, T>({offset * offset * offset * 3 + offset % 3, offset, offset * 5 % 16}, op,
                             context);
  }
  check_transform<A, B, T>({large, 0, sizeof(T) > 4 ? 3 : 0}, op, context);
}

void check_index_forms(context_t& context) {
  for (const int count : {0, 1, 1000, 300'007}) {
    const auto calls = fill(0, count, context);
    int* const seen = calls.data();
    const auto f = GANTRY_LAMBDA(int64_t i) {
      ++seen[i];
      return affine_t<uint32_t>{static_cast<uint32_t>(i * 7919), static_cast<uint32_t>(i)};
    };
    const auto index = GANTRY_LAMBDA(int i) { return ++seen[i], i; };
    std::vector<affine_t<uint32_t>> items(count);
    for (uint32_t i = 0; i < items.size(); ++i) items[i] = {i * 7919, i};
    constexpr affine_t<uint32_t> identity{1, 0};
    const auto folds = serial_folds(items, identity, times_t{});

    const guarded_t<affine_t<uint32_t>> out(count + 1, 1, context);
    transform_exclusive_scan(f, count, out.data(), identity, times_t{}, out.data() + count, context);
    out.check(folds, "transform_exclusive_scan");
    BOOST_TEST(transform_reduce(f, count, identity, times_t{}, context).shift == folds.back().shift);
    BOOST_TEST(transform_reduce(index, count, int64_t{0}, plus<>{}, context) ==
               int64_t{count} * (count - 1) / 2);
    transform(index, count, context);
    BOOST_TEST((from_mem(calls) == std::vector(count, 4)), "each index was called once by each primitive");
  }
}

void check_disguised_types(context_t& context) {
  const auto items = fill<int64_t>(1 << 30, 5, context);
  const mem_t<int64_t> total(1, context);
  const thrust::device_ptr<int64_t> wrapped(items.data());
  transform_inclusive_scan([=] __device__(int i) { return wrapped[i]; }, 5, thrust::discard_iterator<>{},
                           plus<>{}, total.data(), context);
  BOOST_TEST(from_mem(total)[0] == int64_t{5} << 30);
}

template <class Item, class Out>
using scanned_in_t = detail::accumulator_t<void, Item, Out>;
using cuda::std::complex;
static_assert(std::is_same_v<scanned_in_t<complex<float>, complex<double>*>, complex<double>>);
static_assert(
    std::is_same_v<scanned_in_t<int, thrust::transform_output_iterator<cuda::std::negate<>, float*>>, int>);
static_assert(detail::holds<int64_t, long long> && detail::holds<short, uint8_t> &&
              detail::holds<uint8_t, bool>);
static_assert(!detail::holds<int, int64_t> && !detail::holds<int, float> && !detail::holds<int, uint32_t>);

}  // namespace

// What the checks of copies and of comparators must let through. tests/package has what they refuse.
namespace accepted {

static_assert(detail::check_copy<int64_t*, int>() && detail::check_copy<uint32_t*, int>() &&
              detail::check_copy<double*, int>() && detail::check_copy<float*, __half>() &&
              detail::check_copy<thrust::discard_iterator<>, double>());

struct deduced_order_t {
  __device__ auto operator()(int a, int b) { return a < b; }
};
struct mixed_order_t {
  __device__ bool operator()(const int2& a, int64_t b) const { return a.x < b; }
  __device__ bool operator()(int64_t a, const int2& b) const { return a < b.x; }
};
static_assert(detail::check_order<deduced_order_t, short>() &&
              detail::check_order<mixed_order_t, int2, int64_t>() &&
              detail::check_order<std::ranges::less, __half>() &&
              detail::check_order<std::greater<double>, float>() &&
              detail::check_order<std::less<uint32_t>, int>());

struct host_double_t {
  int operator()(int a) const { return 2 * a; }
};
/// An iterator over ints calls only the first.
struct overloaded_t {
  __host__ __device__ int operator()(int a) const { return a; }
  int operator()(double a) const { return static_cast<int>(a); }
};
struct first_member_t {
  __host__ __device__ int operator()(cuda::std::tuple<const int&, const int&> row) const {
    return cuda::std::get<0>(row);
  }
};

/// Compiled, and never run.
void use_iterators(int* x) {
  const auto read = [](auto in) { detail::read_from(in); };
  read(thrust::make_transform_iterator(x, overloaded_t{}));
  read(thrust::make_transform_iterator(x, [] __device__(int a) -> int { return a; }));
  read(thrust::make_transform_iterator(thrust::make_zip_iterator(x, x), first_member_t{}));
  read(thrust::make_transform_input_output_iterator(x, overloaded_t{}, host_double_t{}));
  detail::check_device_iterator<thrust::transform_input_output_iterator<host_double_t, overloaded_t, int*>,
                                int>();
}

using host_iterator_t = thrust::transform_iterator<host_double_t, const int*>;

}  // namespace accepted

template <>
inline constexpr bool gantry::runs_on_host<accepted::host_iterator_t> = true;

BOOST_AUTO_TEST_SUITE(calls)

BOOST_AUTO_TEST_CASE(transform_at_every_offset_and_width) {
  for_each_context([](context_t& context) {
    check_offsets<uint8_t>(plus<>{}, context);
    check_offsets<uint8_t, uint16_t, uint32_t>(std::minus<>{}, context);
    check_offsets<uint64_t, uint32_t, uint16_t>(std::bit_xor<>{}, context);
    check_offsets<affine_t<uint16_t>>(times_t{}, context);
    check_offsets<triangle_t<uint8_t>>(times_t{}, context);
    check_offsets<triangle_t<uint32_t>>(times_t{}, context);
    check_offsets<wide_t<64>>(times_t{}, context);
    check_offsets<wide_t<136>>(times_t{}, context);
  });
}

BOOST_AUTO_TEST_CASE(index_lambdas_are_called_once_for_each_index) { for_each_context(check_index_forms); }

BOOST_AUTO_TEST_CASE(fancy_iterators, *gpu_only()) {
  for_each_context([](context_t& context) {
    constexpr int count = 70'001;
    const thrust::counting_iterator<int64_t> naturals(1);
    const mem_t<int64_t> out(count + 1, context);
    inclusive_scan(naturals, count, thrust::make_reverse_iterator(out.data() + count), plus<>{}, context);
    inclusive_scan(naturals, 4, thrust::discard_iterator<>{}, plus<>{}, out.data() + count, context);
    std::vector<int64_t> expected;
    for (int64_t n = count; n > 0; --n) expected.push_back(n * (n + 1) / 2);
    expected.push_back(10);
    BOOST_TEST((from_mem(out) == expected));
    transform(naturals, count, out.data(), std::negate<>{}, context);
    BOOST_TEST(reduce(out.data(), count, 0, plus<>{}, context) ==
               -reduce(naturals, count, 0, plus<>{}, context));
  });
}

BOOST_AUTO_TEST_CASE(an_iterator_may_be_for_the_host_alone) {
  host_context_t context;
  const std::vector items{1, 2, 3};
  BOOST_TEST(reduce(accepted::host_iterator_t(items.data()), 3, 0, plus<>{}, context) == 12);
}

BOOST_AUTO_TEST_CASE(references_in_disguise, *gpu_only()) { for_each_context(check_disguised_types); }

BOOST_AUTO_TEST_CASE(whole_buffers) {
  for_each_context([](context_t& context) {
    const auto x = to_mem(std::vector{3, 1, 4, 1}, context);
    BOOST_TEST(reduce(x, context) == 9);
    BOOST_TEST(reduce(x, 10, context) == 19);
    BOOST_TEST(reduce(std::span(x.data(), 2), 0, cuda::maximum<>{}, context) == 3);
    inclusive_scan(x, x, context);
    transform(x, x, std::negate<>{}, context);
    exclusive_scan(x, x, context);
    BOOST_TEST(from_mem(x) == (std::vector{0, -3, -7, -15}));
    const auto differ = says("sizes differ: out has 3 items, but in has 4");
    BOOST_CHECK_EXCEPTION(inclusive_scan(x, std::span(x.data(), 3), context), std::invalid_argument, differ);
    BOOST_CHECK_EXCEPTION(transform(x, std::span(x.data(), 3), std::negate<>{}, context),
                          std::invalid_argument, differ);
  });
}

BOOST_AUTO_TEST_CASE(buffers_out_of_reach_are_refused, *gpu_only()) {
  standard_context_t gpu;
  host_context_t host;
  const std::vector items{1, 2};
  BOOST_CHECK_EXCEPTION(gantry::reduce(to_mem(items, gpu), host), std::invalid_argument,
                        says("cannot reach"));
  if (gpu.props().pageableMemoryAccess == 0) {
    BOOST_CHECK_EXCEPTION(gantry::reduce(items, gpu), std::invalid_argument, says("cannot reach"));
    BOOST_CHECK_EXCEPTION(gantry::reduce(to_mem(items, host), gpu), std::invalid_argument,
                          says("cannot reach"));
  }
  BOOST_TEST(gantry::reduce(to_mem(items, gpu, memory_space_host), gpu) == 3);
}

BOOST_AUTO_TEST_CASE(a_result_may_not_go_to_a_local_variable, *gpu_only()) {
  standard_context_t gpu;
  if (gpu.props().pageableMemoryAccess != 0) return;
  const auto x = fill(1, 4, gpu);
  int64_t local = 0;
  BOOST_CHECK_EXCEPTION(reduce(x.data(), 4, &local, 0, plus<>{}, gpu), std::invalid_argument,
                        says("reduce: the output points to a variable on the host"));
  BOOST_CHECK_EXCEPTION(exclusive_scan(x.data(), 4, x.data(), 0, plus<>{}, &local, gpu),
                        std::invalid_argument,
                        says("exclusive_scan: the total points to a variable on the host"));
  BOOST_TEST(reduce(x, gpu) == 4);
}

BOOST_AUTO_TEST_CASE(the_first_extreme_wins) {
  for_each_context([](context_t& context) {
    constexpr float nan = std::numeric_limits<float>::quiet_NaN();
    std::vector items(700'001, 1.0F);
    items[0] = items[9] = nan;
    for (const int i : {699'999, 300'001, 300'002}) items[i] = 0.5F;
    for (const int i : {700'000, 4097, 80'000}) items[i] = 2.0F;
    const auto x = to_mem(items, context);
    const auto smallest = arg_min(x, context);
    BOOST_TEST(smallest.index == 300'001);
    BOOST_TEST(smallest.value == 0.5F);
    const mem_t<arg_t<float>> largest(1, context);
    arg_max(x.data() + 1, 700'000, largest.data(), context);
    BOOST_TEST(from_mem(largest)[0].index == 4096);
    BOOST_TEST(arg_max(fill(nan, 5000, context), context).index == 0);
    BOOST_TEST(arg_min(x.data(), 0, context).index == -1);
  });
}

BOOST_AUTO_TEST_CASE(counts_on_the_device) {
  for_each_context([](context_t& context) {
    constexpr int bound = 300'000;
    const auto ones = fill(1, bound, context);
    const auto shifts = fill(affine_t<uint32_t>{1, 1}, bound, context);
    for (const int stored : {-5, 0, 1, 5121, 200'001, bound, bound + 7}) {
      const int count = std::clamp(stored, 0, bound);
      const auto place = fill(stored, 1, context);
      const count_t items = count_at(place.data(), bound);
      const mem_t<int64_t> total(1, context);
      reduce(ones.data(), items, total.data(), 0, plus<>{}, context);
      BOOST_TEST(total.at(0) == count);
      BOOST_TEST(reduce(shifts.data(), items, affine_t<uint32_t>{1, 3}, times_t{}, context).shift ==
                 3U + count);

      const guarded_t<int> out(bound + 1, 0, context);
      transform(ones.data(), count_at(total.data(), bound), out.data(), std::negate<>{}, context);
      out.check(std::vector(count, -1), "transform");
      exclusive_scan(out.data(), items, out.data(), 0, plus<>{}, total.data(), context);
      out.check(count == 0 ? std::vector<int>{} : serial_folds(std::vector(count - 1, -1), 0, plus<>{}),
                "scan");
      BOOST_TEST(from_mem(total)[0] == -count);
    }
  });
}

BOOST_AUTO_TEST_CASE(bad_arguments_are_refused) {
  for_each_context([](context_t& context) {
    const auto mem = fill(1, 100, context);
    int* const x = mem.data();
    const auto refuses = [](const char* reason, auto call) {
      BOOST_CHECK_EXCEPTION(call(), std::invalid_argument, says(reason));
    };
    refuses("overlaps", [&] { inclusive_scan(x, 50, x + 49, plus<>{}, context); });
    refuses("overlaps", [&] { inclusive_scan(x + 1, 50, x, plus<>{}, context); });
    refuses("overlaps", [&] { exclusive_scan(x, 50, x, 0, plus<>{}, x + 49, context); });
    refuses("overlaps", [&] { reduce(x, 50, x, 0, plus<>{}, context); });
    refuses("overlaps", [&] { transform(x, 50, x + 1, std::negate<>{}, context); });
    refuses("overlaps", [&] { transform(x, 10, reinterpret_cast<int64_t*>(x), std::negate<>{}, context); });
    refuses("overlaps the count",
            [&] { inclusive_scan(x, count_at(x + 60, 50), x + 50, plus<>{}, context); });
    refuses("negative", [&] { reduce(x, -1, 0, plus<>{}, context); });
    refuses("null", [&] { inclusive_scan(x, 5, static_cast<int*>(nullptr), plus<>{}, context); });
    BOOST_TEST((from_mem(mem) == std::vector(100, 1)));
  });
}

BOOST_AUTO_TEST_SUITE_END()
