// Histogram, sorted search and inner join.

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include <gantry/kernels/histogram.cuh>
#include <gantry/kernels/inner_join.cuh>
#include <gantry/kernels/sorted_search.cuh>

#include "kernels/checks.cuh"

using namespace gantry;
using namespace gantry::test;
using cuda::std::less;
using std::int64_t;

namespace {

template <class Sample>
void check_histogram(const std::vector<Sample>& samples, int64_t bins, int64_t lower, int64_t upper,
                     context_t& context) {
  BOOST_TEST_INFO_SCOPE(samples.size() << " samples, " << bins << " bins from " << lower << " to " << upper);
  std::vector<int> expected(bins);
  for (std::size_t i = 1; i < samples.size(); ++i) {
    const __int128_t x = samples[i];  // NOLINT(*-signed-char-misuse,cert-str34-c): these are numbers.
    if (x >= lower && x < upper) ++expected[(x - lower) * bins / (__int128_t{upper} - lower)];
  }
  const auto in = to_mem(samples, context);
  const guarded_t<int> out(bins, 1, context);
  histogram(in.data() + 1, std::ssize(samples) - 1, out.data(), bins, lower, upper, context);
  out.check(expected, "counts");
}

/// Sorted, from [0, range).
std::vector<int> sorted_keys(int64_t count, int range, int seed) {
  std::vector<int> keys = random_items<int>(count, seed);
  for (int& key : keys) key = (key & 0x7fffffff) % range;
  std::ranges::sort(keys);
  return keys;
}

void check_search(const std::vector<int>& needles, const std::vector<int>& keys, context_t& context) {
  BOOST_TEST_INFO_SCOPE(needles.size() << " needles among " << keys.size());
  const auto wanted = to_mem(needles, context);
  const auto among = to_mem(keys, context);
  const guarded_t<int> out(std::ssize(needles), 1, context);
  for (const bound_t bound : {bound_t::lower, bound_t::upper}) {
    std::vector<int> expected(needles.size());
    std::ranges::transform(needles, expected.begin(), [&](int needle) {
      return (bound == bound_t::lower ? std::ranges::lower_bound(keys, needle)
                                      : std::ranges::upper_bound(keys, needle)) -
             keys.begin();
    });
    sorted_search(wanted.data(), std::ssize(needles), among.data(), std::ssize(keys), out.data(), bound,
                  less<>{}, context);
    out.check(expected, "places");
  }
}

struct low_bit_t {
  static constexpr bool runs_on_host = true;
  __host__ __device__ int operator()(int64_t i) const { return i == 0 ? -1 : static_cast<int>(i & 1); }
};

struct device_less_t {
  __device__ bool operator()(int a, int b) const { return a < b; }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(searches)

BOOST_AUTO_TEST_CASE(integer_bins_are_exact) {
  constexpr int64_t most = std::numeric_limits<int64_t>::max();
  for_each_context([&](context_t& context) {
    for (const int count : {1, 2, 131, 300'001}) {
      const auto bytes = random_items<std::int8_t>(count, 1);
      check_histogram(bytes, 256, -128, 128, context);
      check_histogram(bytes, 7, -100, 31, context);
      check_histogram(bytes, 1'000, -3, 300, context);
      for (const int bins : {1, 255, 3'000, 100'000}) {
        check_histogram(random_items<int64_t>(count, 2), bins, -most, most - 5, context);
      }
    }
    // Both sides of every edge, in a range of 32 bits and in wider ones.
    for (const int64_t range : {int64_t{1'000}, int64_t{UINT32_MAX}, int64_t{1} << 32, most}) {
      std::vector<int64_t> edges{0};
      for (__int128_t bin = 0; bin <= 997; ++bin) {
        for (const int step : {-1, 0, 1}) edges.push_back(static_cast<int64_t>(bin * range / 997 - 7 + step));
      }
      check_histogram(edges, 997, -7, range - 7, context);
    }
    check_histogram(std::vector<int64_t>(50'000, 5), 100'000, 0, 100'000, context);
  });
}

BOOST_AUTO_TEST_CASE(a_float_just_under_the_upper_level_is_in_the_last_bin) {
  for_each_context([](context_t& context) {
    const auto in =
        to_mem(std::vector{-1.0F, std::nextafter(1.0F, 0.0F), 1.0F, NAN, INFINITY, -1.5F, 0.25F}, context);
    const guarded_t<int> out(4, 0, context);
    histogram(in.data(), 7, out.data(), 4, -1.0F, 1.0F, context);
    out.check({1, 0, 1, 1}, "counts");
  });
}

BOOST_AUTO_TEST_CASE(bins_from_an_index_with_the_count_on_the_device) {
  for_each_context([](context_t& context) {
    const auto count = fill(1'001, 1, context);
    const guarded_t<int64_t> out(3, 0, context);
    transform_histogram(low_bit_t{}, count_at(count.data(), 5'000), out.data(), 3, context);
    out.check({500, 500, 0}, "counts");
  });
}

BOOST_AUTO_TEST_CASE(histograms_past_32_bits_and_in_a_cramped_context, *gpu_only()) {
  standard_context_t context;
  const mem_t<int64_t> out(2, context);
  const graph_t graph =
      capture(context, [&] { transform_histogram(low_bit_t{}, int64_t{1} << 34, out.data(), 2, context); });
  graph.replay();
  BOOST_TEST(from_mem(out) == (std::vector{(int64_t{1} << 33) - 1, int64_t{1} << 33}));

  cramped_context_t cramped;
  check_histogram(random_items<std::int8_t>(100'000, 1), 256, -128, 128, cramped);
  for (const int bins : {500, 600})
    check_histogram(random_items<int64_t>(300'000, 2), bins, 0, INT64_MAX, cramped);
}

BOOST_AUTO_TEST_CASE(bounds_match_the_standard_librarys) {
  const int64_t many = detail::tuning::search_t{}.fenced_needles + 1;
  const std::vector<int> sorted = sorted_keys(many, 5'000, 1);
  std::vector<int> shuffled = sorted;
  std::ranges::shuffle(shuffled, std::mt19937(1));
  for_each_context([&](context_t& context) {
    for (const int keys : {0, 1, 1'000}) {
      for (const int needles : {0, 1, 777})
        check_search(sorted_keys(needles, 300, 1), sorted_keys(keys, 290, 2), context);
    }
    check_search(sorted, sorted_keys(20'000, 4'900, 2), context);
    check_search(shuffled, sorted_keys(3'000, 4'900, 2), context);
  });
}

BOOST_AUTO_TEST_CASE(a_join_gives_every_pair_of_equal_keys_in_order) {
  for_each_context([](context_t& context) {
    for (const auto& [left_count, right_count, range] : {std::tuple{0, 0, 1},
                                                         {0, 5, 3},
                                                         {5, 0, 3},
                                                         {3, 3, 1'000'000},
                                                         {300, 200, 1},
                                                         {3'000, 2'000, 2'500}}) {
      const std::vector<int> left = sorted_keys(left_count, range, 1);
      const std::vector<int> right = sorted_keys(right_count, range, 2);
      std::vector<match_t> expected;
      for (int i = 0; i < left_count; ++i) {
        for (int j = 0; j < right_count; ++j) {
          if (left[i] == right[j]) expected.push_back({i, j});
        }
      }
      const auto a = to_mem(left, context);
      const auto b = to_mem(right, context);
      const auto matches = inner_join(a.data(), left_count, b.data(), right_count, less<>{}, context);
      BOOST_TEST(first_difference(from_mem(matches), expected) == -1);
    }
  });
}

BOOST_AUTO_TEST_CASE(a_join_refuses_a_capture, *gpu_only()) {
  standard_context_t context;
  const auto keys = fill(1, 3, context);
  const auto join = [&] { return inner_join(keys.data(), 3, keys.data(), 3, less<>{}, context); };
  BOOST_CHECK_EXCEPTION(capture(context, join), cuda_error_t, says("capture"));
  BOOST_TEST(join().size() == 9U);
}

BOOST_AUTO_TEST_CASE(bad_arguments_are_refused) {
  for_each_context([](context_t& context) {
    const mem_t<int> ints(16, context);
    const mem_t<float> floats(1, context);
    int* const p = ints.data();
    const float* const x = floats.data();
    const auto refuses = [](const char* text, auto call) {
      BOOST_CHECK_EXCEPTION(call(), std::invalid_argument, says(text));
    };
    refuses("bins", [&] { histogram(x, 1, p, 0, 0.0F, 1.0F, context); });
    refuses("not below", [&] { histogram(x, 1, p, 4, 1.0F, NAN, context); });
    refuses("too wide", [&] { histogram(x, 1, p, 4, -3e38F, 3e38F, context); });
    refuses("counters cannot hold", [&] { histogram(x, int64_t{1} << 31, p, 4, 0.0F, 1.0F, context); });
    refuses("overlaps", [&] { sorted_search(p, 4, p + 8, 4, p + 9, bound_t::lower, less<>{}, context); });
    refuses("negative", [&] { sorted_search(p, 4, p + 8, -1, p + 4, bound_t::lower, less<>{}, context); });
    refuses("cannot hold",
            [&] { sorted_search(p, 4, p + 8, int64_t{1} << 31, p + 4, bound_t::lower, less<>{}, context); });
    if (context.is_host()) {
      refuses("host context",
              [&] { sorted_search(p, 4, p + 8, 4, p + 4, bound_t::lower, device_less_t{}, context); });
    }
  });
}

BOOST_AUTO_TEST_SUITE_END()
