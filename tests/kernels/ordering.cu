// The segmented sort and top-k, beside std::stable_sort. They share kernels, so they share a file, and a few
// combinations of key, value and order.

#include <gantry/alloc.hpp>
#include <gantry/kernels/segmented_sort.cuh>
#include <gantry/kernels/top_k.cuh>

#include "kernels/sorted_segments.cuh"
#include "support/graphs.hpp"
#include "support/stall.hpp"

using namespace gantry;
using namespace gantry::test;
using std::int64_t;

namespace {

constexpr cuda::std::greater<> greater;

/// Keys, their segments, and how a stable sort orders them.
template <class Key>
struct problem_t {
  std::vector<Key> keys;
  offsets_t offsets;
  std::vector<int> rows;

  int count() const { return static_cast<int>(keys.size()); }
  int segments() const { return static_cast<int>(offsets.size()) - 1; }
};

/// A few items lie after the last segment, if any lie before the first.
problem_t<float> floats(const offsets_t& offsets, keys_t kind) {
  auto keys = float_keys(offsets.back() + offsets.front() % 7, kind);
  auto rows = sorted_rows(keys, offsets, float_above);
  return {std::move(keys), offsets, std::move(rows)};
}

problem_t<card_t> deck(const offsets_t& offsets) {
  auto keys = cards(offsets.back());
  auto rows = sorted_rows(keys, offsets, by_rank_t{});
  return {std::move(keys), offsets, std::move(rows)};
}

template <class Key>
std::string describe(const problem_t<Key>& p) {
  return std::to_string(p.count()) + " keys in " + std::to_string(p.segments()) + " segments";
}

std::vector<int> numbers(int count) {
  std::vector<int> all(count);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

/// Sorts pairs whose values are their rows' numbers. Each bit of `in_place` is for one column.
template <class Key>
void check_pairs(const problem_t<Key>& p, auto offsets, auto compare, int in_place, context_t& context) {
  BOOST_TEST_INFO_SCOPE(describe(p) << ", in place " << in_place);
  const auto keys = to_mem(p.keys, context);
  const auto values = to_mem(numbers(p.count()), context);
  const auto keys_out =
      in_place & 1 ? keys.clone() : to_mem(picked(p.keys, std::vector(p.count(), 0)), context);
  const guarded_t<int> values_out(p.count(), 3, context);
  if (in_place & 2) copy(values_out.data(), values.data(), p.count(), context);
  segmented_sort_pairs(in_place & 1 ? keys_out.data() : keys.data(),
                       in_place & 2 ? values_out.data() : values.data(), p.count(), offsets, p.segments(),
                       keys_out.data(), values_out.data(), compare, context);
  values_out.check(p.rows, "values");
  BOOST_TEST(first_difference(from_mem(keys_out), picked(p.keys, p.rows)) == -1);
  BOOST_TEST(first_difference(from_mem(keys), p.keys) == -1);
}

void check_keys(const problem_t<float>& p, const int* offsets, context_t& context) {
  BOOST_TEST_INFO_SCOPE(describe(p));
  const auto keys = to_mem(p.keys, context);
  const guarded_t<float> out(p.count(), 1, context);
  segmented_sort(keys.data(), p.count(), offsets, p.segments(), out.data(), greater, context);
  out.check(picked(p.keys, p.rows), "keys alone");
  segmented_sort(keys.data(), p.count(), offsets, p.segments(), keys.data(), greater, context);
  BOOST_TEST(first_difference(from_mem(keys), picked(p.keys, p.rows)) == -1);
}

/// Checks `select(keys, values, indices)`, which takes the top `k` of each segment.
template <class Key>
void check_top(const problem_t<Key>& p, const Key& untouched, int k, context_t& context, auto select) {
  BOOST_TEST_INFO_SCOPE("top " << k << " of " << describe(p));
  std::vector<Key> expected_values;
  std::vector<int> expected_indices;
  for (int s = 0; s < p.segments(); ++s) {
    for (int place = p.offsets[s]; place < p.offsets[s] + k; ++place) {
      const bool exists = place < p.offsets[s + 1];
      expected_values.push_back(exists ? p.keys[p.rows[place]] : untouched);
      expected_indices.push_back(exists ? p.rows[place] - p.offsets[s] : -1);
    }
  }
  expected_values.push_back(untouched);
  const auto keys = to_mem(p.keys, context);
  const auto values = fill(untouched, std::ssize(expected_values), context);
  const guarded_t<int> indices(std::ssize(expected_indices), 1, context);
  select(keys.data(), values.data(), indices.data());
  indices.check(expected_indices, "indices");
  BOOST_TEST(first_difference(from_mem(values), expected_values) == -1);
}

void check_top_floats(const problem_t<float>& p, auto offsets, int k, context_t& context) {
  check_top(p, 77.5F, k, context, [&](float* keys, float* values, int* indices) {
    segmented_top_k(keys, p.count(), offsets, p.segments(), k, values, indices, greater, context);
  });
}

void check_flat_top(const problem_t<float>& p, int k, context_t& context) {
  check_top(p, 77.5F, k, context, [&](float* keys, float* values, int* indices) {
    top_k(keys, p.count(), k, values, indices, greater, context);
  });
}

/// One method of `top_k`, with a tuning of the test's choice, and without compiling the others.
template <class Key>
void by_sampling(auto input, int count, int k, Key* values, auto indices, auto compare, context_t& context,
                 const detail::tuning::sampling_t& sampling = {}) {
  const auto order = detail::ordering<Key>(compare);
  using call_t = detail::selection_t<Key, std::remove_const_t<decltype(order)>, detail::fixed_offsets_t,
                                     detail::winners_t<Key*, decltype(indices)>>;
  const call_t call{count, {{count}, 1}, {values, indices, k}, order};
  BOOST_TEST(detail::top_k_by_sampling(input, call, context, sampling));
}

/// Counts how often it is asked for each index.
struct counted_card_t {
  static constexpr bool runs_on_host = true;
  const card_t* cards;
  int* calls;

  __host__ __device__ card_t operator()(int64_t i) const {
    ++calls[i];
    return cards[i];
  }
};

void check_top_cards(const problem_t<card_t>& p, int k, context_t& context) {
  const auto offsets = to_mem(p.offsets, context);
  const auto calls = fill(0, p.count(), context);
  const auto flag = fill(0, 1, context);
  check_top(p, card_t(-1, -1), k, context, [&](card_t* keys, card_t* values, int* indices) {
    transform_segmented_top_k(counted_card_t{keys, calls.data()}, p.count(), offsets.data(), p.segments(), k,
                              values, indices, by_rank_t{flag.data()}, context);
  });
  BOOST_TEST(first_difference(from_mem(calls), std::vector(p.count(), 1)) == -1);
  BOOST_TEST(flag.at(0) == 0);
}

std::vector<offsets_t> ragged_shapes() {
  return {{0},
          {0, 0, 0},
          {0, 1},
          {10, 50, 80},
          {90},
          {0, 0, 5, 9'005, 9'005, 9'007},
          around_powers_of_two(8),
          around_powers_of_two(13, 1'001),
          around_powers_of_two(15, 3),
          offsets_of(600, [](int s) { return s * 7 % 600; }),
          power_law(700, 11),
          power_law(3'000, 12),
          offsets_of(20'000, [](int s) { return s % 7'000 == 1 ? 700 : s % 3; }),
          {0, 3, 200'003, 200'007},
          {77, 700'001}};
}

template <class Key>
struct by_first_word_t {
  static constexpr bool runs_on_host = true;
  __host__ __device__ bool operator()(const Key& a, const Key& b) const {
    return a.parts[0].scale % 100 < b.parts[0].scale % 100;
  }
};

/// It answers in a cycle whatever it is asked, and flags a key other than 0.
struct fickle_t {
  static constexpr bool runs_on_host = true;
  int* calls;
  int* flag;

  __host__ __device__ bool operator()(int a, int b) const {
    *flag |= a | b;
    return (*calls)++ % 3 != 0;
  }
};

/// It flags a key that `mostly_tied_t` does not give.
struct at_most_t {
  int* flag;

  __device__ bool operator()(int a, int b) const {
    if (min(a, b) < 1'000 || max(a, b) >= 3'000) *flag = 1;
    return a <= b;
  }
};

struct mostly_tied_t {
  __device__ int operator()(int64_t i) const {
    return i % 997 == 0 ? 1'000 + static_cast<int>(i % 1'999) : 2'000;
  }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(ordering)

BOOST_AUTO_TEST_CASE(segments_of_every_shape_are_sorted_stably) {
  int round = 0;
  for (const offsets_t& shape : ragged_shapes()) {
    for (const keys_t kind : {keys_t::any_bits, keys_t::ties}) {
      const auto p = floats(shape, kind);
      on_every_context([&](context_t& context) {
        const auto offsets = to_mem(shape, context);
        check_pairs(p, offsets.data(), greater, round++ % 4, context);
        check_keys(p, offsets.data(), context);
      });
    }
  }
}

BOOST_AUTO_TEST_CASE(rows_of_a_fixed_length_are_sorted) {
  for (const auto& [rows, length] :
       {std::pair{5, 0}, {3'001, 1}, {9'001, 24}, {33, 257}, {301, 1'000}, {3, 20'001}}) {
    const auto p = floats(rows_of(rows, length), keys_t::ties);
    on_every_context(
        [&](context_t& context) { check_pairs(p, fixed_length(length), greater, length % 4, context); });
  }
}

BOOST_AUTO_TEST_CASE(a_comparator_sees_only_real_keys) {
  for (const offsets_t& shape : {around_powers_of_two(12), around_powers_of_two(15)}) {
    const auto p = deck(shape);
    on_every_context([&](context_t& context) {
      const auto flag = fill(0, 1, context);
      check_pairs(p, to_mem(shape, context).data(), by_rank_t{flag.data()}, 3, context);
      BOOST_TEST(flag.at(0) == 0);
      for (const int k : {5, 100, 3'000}) check_top_cards(p, k, context);
    });
  }
}

BOOST_AUTO_TEST_CASE(wide_keys_are_sorted_and_selected) {
  using row_t = wide_t<136>;
  const offsets_t shape = around_powers_of_two(9);
  problem_t<row_t> p{random_items<row_t>(shape.back(), 1), shape, {}};
  p.rows = sorted_rows(p.keys, shape, by_first_word_t<row_t>{});
  for_each_context([&](context_t& context) {
    const auto offsets = to_mem(shape, context);
    check_pairs(p, offsets.data(), by_first_word_t<row_t>{}, 1, context);
    check_top(p, row_t{}, 7, context, [&](row_t* keys, row_t* values, int* indices) {
      segmented_top_k(keys, p.count(), offsets.data(), p.segments(), 7, values, indices,
                      by_first_word_t<row_t>{}, context);
    });
  });
}

BOOST_AUTO_TEST_CASE(top_k_is_the_start_of_a_stable_sort) {
  for (const int count : {0, 1, 99, 4'097, 70'001, 300'001}) {
    for (const keys_t kind : all_keys) {
      const auto p = floats({0, count}, kind);
      BOOST_TEST_INFO_SCOPE("keys of kind " << static_cast<int>(kind));
      on_every_context([&](context_t& context) {
        for (const int k : {0, 1, 100, 200, 300, 5'000}) check_flat_top(p, k, context);
      });
    }
  }
}

BOOST_AUTO_TEST_CASE(a_large_k_of_a_long_input, *gpu_only()) {
  caching_context_t context;
  for (const keys_t kind : {keys_t::any_bits, keys_t::ties, keys_t::ascending}) {
    const auto p = floats({0, 2'200'013}, kind);
    for (const int k : {100, 513, 10'000, 100'000, 140'000}) check_flat_top(p, k, context);
  }
}

BOOST_AUTO_TEST_CASE(an_unlucky_sample_costs_only_time, *gpu_only()) {
  using sampling_t = detail::tuning::sampling_t;
  caching_context_t context;
  // A threshold that is too high, a list that overflows, slices that overflow, and too few splitters.
  for (const sampling_t& sampling :
       {sampling_t{.margin = -5}, sampling_t{.list_per_k = 0},
        sampling_t{.slice_items = 3'000, .slice_capacity = 512}, sampling_t{.splitter_samples = 1}}) {
    for (const keys_t kind : all_keys) {
      const auto p = floats({0, 100'003}, kind);
      check_top(p, 77.5F, 9'000, context, [&](float* keys, float* values, int* indices) {
        by_sampling(detail::read_from(keys), p.count(), 9'000, values, indices, greater, context, sampling);
      });
    }
  }
}

BOOST_AUTO_TEST_CASE(a_large_k_of_computed_keys_and_a_comparator, *gpu_only()) {
  caching_context_t context;
  constexpr int k = 2'000;
  const auto p = deck({0, 70'001});
  const auto calls = fill(0, p.count() + 1, context);
  const auto select = [&](card_t* keys, card_t* values, int* indices, bool cheats = false) {
    by_sampling(detail::call_with_index(counted_card_t{keys, calls.data()}), p.count(), k, values, indices,
                by_rank_t{calls.data() + p.count(), cheats}, context);
  };
  check_top(p, card_t(-1, -1), k, context, select);

  const mem_t<card_t> values(k, context);
  const auto indices = fill(-2, k, context);
  select(to_mem(p.keys, context).data(), values.data(), indices.data(), /*cheats=*/true);
  const auto [least, most] = std::ranges::minmax(from_mem(indices));
  BOOST_TEST(least >= -1);
  BOOST_TEST(most < p.count());
  std::vector twice(p.count(), 2);
  twice.push_back(0);
  BOOST_TEST(first_difference(from_mem(calls), twice) == -1);
}

BOOST_AUTO_TEST_CASE(top_k_of_segments_of_every_shape) {
  int round = 0;
  for (const offsets_t& shape : ragged_shapes()) {
    for (const keys_t kind : {keys_t::any_bits, keys_t::ties, all_keys[2 + round++ % 4]}) {
      const auto p = floats(shape, kind);
      BOOST_TEST_INFO_SCOPE("keys of kind " << static_cast<int>(kind));
      on_every_context([&](context_t& context) {
        const auto offsets = to_mem(shape, context);
        for (const int k : {1, 7, 32, 33, 2'048, 2'049}) {
          if (k * p.segments() < 1'000'000) check_top_floats(p, offsets.data(), k, context);
        }
      });
    }
  }
}

BOOST_AUTO_TEST_CASE(top_k_of_rows) {
  int round = 0;
  for (const auto& [rows, length] :
       {std::pair{5, 0}, {1'001, 3}, {2'001, 64}, {777, 256}, {99, 1'000}, {30, 5'003}, {5, 50'257}}) {
    for (const keys_t kind : {keys_t::any_bits, all_keys[1 + round++ % 5]}) {
      const auto p = floats(rows_of(rows, length), kind);
      on_every_context([&](context_t& context) {
        for (const int k : {1, 2, 8, 50}) check_top_floats(p, fixed_length(length), k, context);
      });
    }
  }
}

BOOST_AUTO_TEST_CASE(counts_and_segments_on_the_device) {
  constexpr int bound = 150'000;
  const offsets_t all = rows_of(500, 300);
  for (const int used : {0, 1, 77}) {
    const auto rows = floats(rows_of(used, 300), keys_t::ties);
    const auto flat = floats({0, used * 300}, keys_t::ties);
    auto padded = rows.keys;
    padded.resize(bound, 1e30F);
    for_each_context([&](context_t& context) {
      const auto stored = to_mem(std::vector{used * 300, used}, context);
      const count_t count = count_at(stored.data(), bound);
      const count_t segments = count_at(stored.data() + 1, 500);
      const auto keys = to_mem(padded, context);
      const auto offsets = to_mem(all, context);
      for (const int k : {4, 100, 2'500}) {
        check_top(flat, 77.5F, k, context, [&](float* /*keys*/, float* values, int* indices) {
          top_k(keys.data(), count, k, values, indices, greater, context);
        });
      }
      const guarded_t<float> out(bound, 0, context);
      segmented_sort(keys.data(), count, offsets.data(), segments, out.data(), greater, context);
      out.check(picked(rows.keys, rows.rows), "sorted");

      std::vector<int> winners(used * 40);
      for (int i = 0; i < used * 40; ++i) winners[i] = rows.rows[i / 40 * 300 + i % 40] % 300;
      const guarded_t<int> indices(500 * 40, 0, context);
      segmented_top_k(keys.data(), count, fixed_length(300), segments, 40, out.data(), indices.data(),
                      greater, context);
      indices.check(winners, "rows");
    });
  }
}

BOOST_AUTO_TEST_CASE(whole_buffers_and_no_indices) {
  for_each_context([](context_t& context) {
    using floats_t = std::vector<float>;
    const auto keys = to_mem(floats_t{1, 5, 3, 5, 2, 4}, context);
    const mem_t<float> values(2, context);
    const mem_t<int> indices(2, context);
    top_k(keys, 2, values, indices, greater, context);
    BOOST_TEST(from_mem(indices) == (std::vector{1, 3}));
    segmented_top_k(keys, fixed_length(3), 1, values, indices, greater, context);
    BOOST_TEST(from_mem(indices) == (std::vector{1, 0}));
    top_k(keys.data() + 4, 2, 2, values.data(), static_cast<int*>(nullptr), greater, context);
    BOOST_TEST(from_mem(values) == (floats_t{4, 2}));
    segmented_sort(keys, to_mem(offsets_t{0, 3, 6}, context), greater, context);
    BOOST_TEST(from_mem(keys) == (floats_t{5, 3, 1, 5, 4, 2}));
    segmented_sort(keys, fixed_length(3), context);
    BOOST_TEST(from_mem(keys) == (floats_t{1, 3, 5, 2, 4, 5}));
    const auto rows = to_mem(std::vector{0, 1, 2, 3, 4, 5}, context);
    segmented_sort_pairs(keys, rows, to_mem(offsets_t{0, 4, 6}, context), context);
    BOOST_TEST(from_mem(rows) == (std::vector{0, 3, 1, 2, 4, 5}));
  });
}

BOOST_AUTO_TEST_CASE(the_largest_unsigned_index_stands_for_none) {
  for_each_context([](context_t& context) {
    const auto keys = fill(1.0F, 256, context);
    const mem_t<float> values(2, context);
    const mem_t<std::uint8_t> indices(2, context);
    top_k(keys.slice(0, 1), 2, values, indices, greater, context);
    BOOST_TEST(from_mem(indices) == (std::vector<std::uint8_t>{0, 255}));
    BOOST_CHECK_EXCEPTION(top_k(keys, 2, values, indices, greater, context), std::invalid_argument,
                          says("whose largest number stands for -1, cannot hold 256"));
  });
}

BOOST_AUTO_TEST_CASE(bad_arguments_are_refused) {
  for_each_context([](context_t& context) {
    const mem_t<float> keys(8, context);
    const mem_t<float> values(2, context);
    const mem_t<int> ints(8, context);
    float* const x = keys.data();
    int* const i = ints.data();
    using error_t = std::invalid_argument;
    BOOST_CHECK_EXCEPTION(top_k(x, 8, -1, values.data(), i, greater, context), error_t, says("negative"));
    BOOST_CHECK_EXCEPTION(top_k(x, 8, 2, x, i, greater, context), error_t, says("overlaps the input"));
    BOOST_CHECK_EXCEPTION(top_k(keys, 2, values, ints, greater, context), error_t, says("sizes differ"));
    BOOST_CHECK_EXCEPTION(top_k(x, int64_t{1} << 32, 0, values.data(), i, greater, context), error_t,
                          says("cannot hold"));
    BOOST_CHECK_EXCEPTION(segmented_top_k(x, 8, i, 1, 2, values.data(), i, greater, context), error_t,
                          says("overlaps the offsets"));
    BOOST_CHECK_EXCEPTION(segmented_sort_pairs(x, i, 8, i, 1, x, i, greater, context), error_t,
                          says("overlaps the offsets"));
    BOOST_CHECK_EXCEPTION(segmented_sort_pairs(keys, ints, fixed_length(3), greater, context), error_t,
                          says("no whole number"));
  });
}

BOOST_AUTO_TEST_CASE(bad_offsets_lose_no_row_and_do_no_harm) {
  on_every_context([](context_t& context) {
    for (const int n : {1'000, 200'000}) {
      const auto all = float_keys(n, keys_t::ties);
      for (const offsets_t& bad : std::vector<offsets_t>{{0, n * 7 / 10, n * 3 / 10, n},
                                                         {-5, n},
                                                         {0, n / 2, 2 * n},
                                                         {n, 0},
                                                         {0, n, 0, n, 0, n, 0, 200, 0, n}}) {
        const auto offsets = to_mem(bad, context);
        const int64_t segments = std::ssize(bad) - 1;
        const auto keys = to_mem(all, context);
        for (const int k : {3, 50, 2'500}) {
          const guarded_t<float> best(segments * k, 1, context);
          const guarded_t<int> indices(segments * k, 1, context);
          segmented_top_k(keys.data(), n, offsets.data(), segments, k, best.data(), indices.data(), greater,
                          context);
          best.check_guards(segments * k);
          indices.check_guards(segments * k);
        }
        const auto values = to_mem(numbers(n), context);
        segmented_sort_pairs(keys, values, offsets, greater, context);
        auto rows = from_mem(values);
        BOOST_TEST(first_difference(from_mem(keys), picked(all, rows)) == -1);
        std::ranges::sort(rows);
        BOOST_TEST(first_difference(rows, numbers(n)) == -1);
      }
    }
  });
}

BOOST_AUTO_TEST_CASE(a_comparator_that_is_no_order_still_selects_real_items, *gpu_only()) {
  caching_context_t context;
  const auto p = deck({0, 200, 3'000, 60'000});
  const auto offsets = to_mem(p.offsets, context);
  const auto keys = to_mem(p.keys, context);
  const auto calls = fill(0, p.count() + 1, context);
  for (const int k : {20, 100}) {
    const mem_t<card_t> values(3 * k, context);
    const mem_t<int> indices(3 * k, context);
    transform_segmented_top_k(counted_card_t{keys.data(), calls.data()}, p.count(), offsets.data(), 3, k,
                              values.data(), indices.data(), by_rank_t{calls.data() + p.count(), true},
                              context);
    const auto found = from_mem(indices);
    const auto best = from_mem(values);
    for (int i = 0; i < 3 * k; ++i) {
      if (found[i] != -1) BOOST_TEST(best[i].position == static_cast<short>(p.offsets[i / k] + found[i]));
    }
  }
  BOOST_TEST(calls.at(p.count()) == 0);
}

BOOST_AUTO_TEST_CASE(top_k_joins_only_the_lists_that_its_pieces_wrote, *gpu_only()) {
  standard_context_t context;
  const auto flag = fill(0, 1, context);
  const mem_t<int> values(39 * 4, context);
  const auto indices = fill(-1, 39 * 4, context);
  offsets_t bad = rows_of(39, 300);
  for (const auto& [at, offset] : {std::pair{17, 5}, {18, 1}, {25, 9}, {32, 4}, {35, 4}, {36, 5}, {39, 10}})
    bad[at] = offset * 10'000;
  const auto offsets = to_mem(bad, context);
  transform_segmented_top_k(mostly_tied_t{}, 100'000, offsets.data(), 39, 4, values.data(), indices.data(),
                            at_most_t{flag.data()}, context);
  BOOST_TEST(flag.at(0) == 0);

  cramped_context_t one_warp(32, 16'384);  // There `<=` can leave a piece with no winner.
  transform_top_k(mostly_tied_t{}, 400'000, 1, values.data(), indices.data(), at_most_t{flag.data()},
                  one_warp);
  one_warp.synchronize();
  BOOST_TEST(flag.at(0) == 0);
  BOOST_TEST((indices.at(0) >= -1 && indices.at(0) < 400'000));
}

BOOST_AUTO_TEST_CASE(a_comparator_whose_answers_vary_keeps_the_host_in_bounds, *host_only()) {
  host_context_t context;
  std::vector<int> keys(300, 1);
  std::fill_n(keys.begin() + 100, 100, 0);
  int calls = 0;
  int flag = 0;
  int* const inner = keys.data() + 100;
  segmented_sort(inner, 100, fixed_length(100), 1, inner, fickle_t{&calls, &flag}, context);
  BOOST_TEST(calls > 0);
  BOOST_TEST(flag == 0);
}

BOOST_AUTO_TEST_CASE(a_segmented_sort_needs_only_8_kib_of_shared_memory, *gpu_only()) {
  cramped_context_t context(32, 8'192);
  const auto p = floats(around_powers_of_two(13), keys_t::ties);
  check_pairs(p, to_mem(p.offsets, context).data(), greater, 0, context);
}

BOOST_AUTO_TEST_CASE(nothing_waits_and_graphs_replay, *gpu_only()) {
  caching_context_t context;
  for (const offsets_t& shape : {power_law(700, 11), around_powers_of_two(15)}) {
    const auto p = floats(shape, keys_t::ties);
    const auto offsets = to_mem(shape, context);
    const auto keys = to_mem(p.keys, context);
    const auto out = keys.clone();
    const auto sort = [&] {
      segmented_sort(keys.data(), p.count(), offsets.data(), p.segments(), out.data(), greater, context);
    };
    const graph_t graph = capture(context, sort);
    if (p.count() < 1 << 16) BOOST_TEST(launches_of(graph.graph()).size() == 1);
    for (int replay = 0; replay < 2; ++replay) {
      out.fill(0);
      graph.replay();
      BOOST_TEST(first_difference(from_mem(out), picked(p.keys, p.rows)) == -1);
    }
    check_top(p, 77.5F, 9, context, [&](float* in, float* values, int* indices) {
      const auto select = [&] {
        segmented_top_k(in, p.count(), offsets.data(), p.segments(), 9, values, indices, greater, context);
      };
      capture(context, select).replay();
    });
    sort();  // The pool grows here, which may wait.
    const stall_t stall(context.stream());
    sort();
    BOOST_TEST(stall.holding());
  }
}

BOOST_AUTO_TEST_CASE(each_path_once_for_the_sanitizers, *gpu_only()) {
  caching_context_t context;
  for (const offsets_t& shape : {around_powers_of_two(12, 3), offsets_t{1, 8, 99, 700, 3'000, 40'000}}) {
    const auto p = floats(shape, keys_t::ties);
    const auto offsets = to_mem(shape, context);
    check_pairs(p, offsets.data(), greater, 3, context);
    check_keys(p, offsets.data(), context);
    for (const int k : {6, 300}) check_top_floats(p, offsets.data(), k, context);
  }
  for (const int k : {100, 700}) check_flat_top(floats({0, 70'001}, keys_t::hill), k, context);
  check_top_floats(floats(rows_of(300, 700), keys_t::ties), fixed_length(700), 40, context);
}

BOOST_AUTO_TEST_SUITE_END()
