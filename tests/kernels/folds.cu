// Reduces with wide accumulators and with no init, and counts on the device far below their bounds.

#include <algorithm>
#include <optional>

#include "kernels/checks.cuh"
#include "support/graphs.hpp"

using namespace gantry;
using namespace gantry::test;
using cuda::std::plus;
using std::int64_t, std::uint32_t, std::vector;

namespace {

/// A sum for each of `groups` groups.
template <int groups>
struct sums_t {
  uint32_t of[groups];
};

struct add_sums_t {
  static constexpr bool runs_on_host = true;
  static constexpr bool commutes = true;

  template <int groups>
  __host__ __device__ sums_t<groups> operator()(sums_t<groups> a, const sums_t<groups>& b) const {
    for (int g = 0; g < groups; ++g) a.of[g] += b.of[g];
    return a;
  }
};

template <int groups>
struct index_in_its_group_t {
  static constexpr bool runs_on_host = true;

  __host__ __device__ sums_t<groups> operator()(int64_t i) const {
    sums_t<groups> sums;
    for (int g = 0; g < groups; ++g) sums.of[g] = i % groups == g ? i + 1 : 0;
    return sums;
  }
};

void check_wide_sums(int count, context_t& context) {
  BOOST_TEST_INFO_SCOPE(count << " items");
  constexpr int groups = 36;
  const auto init = random_items<sums_t<groups>>(1, 1);
  auto expected = init;
  for (int i = 0; i < count; ++i) expected[0].of[i % groups] += i + 1;
  const index_in_its_group_t<groups> item;
  const auto on_device = fill(count, 1, context);
  for (const count_t& items : {count_t(count), count_at(on_device.data(), 50'000'000)})
    BOOST_TEST(first_difference({transform_reduce(item, items, init[0], add_sums_t{}, context)}, expected) ==
               -1);

  const auto stored = random_items<sums_t<10>>(count, 2);
  sums_t<10> total{};
  for (const auto& sums : stored) total = add_sums_t{}(total, sums);
  BOOST_TEST(first_difference<sums_t<10>>(
                 {reduce(to_mem(stored, context), sums_t<10>{}, add_sums_t{}, context)}, {total}) == -1);
}

/// Counts its calls for each index, and is 1 for every third.
struct every_third_t {
  static constexpr bool runs_on_host = true;
  int* calls;

  __host__ __device__ uint32_t operator()(int64_t i) const {
    if (calls != nullptr) ++calls[i];
    return static_cast<uint32_t>(i % 3 == 0);
  }
};

struct index_itself_t {
  static constexpr bool runs_on_host = true;
  __host__ __device__ int64_t operator()(int64_t i) const { return i; }
};

struct is_set_t {
  static constexpr bool runs_on_host = true;
  __host__ __device__ bool operator()(uint32_t item) const { return item != 0; }
};

struct mark_t {
  static constexpr bool runs_on_host = true;
  uint32_t* marks;
  __host__ __device__ void operator()(int64_t i) const { marks[i] += 1; }
};

/// Has tiny tiles, and on request fills fresh blocks with words that the next launch would take for posts.
class posted_looking_context_t : public cramped_context_t {
 public:
  void forge_next_epoch() {
    const detail::tile_state_t state(*this, stream(), detail::tile_words_t::header_words);
    copy(&word_, state.view().words + detail::tile_words_t::ticket_word, 1, *this);
    synchronize();
    word_ += std::uint64_t{1} << 32;
  }

  void* alloc(std::size_t bytes, memory_space_t space) override {
    void* const block = cramped_context_t::alloc(bytes, space);
    if (word_ != 0) {
      detail::fill_items(block, bytes / sizeof(word_), &word_, sizeof(word_), *this);
      ++forged;
    }
    return block;
  }

  int forged = 0;

 private:
  std::uint64_t word_ = 0;
};

}  // namespace

BOOST_AUTO_TEST_SUITE(folds)

BOOST_AUTO_TEST_CASE(wide_accumulators_that_commute) {
  for_each_context([](context_t& context) {
    for (const int count : {0, 1, 33, 1'025, 400'003}) check_wide_sums(count, context);
  });
}

