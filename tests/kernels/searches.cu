// Histogram, sorted search, inner join and merge.

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

#include <gantry/kernels/histogram.cuh>
#include <gantry/kernels/inner_join.cuh>
#include <gantry/kernels/merge.cuh>
#include <gantry/kernels/sorted_search.cuh>

#include "kernels/checks.cuh"
#include "support/graphs.hpp"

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

std::vector<int> shuffled(std::vector<int> items) {
  std::ranges::shuffle(items, std::mt19937(1));
  return items;
}

/// The keys lie `skipped` items into their block, and end with it.
template <class Key = int>
void check_search(const std::vector<int>& needles, std::vector<int> keys, context_t& context,
                  int skipped = 0) {
  BOOST_TEST_INFO_SCOPE(needles.size()
                        << " needles among " << keys.size() << " of " << sizeof(Key) << " bytes");
  const auto wanted = to_mem(needles, context);
  const auto among = to_mem(std::vector<Key>(keys.begin(), keys.end()), context);
  keys.erase(keys.begin(), keys.begin() + skipped);
  const guarded_t<int> out(std::ssize(needles), 1, context);
  for (const bound_t bound : {bound_t::lower, bound_t::upper}) {
    std::vector<int> expected(needles.size());
    std::ranges::transform(needles, expected.begin(), [&](int needle) {
      const int* const first = keys.data();
      return std::lower_bound(first, first + keys.size(),
                              needle + static_cast<int>(bound == bound_t::upper)) -
             first;
    });
    sorted_search(wanted.data(), std::ssize(needles), among.data() + skipped, std::ssize(keys), out.data(),
                  bound, less<>{}, context);
    out.check(expected, "places");
  }
}

/// Searches for each kind of float among them all. Only the two zeros are equal.
template <class Compare>
void check_float_bounds(bound_t bound, context_t& context) {
  using limits_t = std::numeric_limits<float>;
  std::vector<float> keys;
  for (const float x :
       {0.0F, limits_t::denorm_min(), 1.0F, limits_t::infinity(), std::bit_cast<float>(INT32_MAX)}) {
    keys.insert(keys.begin(), -x);
    keys.push_back(x);
  }
  if (!std::is_same_v<Compare, less<>>) std::ranges::reverse(keys);
  const auto in = to_mem(keys, context);
  const guarded_t<int> out(10, 1, context);
  sorted_search(in.data(), 10, in.data(), 10, out.data(), bound, Compare{}, context);
  out.check(bound == bound_t::lower ? std::vector{0, 1, 2, 3, 4, 4, 6, 7, 8, 9}
                                    : std::vector{1, 2, 3, 4, 6, 6, 7, 8, 9, 10},
            "places");
}

/// Enough needles for a tree over any keys.
constexpr int many = detail::tuning::search_t{}.tree_needles_in_l1 + 1;

/// `right_bound` is what the form with a capacity is told of a count that is on the device.
void check_join(const std::vector<int>& left, const std::vector<int>& right, context_t& context,
                int64_t right_bound = 0) {
  BOOST_TEST_INFO_SCOPE(left.size() << " rows joined to " << right.size());
  std::vector<match_t> expected;
  for (int64_t i = 0; i < std::ssize(left); ++i) {
    for (const int& key : std::ranges::equal_range(right, left[i]))
      expected.push_back({i, &key - right.data()});
  }
  const auto a = to_mem(left, context);
  auto b = to_mem(right, context);
  BOOST_TEST(first_difference(from_mem(inner_join(a, b, context)), expected) == -1);

  const int64_t all = std::ssize(expected);
  const auto counts = to_mem(std::vector<int64_t>{std::ssize(left), std::ssize(right), -1}, context);
  b.resize(std::max(right_bound, std::ssize(right)));
  for (const int64_t capacity : {all + 9, all * 2 / 3, int64_t{0}}) {
    const guarded_t<match_t> out(capacity, 1, context);
    inner_join(a.data(), count_at(counts.data(), std::ssize(a)), b.data(),
               count_at(counts.data() + 1, std::ssize(b)), out.data(), capacity, less<>{}, counts.data() + 2,
               context);
    expected.resize(std::min(all, capacity));
    out.check(expected, "as many as fit");
    BOOST_TEST(counts.at(2) == all);
  }
}

