// CUB is slow to compile, so these cases share a few combinations of key, value and order.

#include <algorithm>

#include <cmath>
#include <future>
#include <limits>
#include <numeric>

#include <gantry/alloc.hpp>
#include <gantry/alloc/caching_context.hpp>
#include <gantry/sort.cuh>

#include "kernels/checks.cuh"
#include "kernels/traffic.cuh"
#include "support/stall.hpp"

using namespace gantry;
using namespace gantry::test;
using cuda::std::greater;
using cuda::std::less;
using std::int64_t;
using std::uint8_t;

namespace {

/// As `<`, with a NaN beyond the infinity of its sign.
bool float_before(float a, float b) {
  const auto place = [](float x) {
    return std::isnan(x) ? std::pair(std::copysign(1.0F, x), 0.0F) : std::pair(0.0F, x);
  };
  return place(a) < place(b);
}

/// Keys with many ties, both zeros and both infinities. Each value is its row's number.
struct table_t {
  std::vector<float> keys;
  std::vector<int> values;

  explicit table_t(int64_t count, bool nans = true) : values(count) {
    constexpr float inf = std::numeric_limits<float>::infinity();
    const float odd[] = {0.0F, -0.0F, inf, -inf, nans ? NAN : 1, nans ? -NAN : 1};
    for (const std::uint16_t bits : random_items<std::uint16_t>(count, count)) {
      keys.push_back(bits % 16 == 0 ? odd[bits / 16 % 6] : static_cast<float>(bits >> 6) / 4 - 128);
    }
    std::iota(values.begin(), values.end(), 0);
  }