BOOST_AUTO_TEST_CASE(each_index_is_read_once) {
  for_each_context([](context_t& context) {
    for (const int count : {3, 130, 200'002}) {
      const auto calls = fill(0, count, context);
      const mem_t<uint32_t> out(count, context);
      const every_third_t item{calls.data()};
      BOOST_TEST(transform_reduce(item, count, 0U, plus<>{}, context) == (count + 2U) / 3);
      BOOST_TEST(transform_compact(item, count, out.data(), is_set_t{}, context) == (count + 2) / 3);
      BOOST_TEST(from_mem(calls) == vector(count, 2));
    }
  });
}

BOOST_AUTO_TEST_CASE(with_no_init_the_first_item_starts_the_fold) {
  using item_t = affine_t<uint32_t>;
  for_each_context([](context_t& context) {
    for (const int count : {1, 300'001}) {
      const auto items = random_items<item_t>(count, 1);
      const item_t product = serial_folds(vector(items.begin() + 1, items.end()), items[0], times_t{}).back();
      const auto x = to_mem(items, context);
      const auto none = fill(0, 1, context);
      const guarded_t<item_t> out(1, 0, context);
      for (const count_t& no_items : {count_t(0), count_at(none.data(), count)}) {
        reduce(x.data(), no_items, out.data(), times_t{}, context);
        BOOST_TEST(!reduce(x.data(), no_items, times_t{}, context).has_value());
      }
      out.check({}, "no items");
      reduce(x.data(), count, out.data(), times_t{}, context);
      out.check({product}, "the product");
      const mem_t<item_t> one(1, context);
      reduce(x, one, times_t{}, context);
      BOOST_TEST(first_difference<item_t>({reduce(x, times_t{}, context).value_or(item_t{}), one.at(0)},
                                          {product, product}) == -1);
    }
    const auto sum = fill(7U, 1, context);
    transform_reduce(every_third_t{}, 10, sum.data(), plus<>{}, context);
    BOOST_TEST(sum.at(0) == 4U);
    BOOST_TEST((transform_reduce(every_third_t{}, count_at(sum.data(), 99), plus<>{}, context) == 2U));
  });
}

/// The scan's bound needs more tile state than a context keeps, and so does its last count.
BOOST_AUTO_TEST_CASE(a_count_far_below_its_bound_gets_one_wave_and_one_launch, *gpu_only()) {
  constexpr int64_t bound = int64_t{1} << 30;
  standard_context_t context;
  const mem_t<uint32_t> x(bound, context);
  const mem_t<int64_t> numbers(2, context);
  const count_t count = count_at(numbers.data(), bound);
  const graph_t graph = capture(context, [&] {
    gantry::transform(mark_t{x.data()}, count, context);
    gantry::transform(x.data(), count, x.data(), std::negate<>{}, context);
    inclusive_scan(x.data(), count, x.data(), plus<>{}, context);
    compact(x.data(), count, x.data(), is_set_t{}, numbers.data() + 1, context);
  });
  const auto launches = launches_of(graph.graph());
  BOOST_TEST(launches.size() == 4U);
  const cudaDeviceProp& card = context.props();
  for (const launch_plan_t& plan : launches)
    BOOST_TEST(static_cast<int>(plan.grid.x * plan.block.x) <=
               card.multiProcessorCount * card.maxThreadsPerMultiProcessor);

  for (const int64_t items :
       {int64_t{1}, int64_t{1'000}, int64_t{70'001}, int64_t{9'000'001}, bound - 1, bound - 2}) {
    BOOST_TEST_INFO_SCOPE(items << " items");
    x.fill(0);
    numbers.fill(items);
    graph.replay();
    BOOST_TEST(numbers.at(1) == items);
    BOOST_TEST(from_mem(x.slice(items - 1, 2)) == (vector{-static_cast<uint32_t>(items), 0U}));
    BOOST_TEST(reduce(x.data(), count, 0U, plus<>{}, context) ==
               -static_cast<uint32_t>(items * (items + 1) / 2));
  }
}

BOOST_AUTO_TEST_CASE(tile_state_beyond_the_workspace_is_cleared_by_the_kernel, *gpu_only()) {
  constexpr int count = 30'000'000;
  posted_looking_context_t context;
  const auto x = fill(1U, count, context);
  const auto on_device = fill(count, 1, context);
  inclusive_scan(x.slice(0, 20'000), x.slice(0, 20'000), context);
  x.fill(1);
  context.forge_next_epoch();
  inclusive_scan(x.data(), count_at(on_device.data(), count), x.data(), plus<>{}, context);
  BOOST_TEST(context.forged == 1);
  BOOST_TEST(x.at(count - 1) == uint32_t{count});
}

BOOST_AUTO_TEST_CASE(an_ordered_reduce_shares_out_a_count_on_the_device) {
  using item_t = affine_t<uint32_t>;
  const auto items = random_items<item_t>(900'000, 1);
  const auto folds = serial_folds(items, items[0], times_t{});
  for_each_context([&](context_t& context) {
    const auto x = to_mem(items, context);
    for (const int count : {1, 5'001, 899'999}) {
      const auto on_device = fill(count, 1, context);
      const item_t product =
          reduce(x.data(), count_at(on_device.data(), 900'000), items[0], times_t{}, context);
      BOOST_TEST(first_difference<item_t>({product}, {folds[count]}) == -1);
    }
  });
}

BOOST_AUTO_TEST_CASE(each_path_once_for_the_sanitizers, *gpu_only()) {
  standard_context_t context;
  check_wide_sums(5'001, context);
  const mem_t<uint32_t> out(30'001, context);
  BOOST_TEST(transform_compact(every_third_t{}, 30'001, out.data(), is_set_t{}, context) == 10'001);
  const mem_t<int64_t> wide(30'001, context);
  transform_inclusive_scan(index_itself_t{}, 30'001, wide.data(), plus<>{}, context);
  BOOST_TEST(wide.at(30'000) == 450'015'000);
  BOOST_TEST(arg_max(wide, context).index == 30'000);
  gantry::transform(fill(1, 30'001, context), wide, std::negate<>{}, context);
  BOOST_TEST(wide.at(30'000) == -1);
}

BOOST_AUTO_TEST_SUITE_END()