/// Sees an item as its first word.
struct by_first_word_t {
  static constexpr bool runs_on_host = true;

  template <class T>
  __host__ __device__ bool operator()(const T& a, const T& b) const {
    return *reinterpret_cast<const int*>(&a) < *reinterpret_cast<const int*>(&b);
  }
};

/// Merges keys that start with words from [0, range), alone and with values.
template <class Key, class Value>
void check_merge(int a_count, int b_count, int range, context_t& context) {
  BOOST_TEST_INFO_SCOPE(a_count << " and " << b_count << " keys of " << sizeof(Key) << " bytes, below "
                                << range);
  const int count = a_count + b_count;
  auto words = sorted_keys(a_count, range, 1);
  std::ranges::copy(sorted_keys(b_count, range, 2), std::back_inserter(words));
  auto keys = random_items<Key>(count, 3);
  const auto values = random_items<Value>(count, 4);
  for (int i = 0; i < count; ++i) std::memcpy(static_cast<void*>(&keys[i]), &words[i], sizeof(int));
  std::vector<Key> merged_keys;
  std::vector<Value> merged_values;
  for (int i = 0, j = a_count; i < a_count || j < count;) {
    int& next = i == a_count || (j < count && words[j] < words[i]) ? j : i;
    merged_keys.push_back(keys[next]);
    merged_values.push_back(values[next++]);
  }

  const auto k = to_mem(keys, context);
  const auto v = to_mem(values, context);
  const guarded_t<Key> keys_out(count, 1, context);
  const guarded_t<Value> values_out(count, 2, context);
  merge_pairs(k.data(), v.data(), a_count, k.data() + a_count, v.data() + a_count, b_count, keys_out.data(),
              values_out.data(), by_first_word_t{}, context);
  keys_out.check(merged_keys, "keys");
  values_out.check(merged_values, "values");
  if constexpr (std::is_same_v<Key, int>) {
    const guarded_t<int> out(count + b_count, 0, context);
    const auto on_device = fill(a_count, 1, context);
    gantry::merge(k.data(), count_at(on_device.data(), count), k.data() + a_count, b_count, out.data(),
                  by_first_word_t{}, context);
    out.check(merged_keys, "keys alone");
  }
}

struct low_bit_t {
  static constexpr bool runs_on_host = true;
  __host__ __device__ int operator()(int64_t i) const { return i == 0 ? -1 : static_cast<int>(i & 1); }
};

struct device_less_t {
  __device__ bool operator()(int a, int b) const { return a < b; }
};

struct probe_t {
  int key;
  __host__ __device__ friend bool operator<(probe_t a, int b) { return a.key < b; }
  __host__ __device__ friend bool operator<(int a, probe_t b) { return a < b.key; }
};
struct length_t {
  double metres;
  __host__ __device__ operator double() const { return metres; }  // NOLINT(*-explicit-constructor)
};