  table_t sorted(const std::vector<int>& offsets) const {
    std::vector<int> order(keys.size());
    std::iota(order.begin(), order.end(), 0);
    for (std::size_t s = 0; s + 1 < offsets.size(); ++s) {
      std::stable_sort(order.begin() + offsets[s], order.begin() + offsets[s + 1],
                       [&](int a, int b) { return float_before(keys[a], keys[b]); });
    }
    table_t result = *this;
    for (std::size_t i = 0; i < order.size(); ++i) {
      result.keys[i] = keys[order[i]];
      result.values[i] = values[order[i]];
    }
    return result;
  }
};

/// Runs `sort(keys, values, keys_out, values_out)` with each column apart and in place.
void check_sort(const table_t& in, const table_t& expected, context_t& context, auto sort) {
  const int64_t count = std::ssize(in.keys);
  for (const int in_place : {0, 1, 2, 3}) {
    BOOST_TEST_INFO_SCOPE(count << " rows, in place " << in_place);
    const auto keys = to_mem(in.keys, context);
    const auto values = to_mem(in.values, context);
    const guarded_t<float> keys_out(count, 1, context);
    const guarded_t<int> values_out(count, 3, context);
    if (in_place & 1) copy(keys_out.data(), keys.data(), count, context);
    if (in_place & 2) copy(values_out.data(), values.data(), count, context);
    sort(in_place & 1 ? keys_out.data() : keys.data(), in_place & 2 ? values_out.data() : values.data(),
         keys_out.data(), values_out.data());
    keys_out.check(expected.keys, "keys");
    values_out.check(expected.values, "values");
    BOOST_TEST(first_difference(from_mem(keys), in.keys) == -1);
  }
}

/// Every context but the capped one, which CUB's calls refuse.
void for_each_full_context(const std::function<void(context_t&)>& check) {
  for_each_context([&](context_t& context) {
    if (dynamic_cast<small_context_t*>(&context) == nullptr) check(context);
  });
}

std::vector<int> offsets_of(const std::vector<int>& lengths) { return serial_folds(lengths, 0, std::plus{}); }

/// It has no default constructor and no assignment.
struct card_t {
  card_t(short rank, short position) : rank(rank), position(position) {}  // NOLINT(*-shadow)
  const short rank;
  const short position;
  const short mark = 0x5eed;
};

/// Flags any operand that is not a card.
struct by_rank_t {
  static constexpr bool runs_on_host = true;
  int* flag;
  __host__ __device__ bool operator()(const card_t& a, const card_t& b) const {
    if (a.mark != 0x5eed || b.mark != 0x5eed) *flag = 1;
    return a.rank < b.rank;
  }
};

struct by_first_word_t {
  static constexpr bool runs_on_host = true;
  __host__ __device__ bool operator()(const wide_t<1024>& a, const wide_t<1024>& b) const {
    return a.parts[0].scale % 100 < b.parts[0].scale % 100;
  }
};

struct hashed_byte_t {
  uint8_t* bytes;
  __device__ void operator()(int64_t i) const { bytes[i] = static_cast<uint8_t>(i * 0x9e3779b1U >> 20); }
};

struct ascent_t {
  const uint8_t* bytes;
  __device__ int operator()(int64_t i) const { return static_cast<int>(bytes[i] < bytes[i + 1]); }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(sorts)

BOOST_AUTO_TEST_CASE(radix_sort_is_stable_and_orders_every_float) {
  for_each_full_context([](context_t& context) {
    for (const int count : {0, 1, 33, 4'865, 40'001}) {
      const table_t in(count);
      check_sort(in, in.sorted({0, count}), context,
                 [&](float* keys, int* values, float* keys_out, int* values_out) {
                   sort_pairs(keys, values, count, keys_out, values_out, std::less{}, context);
                 });
    }
  });
}

BOOST_AUTO_TEST_CASE(keys_alone_descend_in_a_buffer_and_into_a_wider_type) {
  for_each_full_context([](context_t& context) {
    auto items = random_items<uint8_t>(30'000, 1);
    const auto bytes = to_mem(items, context);
    const mem_t<int> wide(items.size(), context);
    std::ranges::sort(items, std::greater{});
    gantry::sort(bytes.data(), 30'000, wide.data(), greater<>{}, context);
    BOOST_TEST(std::ranges::equal(from_mem(wide), items));
    gantry::sort(bytes, greater<>{}, context);
    BOOST_TEST(first_difference(from_mem(bytes), items) == -1);
  });
}

BOOST_AUTO_TEST_CASE(merge_sort_is_stable_and_compares_only_real_keys) {
  for_each_context([](context_t& context) {
    for (const int count : {1, 2, 257, 30'001}) {
      std::vector<card_t> cards;
      for (const uint8_t rank : random_items<uint8_t>(count, count)) cards.emplace_back(rank, cards.size());
      std::vector<card_t> expected;
      for (int rank = 0; rank < 256; ++rank) {
        for (const card_t& card : cards) {
          if (card.rank == rank) expected.push_back(card);
        }
      }
      const auto deck = to_mem(cards, context);
      const auto flag = fill(0, 1, context);
      gantry::sort(deck, by_rank_t{flag.data()}, context);
      BOOST_TEST(first_difference(from_mem(deck), expected) == -1);
      BOOST_TEST(from_mem(flag)[0] == 0);
    }
  });
}

BOOST_AUTO_TEST_CASE(merge_sorts_are_right_on_threads_beside_traffic_to_the_host, *gpu_only()) {
  const auto sort_often = [](int count) {
    const std::vector starts{0, count / 3, count};
    const table_t in(count);
    const table_t expected = in.sorted(starts);
    caching_context_t context;
    const auto offsets = to_mem(starts, context);
    const auto keys = to_mem(in.keys, context);
    const auto values = to_mem(in.values, context);
    const auto keys_out = keys.clone();
    const auto values_out = values.clone();
    bool right = true;
    for (int round = 0; round < 30 && right; ++round) {
      segmented_sort_pairs(keys.data(), values.data(), count, offsets.data(), 2, keys_out.data(),
                           values_out.data(), less<>{}, context);
      right = from_mem(values_out) == expected.values;
    }
    return right;
  };
  const traffic_t traffic;
  std::vector<std::future<bool>> threads;
  for (const int count : {16'384, 70'001, 300'001, 1'000'001})
    threads.push_back(std::async(std::launch::async, sort_often, count));
  for (auto& thread : threads) BOOST_TEST(thread.get());
}

BOOST_AUTO_TEST_CASE(each_path_once_for_the_sanitizers, *gpu_only()) {
  caching_context_t roomy;
  caching_context_t capped({.max_threads_per_block = 96, .max_blocks = 3});
  const std::vector starts{0, 7'001};
  const table_t in(starts.back());
  for (context_t* context : {&roomy, &capped}) {
    const auto offsets = to_mem(starts, *context);
    check_sort(in, in.sorted(starts), *context,
               [&](float* keys, int* values, float* keys_out, int* values_out) {
                 segmented_sort_pairs(keys, values, starts.back(), offsets.data(), 1, keys_out, values_out,
                                      less<>{}, *context);
               });
  }
}

BOOST_AUTO_TEST_CASE(rows_of_two_kibibytes) {
  using row_t = wide_t<1024>;
  for_each_full_context([](context_t& context) {
    std::vector<row_t> rows = random_items<row_t>(3'000, 1);
    const auto keys = to_mem(rows, context);
    const auto values = to_mem(rows, context);
    std::ranges::stable_sort(rows, by_first_word_t{});
    for (const int first : {0, 1'500}) {
      sort_pairs(keys.data() + first, values.data() + first, 1'500, keys.data() + first,
                 values.data() + first, by_first_word_t{}, context);
    }
    const guarded_t<row_t> keys_out(3'000, 1, context);
    const guarded_t<row_t> values_out(3'000, 0, context);
    merge_pairs(keys.data(), values.data(), 1'500, keys.data() + 1'500, values.data() + 1'500, 1'500,
                keys_out.data(), values_out.data(), by_first_word_t{}, context);
    keys_out.check(rows, "keys");
    values_out.check(rows, "values");
  });
}

BOOST_AUTO_TEST_CASE(segments_of_every_shape) {
  std::vector<int> mixed;
  for (const uint8_t bits : random_items<uint8_t>(1'000, 5))
    mixed.push_back(bits % 4 == 0 ? 0 : 900 / (bits + 1));
  const std::vector<int> many = offsets_of(mixed);
  for_each_full_context([&](context_t& context) {
    // The last two leave items outside all segments.
    for (const auto& [count, starts] : {std::pair{many.back(), many},
                                        {0, {0}},
                                        {0, {0, 0, 0}},
                                        {1, {0, 1}},
                                        {9'007, {0, 0, 5, 9'005, 9'005, 9'007}},
                                        {20'007, {0, 3, 20'003, 20'007}},
                                        {90, {10, 50, 80}},
                                        {90, {0}}}) {
      const auto offsets = to_mem(starts, context);
      for (const bool nans : {false, true}) {
        const table_t in(count, nans);
        check_sort(in, in.sorted(starts), context,
                   [&](float* keys, int* values, float* keys_out, int* values_out) {
                     segmented_sort_pairs(keys, values, count, offsets.data(), std::ssize(starts) - 1,
                                          keys_out, values_out, less<>{}, may_wait, context);
                   });
      }
    }
  });
}

BOOST_AUTO_TEST_CASE(a_segmented_sort_does_not_wait_unless_told, *gpu_only()) {
  caching_context_t context;
  const table_t in(3'000, false);
  const std::vector<int> starts = offsets_of(std::vector(1'000, 3));
  const auto offsets = to_mem(starts, context);
  for (const bool stalled : {false, true}) {  // The first round loads the kernels, which may wait.
    check_sort(in, in.sorted(starts), context,
               [&](float* keys, int* values, float* keys_out, int* values_out) {
                 stall_t stall(context.stream());
                 if (!stalled) stall.release();
                 segmented_sort_pairs(keys, values, 3'000, offsets.data(), 1'000, keys_out, values_out,
                                      less<>{}, context);
                 BOOST_TEST(stall.holding() == stalled);
                 stall.release();
               });
  }
}

BOOST_AUTO_TEST_CASE(bad_offsets_lose_no_row) {
  for_each_full_context([](context_t& context) {
    const table_t in(1'000, false);
    const auto keys = to_mem(in.keys, context);
    const auto values = to_mem(in.values, context);
    for (const std::vector<int>& starts :
         std::vector<std::vector<int>>{{0, 700, 300, 1'000}, {-5, 1'000}, {0, 500, 2'000}, {1'000, 0}}) {
      const auto offsets = to_mem(starts, context);
      const guarded_t<float> keys_out(1'000, 1, context);
      const auto values_out = fill(-1, 1'000, context);
      segmented_sort_pairs(keys.data(), values.data(), 1'000, offsets.data(), std::ssize(starts) - 1,
                           keys_out.data(), values_out.data(), less<>{}, may_wait, context);
      auto rows = from_mem(values_out);
      BOOST_TEST_REQUIRE(std::ranges::is_permutation(rows, in.values));
      std::vector<float> expected(rows.size());
      std::ranges::transform(rows, expected.begin(), [&](int row) { return in.keys[row]; });
      keys_out.check(expected, "keys");
    }
  });
}

BOOST_AUTO_TEST_CASE(merge_takes_ties_from_the_first_input) {
  for_each_full_context([](context_t& context) {
    for (const auto& [a, count] : {std::pair{0, 0}, {0, 9}, {9, 9}, {1, 20'000}, {17'001, 40'000}}) {
      const table_t whole(count);
      const table_t halves = whole.sorted({0, a, count});
      const auto keys = to_mem(halves.keys, context);
      const auto values = to_mem(halves.values, context);
      const guarded_t<float> keys_out(count, 1, context);
      const guarded_t<int> values_out(count, 2, context);
      merge_pairs(keys.data(), values.data(), a, keys.data() + a, values.data() + a, count - a,
                  keys_out.data(), values_out.data(), less<>{}, context);
      const table_t expected = whole.sorted({0, count});
      keys_out.check(expected.keys, "keys");
      values_out.check(expected.values, "values");
    }
  });
}

BOOST_AUTO_TEST_CASE(bad_arguments_are_refused) {
  for_each_full_context([](context_t& context) {
    const mem_t<uint8_t> bytes(16, context);
    uint8_t* const p = bytes.data();
    const mem_t<float> keys(8, context);
    const mem_t<int> ints(8, context);
    using error_t = std::invalid_argument;
    BOOST_CHECK_EXCEPTION(gantry::sort(p, -1, p, greater<>{}, context), error_t, says("negative"));
    BOOST_CHECK_EXCEPTION(gantry::sort(p, 8, p + 1, greater<>{}, context), error_t, says("overlaps"));
    BOOST_CHECK_EXCEPTION(gantry::merge(p, 4, p + 4, 4, p, greater<>{}, context), error_t, says("overlaps"));
    BOOST_CHECK_EXCEPTION(sort_pairs(keys, mem_t<int>(7, context), context), error_t, says("sizes differ"));
    BOOST_CHECK_EXCEPTION(segmented_sort_pairs(keys.data(), ints.data(), 8, ints.data(), 1, keys.data(),
                                               ints.data(), less<>{}, context),
                          error_t, says("overlaps the offsets"));
  });
}

BOOST_AUTO_TEST_CASE(a_capped_context_is_refused_and_the_keys_stay, *gpu_only()) {
  for (const context_options_t& options :
       {context_options_t{.max_threads_per_block = 64}, {.max_blocks = 8}, {.max_sms = 4}}) {
    standard_context_t context(options);
    const std::vector<uint8_t> items{1, 3, 2};
    const auto bytes = to_mem(items, context);
    BOOST_CHECK_EXCEPTION(gantry::sort(bytes, greater<>{}, context), std::invalid_argument, says("caps"));
    BOOST_TEST(from_mem(bytes) == items);
  }
}

BOOST_AUTO_TEST_CASE(with_scratch_refuses_the_host, *host_only()) {
  host_context_t context;
  BOOST_CHECK_EXCEPTION(with_scratch([](void*, std::size_t&, cudaStream_t) { return cudaSuccess; }, context),
                        std::invalid_argument, says("host context"));
}

BOOST_AUTO_TEST_CASE(with_scratch_reports_a_failure_and_frees, *gpu_only()) {
  caching_context_t context({}, {});
  const auto fail_to_run = [](void* scratch, std::size_t& /*bytes*/, cudaStream_t) {
    return scratch == nullptr ? cudaSuccess : cudaErrorInvalidValue;
  };
  BOOST_CHECK_THROW(with_scratch(fail_to_run, context), cuda_error_t);
  BOOST_TEST(context.stats(memory_space_device).live == 0);
}

BOOST_AUTO_TEST_CASE(a_stale_error_a_stalled_stream_and_a_capture, *gpu_only()) {
  const std::vector<int> starts = offsets_of(std::vector(2'000, 10));
  const table_t in(starts.back(), false);
  const table_t expected = in.sorted(starts);
  caching_context_t context;
  const auto offsets = to_mem(starts, context);
  const auto keys = to_mem(in.keys, context);
  const auto values = to_mem(in.values, context);
  const auto keys_out = keys.clone();
  const auto values_out = values.clone();

  BOOST_TEST(cudaSetDevice(-1) != cudaSuccess);
  sort_pairs(keys_out, values_out, context);
  {
    const stall_t stall(context.stream());
    sort_pairs(keys_out, values_out, context);
    BOOST_TEST(stall.holding());
  }
  const graph_t graph = capture(context, [&] {
    segmented_sort_pairs(keys.data(), values.data(), starts.back(), offsets.data(), 2'000, keys_out.data(),
                         values_out.data(), less<>{}, context);
  });
  const graph_t whole = capture(context, [&] { sort_pairs(keys_out, values_out, context); });
  for (int replay = 0; replay < 2; ++replay) {
    graph.replay();
    BOOST_TEST(first_difference(from_mem(values_out), expected.values) == -1);
    whole.replay();
    BOOST_TEST(first_difference(from_mem(values_out), in.sorted({0, starts.back()}).values) == -1);
  }
}

BOOST_AUTO_TEST_CASE(counts_past_32_bits, *gpu_only()) {
  standard_context_t context;
  constexpr int64_t count = (int64_t{1} << 32) + 3;
  constexpr int64_t split = count - 1'000'000;
  const mem_t<uint8_t> bytes(count, context);
  transform(hashed_byte_t{bytes.data()}, count, context);
  const int64_t sum = gantry::reduce(bytes, int64_t{0}, context);
  const auto check_sorted = [&](const mem_t<uint8_t>& result) {
    BOOST_TEST(transform_reduce(ascent_t{result.data()}, count - 1, 0, cuda::maximum<>{}, context) == 0);
    BOOST_TEST(gantry::reduce(result, int64_t{0}, context) == sum);
  };
  const auto out = fill(uint8_t{0}, count, context);
  gantry::sort(bytes.data(), count, out.data(), greater<>{}, context);
  check_sorted(out);
  gantry::sort(bytes.data(), split, out.data(), greater<>{}, context);
  gantry::sort(bytes.data() + split, count - split, out.data() + split, greater<>{}, context);
  gantry::merge(out.data(), split, out.data() + split, count - split, bytes.data(), greater<>{}, context);
  check_sorted(bytes);
}

BOOST_AUTO_TEST_SUITE_END()