void search_descending(const mem_t<int>& keys, int* places, context_t& context) {
  const auto greater = [] __device__(int a, int b) { return a > b; };
  sorted_search(keys.data(), keys.size(), keys.data(), keys.size(), places, bound_t::lower, greater, context);
}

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
  const std::vector<int> sorted = sorted_keys(many, 500'000, 1);
  const std::vector<int> anywhere = shuffled(sorted);
  std::vector<int> nearly = sorted;
  for (int i = 0; i + 300 < many; i += 1'001) std::swap(nearly[i], nearly[i + i % 300]);
  const std::vector<int> keys = sorted_keys(300'003, 490'000, 2);
  for_each_context([&](context_t& context) {
    for (const int few : {0, 1, 1'000}) {
      for (const int needles : {0, 1, 777})
        check_search(sorted_keys(needles, 300, 1), sorted_keys(few, 290, 2), context);
    }
    check_search(sorted, keys, context);
    check_search(nearly, keys, context, 1);
    check_search(anywhere, keys, context, 3);
  });
}

BOOST_AUTO_TEST_CASE(a_device_lambda_may_compare_without_declaring_its_result, *gpu_only()) {
  standard_context_t context;
  const auto keys = to_mem(std::vector{9, 4, 4, 1}, context);
  const guarded_t<int> places(4, 0, context);
  search_descending(keys, places.data(), context);
  places.check({0, 1, 1, 3}, "places");
}

BOOST_AUTO_TEST_CASE(a_needle_of_class_type_keeps_its_operator, *gpu_only()) {
  standard_context_t context;
  const mem_t<int> places(2, context);
  sorted_search(to_mem(std::vector<probe_t>{{4}, {5}}, context), to_mem(std::vector{1, 4, 4, 9}, context),
                places, bound_t::lower, context);
  BOOST_TEST(from_mem(places) == (std::vector{1, 3}));
}

BOOST_AUTO_TEST_CASE(a_needle_that_converts_to_a_number_is_not_cut_to_the_keys_type) {
  for_each_context([](context_t& context) {
    const mem_t<int> places(2, context);
    sorted_search(to_mem(std::vector<length_t>{{4}, {4.5}}, context),
                  to_mem(std::vector{1, 4, 4, 9}, context), places, bound_t::lower, context);
    BOOST_TEST(from_mem(places) == (std::vector{1, 3}));
  });
}

BOOST_AUTO_TEST_CASE(floats_are_found_in_the_order_of_a_sort) {
  for_each_context([](context_t& context) {
    for (const bound_t bound : {bound_t::lower, bound_t::upper}) {
      check_float_bounds<less<>>(bound, context);
      check_float_bounds<cuda::std::greater<>>(bound, context);
    }
  });
}

BOOST_AUTO_TEST_CASE(trees_of_every_height_and_windows_of_every_width, *gpu_only()) {
  const std::vector<int> sorted = sorted_keys(many, 500'000, 1);
  const std::vector<int> anywhere = shuffled(sorted);
  cramped_context_t cramped;
  for (const int keys : {259, 8'192, 140'001}) {
    check_search(anywhere, sorted_keys(keys, 490'000, 2), cramped, keys % 7);
    check_search<int64_t>(anywhere, sorted_keys(keys, 490'000, 2), cramped, keys % 7);
  }
  standard_context_t whole_card;  // The fewest needles for a tree get small blocks and a small top.
  check_search(std::vector(anywhere.begin(), anywhere.begin() + detail::tuning::search_t{}.tree_needles),
               sorted_keys(140'001, 490'000, 2), whole_card);
  standard_context_t one_block({.max_blocks = 1});  // It has needles enough to copy the top's first levels.
  check_search(anywhere, sorted_keys(259, 490'000, 2), one_block);
  check_search<int64_t>(anywhere, sorted_keys(140'001, 490'000, 2), one_block);
  std::vector<int> clustered = sorted_keys(1'000'000, 1'000, 2);
  for (int& key : clustered) key = key * key * key / 2'000;
  check_search(sorted_keys(20'000, 500'000, 1), clustered, one_block);
  check_search(sorted, sorted_keys(9, 490'000, 2), one_block);
}

BOOST_AUTO_TEST_CASE(a_join_gives_every_pair_of_equal_keys_in_order) {
  for_each_context([](context_t& context) {
    for (const auto& [left_count, right_count, range] : {std::tuple{0, 0, 1},
                                                         {0, 5, 3},
                                                         {5, 0, 3},
                                                         {3, 3, 1'000'000},
                                                         {300, 200, 1},
                                                         {2, 100'000, 3},
                                                         {3'000, 2'000, 2'500}}) {
      check_join(sorted_keys(left_count, range, 1), sorted_keys(right_count, range, 2), context);
    }
    check_join(shuffled(sorted_keys(many, 900'000, 1)), sorted_keys(40'000, 900'000, 2), context);
  });
}

BOOST_AUTO_TEST_CASE(a_join_counts_runs_of_every_short_length) {
  std::vector<int> left(5'120);
  std::iota(left.begin(), left.end(), 0);
  for_each_context([&](context_t& context) {
    for (int longest = 1; longest <= 10; ++longest) {
      std::vector<int> right;
      for (const int key : left) right.insert(right.end(), key % (longest + 1), key);
      check_join(left, right, context);
    }
  });
}

BOOST_AUTO_TEST_CASE(a_join_notes_fewer_matches_beside_more_right_rows, *gpu_only()) {
  standard_context_t context;
  for (const int64_t bound : {int64_t{1} << 29, int64_t{1} << 31})
    check_join(sorted_keys(3'000, 500, 1), sorted_keys(2'000, 500, 2), context, bound);
}

BOOST_AUTO_TEST_CASE(a_join_to_an_unsorted_side_writes_every_match_that_it_counts) {
  constexpr int rows = 300;
  constexpr int capacity = rows * rows;
  const auto is_in_range = [](const match_t& match) {
    return std::min(match.left, match.right) >= 0 && std::max(match.left, match.right) < rows;
  };
  for_each_context([&](context_t& context) {
    const auto count = fill(rows, 1, context);
    const mem_t<int64_t> matched(1, context);
    const mem_t<std::uint8_t> keys(1 << 30, context);
    for (int seed = 0; seed < 20; ++seed) {
      auto items = random_items<std::uint8_t>(rows, seed);
      for (std::uint8_t& item : items) item %= 5;
      copy(keys.data(), items.data(), rows, context);
      // These leave a row's count 23, 3, 2 and 30 bits.
      for (const int bound : {rows, 1 << 28, 1 << 29, 1 << 30}) {
        BOOST_TEST_INFO_SCOPE("seed " << seed << ", bound " << bound);
        const auto out = fill(match_t{-1, -1}, capacity, context);
        inner_join(keys.data(), rows, keys.data(), count_at(count.data(), bound), out.data(), capacity,
                   less<>{}, matched.data(), context);
        BOOST_TEST(std::ranges::count_if(from_mem(out), is_in_range) == matched.at(0));
      }
    }
  });
}

BOOST_AUTO_TEST_CASE(counts_on_the_device_stop_short_of_their_bounds) {
  for_each_context([](context_t& context) {
    const auto x = to_mem(std::vector{1, 2, 2, 4, 4, 4}, context);
    const auto counts = to_mem(std::vector<int64_t>{4, 5, -1}, context);
    const count_t four = count_at(counts.data(), 6);
    const count_t five = count_at(counts.data() + 1, 6);
    const guarded_t<int> places(6, 0, context);
    const guarded_t<int> merged(12, 0, context);
    const guarded_t<match_t> matches(9, 0, context);
    const auto work = [&] {
      sorted_search(x.data(), four, x.data(), five, places.data(), bound_t::upper, less<>{}, context);
      gantry::merge(x.data(), four, x.data(), five, merged.data(), by_first_word_t{}, context);
      inner_join(x.data(), four, x.data(), five, matches.data(), 9, less<>{}, counts.data() + 2, context);
    };
    context.is_host() ? work() : capture(context, work).replay();
    places.check({1, 3, 3, 5}, "places");
    merged.check({1, 1, 2, 2, 2, 2, 4, 4, 4}, "merged");
    matches.check({{0, 0}, {1, 1}, {1, 2}, {2, 1}, {2, 2}, {3, 3}, {3, 4}}, "matches");
    BOOST_TEST(counts.at(2) == 7);
    inner_join(x, x, mem_t<match_t>(1, context), less<>{}, counts.slice(2, 1), context);
    BOOST_TEST(counts.at(2) == 14);
  });
}

BOOST_AUTO_TEST_CASE(merge_takes_ties_from_the_first_input) {
  for_each_context([](context_t& context) {
    for (const auto& [a, b] : {std::pair{0, 0}, {0, 9}, {9, 0}, {1, 20'000}, {170'001, 230'002}}) {
      for (const int range : {3, 100'000}) {
        check_merge<int, int64_t>(a, b, range, context);
        check_merge<triangle_t<std::uint32_t>, std::uint8_t>(a / 3, b / 3, range, context);
      }
    }
    check_merge<wide_t<1024>, wide_t<1024>>(301, 200, 100, context);
  });
}

BOOST_AUTO_TEST_CASE(merge_keeps_to_a_contexts_caps_and_stays_in_bounds_on_unsorted_keys, *gpu_only()) {
  cramped_context_t cramped;
  check_merge<int, int64_t>(500'001, 300'002, 100'000, cramped);
  standard_context_t capped({.max_threads_per_block = 64, .max_blocks = 8});
  check_merge<int, int64_t>(500'001, 300'002, 100'000, capped);
  const auto junk = to_mem(random_items<int>(300'000, 1), capped);
  const guarded_t<int> out(600'000, 1, capped);
  const graph_t graph = capture(capped, [&] {
    gantry::merge(junk.data(), 300'000, junk.data(), 300'000, out.data(), by_first_word_t{}, capped);
  });
  for (const launch_plan_t& plan : launches_of(graph.graph()))
    BOOST_TEST((plan.grid.x <= 8 && plan.block.x <= 64));
  graph.replay();
  out.check_guards(600'000);
}

BOOST_AUTO_TEST_CASE(a_merge_and_a_search_past_32_bits, *gpu_only()) {
  standard_context_t context;
  constexpr int64_t half = (int64_t{1} << 31) + 3;
  const auto in = fill(1, half, context);
  in.slice(0, 1).fill(0);
  in.slice(half - 2, 2).fill(2);
  const mem_t<int> out(2 * half, context);
  gantry::merge(in, in, out, by_first_word_t{}, context);
  BOOST_TEST(from_mem(out.slice(0, 3)) == (std::vector{0, 0, 1}));
  const auto matches = inner_join(fill(2, 1, context), out, context);
  BOOST_TEST((matches.size() == 4 && matches.at(0).right == 2 * half - 4));
}

BOOST_AUTO_TEST_CASE(each_path_once_for_the_sanitizers, *gpu_only()) {
  standard_context_t context({.max_blocks = 4});
  check_join(sorted_keys(9'000, 5'000, 1), sorted_keys(4'000, 5'000, 2), context);
  check_merge<int, int64_t>(3'001, 2'002, 1'000, context);
  check_merge<int, int64_t>(30'001, 20'002, 1'000, context);
  check_merge<triangle_t<std::uint32_t>, std::uint8_t>(3'001, 2'002, 1'000, context);
  for (const int samples : {100, 50'000}) {  // One block clears few bins itself.
    for (const int bins : {7, 4'000, 100'000})
      check_histogram(random_items<int64_t>(samples, 2), bins, 0, INT64_MAX, context);
  }
  auto needles = to_mem(shuffled(sorted_keys(3'000, 50'000, 1)), context);
  const auto count = fill(3'000, 1, context);
  needles.resize(many);  // A tree is planned for the bound.
  const auto keys = to_mem(sorted_keys(40'001, 50'000, 2), context);
  sorted_search(needles.data(), count_at(count.data(), many), keys.data() + 1, 40'000,
                mem_t<int>(many, context).data(), bound_t::lower, less<>{}, context);
  context.synchronize();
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
    refuses("overlaps", [&] { gantry::merge(p, 4, p + 4, 4, p, by_first_word_t{}, context); });
    auto* const pairs = reinterpret_cast<match_t*>(p + 8);
    auto* const matched = reinterpret_cast<int64_t*>(p + 4);
    refuses("overlaps", [&] { inner_join(p, 4, p, 9, pairs, 1, less<>{}, matched, context); });
    refuses("negative", [&] { inner_join(p, 4, p, 4, pairs, -1, less<>{}, matched, context); });
    if (context.is_host()) {
      refuses("host context",
              [&] { sorted_search(p, 4, p + 8, 4, p + 4, bound_t::lower, device_less_t{}, context); });
    }
  });
}

BOOST_AUTO_TEST_SUITE_END()
