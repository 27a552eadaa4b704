// Each combination of key, value and order is slow to compile, so these cases share a few.

#include <cuda_fp16.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <limits>
#include <numeric>
#include <random>

#include <gantry/alloc.hpp>
#include <gantry/kernels/sort.cuh>
#include <gantry/kernels/with_scratch.hpp>

#include "kernels/checks.cuh"
#include "kernels/traffic.cuh"
#include "sorting/distributions.cuh"
#include "sorting/modest_context.hpp"
#include "support/stall.hpp"

using namespace gantry;
using namespace gantry::test;
using bench::distribution_t;
using bench::modest_context_t;
using cuda::std::greater;
using cuda::std::less;
using std::int64_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;

namespace {

/// As `<`, with a NaN beyond the infinity of its sign.
bool float_before(float a, float b) {
  const auto place = [](float x) {
    return std::isnan(x) ? std::pair(std::copysign(1.0F, x), 0.0F) : std::pair(0.0F, x);
  };
  return place(a) < place(b);
}

/// It has no default constructor and no assignment.
struct card_t {
  card_t(short rank, short position) : rank(rank), position(position) {}  // NOLINT(*-shadow)
  const short rank;
  const short position;
  const short mark = 0x5eed;
};

/// Flags any operand that is not a card. It may also call equal cards ordered, as a faulty comparator does.
struct by_rank_t {
  static constexpr bool runs_on_host = true;
  int* flag;
  int slack = 0;
  __host__ __device__ bool operator()(const card_t& a, const card_t& b) const {
    if (a.mark != 0x5eed || b.mark != 0x5eed) *flag = 1;
    return a.rank < b.rank + slack;
  }
};

/// Only the host can construct it.
struct reading_t {
  reading_t() { std::ranges::fill(parts, 0); }
  float parts[12];
};

/// With NaNs, this is no strict weak order.
struct by_first_part_t {
  __device__ bool operator()(const reading_t& a, const reading_t& b) const { return a.parts[0] < b.parts[0]; }
};

using wide_row_t = wide_t<1024>;

struct by_first_word_t {
  static constexpr bool runs_on_host = true;
  __host__ __device__ bool operator()(const wide_row_t& a, const wide_row_t& b) const {
    return a.parts[0].scale % 100 < b.parts[0].scale % 100;
  }
};

template <class Key>
std::vector<Key> make_keys(distribution_t distribution, int64_t count) {
  std::vector<Key> keys(count);
  for (int64_t i = 0; i < count; ++i) keys[i] = bench::make_key<Key>(distribution, i, count);
  return keys;
}

/// One key in sixteen of the second half is a zero, an infinity or a NaN, of either sign.
std::vector<float> make_floats(distribution_t distribution, int64_t count) {
  constexpr float inf = std::numeric_limits<float>::infinity();
  const float odd[] = {0.0F, -0.0F, inf, -inf, NAN, -NAN};
  std::vector<float> keys = make_keys<float>(distribution, count);
  for (int64_t i = count / 2; i < count; ++i) {
    if (const uint64_t bits = bench::mix(i); bits % 16 == 0) keys[i] = odd[bits / 16 % 6];
  }
  return keys;
}

std::vector<card_t> make_cards(distribution_t distribution, int64_t count) {
  std::vector<card_t> cards;
  for (const auto rank : make_keys<std::uint16_t>(distribution, count))
    cards.emplace_back(rank, cards.size());
  return cards;
}

std::vector<uint32_t> row_numbers(std::size_t count) {
  std::vector<uint32_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

/// Keys, and what `std::stable_sort` makes of them.
template <class Key>
struct trial_t {
  std::vector<Key> keys;
  std::vector<uint32_t> order;
  std::vector<Key> sorted;

  trial_t(std::vector<Key> given, auto before) : keys(std::move(given)), order(row_numbers(keys.size())) {
    std::stable_sort(order.begin(), order.end(),
                     [&](uint32_t a, uint32_t b) { return before(keys[a], keys[b]); });
    for (const uint32_t row : order) sorted.push_back(keys[row]);
  }
};

template <class T>
bool same(const T* items, const std::vector<T>& expected, context_t& context) {
  const mem_t<T> copied(expected.size(), context);
  copy(copied.data(), items, expected.size(), context);
  return first_difference(from_mem(copied), expected) == -1;
}

/// Sorts the keys, alone or with their rows' numbers. The bits of `layout` put each column in place, and
/// choose the alignments. It makes no Boost.Test call, so that threads can use it.
template <bool has_values, class Key, class Compare>
bool sorts_right(const trial_t<Key>& trial, Compare compare, unsigned layout, context_t& context) {
  const int64_t count = std::ssize(trial.keys);
  const auto place = [&]<class T>(const std::vector<T>& items, unsigned offset) {
    std::vector<T> padded;
    for (int64_t i = -int64_t{offset}; i <= count; ++i)
      padded.push_back(items[std::clamp<int64_t>(i, 0, count - 1)]);
    return std::pair(to_mem(padded, context), offset);
  };
  const auto start = [](const auto& column) { return column.first.data() + column.second; };
  const auto is_guarded = [&]<class T>(const T* items, unsigned offset, const std::vector<T>& original) {
    return same(items - offset, std::vector(offset, original.front()), context) &&
           same(items + count, std::vector(1, original.back()), context);
  };
  const auto keys = place(trial.keys, layout >> 2 & 7);
  const auto keys_out = place(trial.keys, layout >> 5 & 7);
  Key* const key_input = start((layout & 1) != 0 ? keys_out : keys);
  if constexpr (has_values) {
    const std::vector<uint32_t> rows = row_numbers(count);
    const auto values = place(rows, layout >> 8 & 3);
    const auto values_out = place(rows, layout >> 10 & 3);
    sort_pairs(key_input, start((layout & 2) != 0 ? values_out : values), count, start(keys_out),
               start(values_out), compare, context);
    if (!same(start(values_out), trial.order, context) || !same(start(values), rows, context) ||
        !is_guarded(start(values_out), values_out.second, rows))
      return false;
  } else {
    gantry::sort(key_input, count, start(keys_out), compare, context);
  }
  return same(start(keys_out), trial.sorted, context) && same(start(keys), trial.keys, context) &&
         is_guarded(start(keys_out), keys_out.second, trial.keys);
}

/// Sorts one of five kinds of row: floats alone, 64-bit pairs, a user's struct, bytes, or 32-bit pairs.
constexpr int kinds = 5;
bool kind_sorts_right(int kind, distribution_t distribution, int64_t count, unsigned layout,
                      context_t& context) {
  if (kind == 0)
    return sorts_right<false>(trial_t(make_floats(distribution, count), float_before), less<>{}, layout,
                              context);
  if (kind == 1) {
    return sorts_right<true>(trial_t(make_keys<int64_t>(distribution, count), std::greater{}), std::greater{},
                             layout, context);
  }
  if (kind == 2) {
    const auto flag = fill(0, 1, context);
    const trial_t trial(make_cards(distribution, count), by_rank_t{});
    return sorts_right<false>(trial, by_rank_t{flag.data()}, layout, context) && from_mem(flag)[0] == 0;
  }
  if (kind == 4)
    return sorts_right<true>(trial_t(make_floats(distribution, count), float_before), less<>{}, layout,
                             context);
  return sorts_right<false>(trial_t(make_keys<uint8_t>(distribution, count), std::greater{}), greater<>{},
                            layout, context);
}

/// Counts the bytes that are asked for, and fails from its `fails_at`th request on.
struct frugal_context_t : forwarding_context_t {
  using forwarding_context_t::forwarding_context_t;
  int fails_at = INT32_MAX;
  std::size_t bytes = 0;

  void* alloc(std::size_t size, memory_space_t space) override {
    if (fails_at-- <= 0) throw std::bad_alloc();
    bytes += size;
    return forwarding_context_t::alloc(size, space);
  }
};

struct write_key_t {
  distribution_t distribution;
  int64_t count;
  int64_t* keys;
  uint32_t* rows;
  __device__ void operator()(int64_t i) const {
    keys[i] = bench::make_key<int64_t>(distribution, i, count);
    rows[i] = i;
  }
};

/// Whether a row is not the one that its number says, or is not strictly after its predecessor in a stable
/// descent.
struct is_misplaced_t {
  write_key_t table;
  __device__ int operator()(int64_t i) const {
    const auto& [distribution, count, keys, rows] = table;
    return static_cast<int>(
        rows[i] >= count || keys[i] != bench::make_key<int64_t>(distribution, rows[i], count) ||
        (i > 0 && (keys[i - 1] < keys[i] || (keys[i - 1] == keys[i] && rows[i - 1] >= rows[i]))));
  }
};

/// Pairs that are sorted in place, with their count on the device.
class counted_table_t {
 public:
  counted_table_t(int64_t bound, context_t& context)
      : context_(context), keys_(bound, context), rows_(bound, context), count_(fill(bound, 1, context)) {}

  int64_t bound() const { return keys_.size(); }

  void sort() const {
    sort_pairs(keys_.data(), rows_.data(), count_at(count_.data(), bound()), keys_.data(), rows_.data(),
               greater<>{}, context_);
  }

  /// Writes `count` new rows, and replays a graph of `sort`.
  bool is_sorted_by(const graph_t& graph, distribution_t distribution, int64_t count) const {
    const write_key_t table{distribution, count, keys_.data(), rows_.data()};
    transform(table, count, context_);
    copy(count_.data(), &count, 1, context_);
    graph.replay();
    return transform_reduce(is_misplaced_t{table}, count, 0, cuda::maximum<>{}, context_) == 0;
  }

 private:
  context_t& context_;
  mem_t<int64_t> keys_;
  mem_t<uint32_t> rows_;
  mem_t<int64_t> count_;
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

BOOST_AUTO_TEST_CASE(every_kind_on_every_context) {
  for_each_context([](context_t& context) {
    gantry::sort(mem_t<float>(0, context), context);
    for (const int count : {1, 2, 33, 200, 577, 4'609, 9'217, 40'001}) {
      for (int kind = 0; kind < kinds; ++kind) {
        BOOST_TEST_INFO("kind " << kind << ", " << count << " rows");
        BOOST_TEST(kind_sorts_right(kind, distribution_t::bell, count, bench::mix(count + kind), context));
      }
    }
  });
}

// Each thread has a context of another size, and so other numbers of levels.
BOOST_AUTO_TEST_CASE(every_distribution_as_by_stable_sort_on_threads_beside_traffic, *gpu_only()) {
  const auto sort_all = [](unsigned seed) {
    std::unique_ptr<context_t> context;
    switch (seed % 6) {
      case 0:
        context = std::make_unique<modest_context_t>(64);
        break;
      case 1:
        context = std::make_unique<modest_context_t>(99);
        break;
      case 2:
        context = std::make_unique<cramped_context_t>(32, 16 * 1024);
        break;
      case 3:
        context = std::make_unique<cramped_context_t>(64, 4096);
        break;
      case 4:
        context =
            std::make_unique<caching_context_t>(context_options_t{.max_threads_per_block = 96, .max_sms = 8});
        break;
      default:
        context = std::make_unique<caching_context_t>();
    }
    std::mt19937 random(seed);
    std::string failures;
    for (const auto& [name, distribution] : bench::distributions) {
      for (int kind = 0; kind < kinds; ++kind) {
        const auto count = static_cast<int64_t>(std::exp2(std::uniform_real_distribution(8.0, 20.5)(random)));
        if (!kind_sorts_right(kind, distribution, count, random(), *context))
          failures += std::to_string(count) + " " + name + " of kind " + std::to_string(kind) + "; ";
      }
    }
    return failures;
  };
  const traffic_t traffic;
  std::vector<std::future<std::string>> threads(12);
  for (unsigned seed = 0; seed < threads.size(); ++seed)
    threads[seed] = std::async(std::launch::async, sort_all, seed);
  for (unsigned seed = 0; seed < threads.size(); ++seed) {
    BOOST_TEST_INFO("seed " << seed);
    BOOST_TEST(threads[seed].get() == "");
  }
}

BOOST_AUTO_TEST_CASE(large_inputs_of_every_distribution_in_bounded_scratch, *gpu_only()) {
  caching_context_t roomy;
  modest_context_t modest(64);
  for (context_t* const inner : {static_cast<context_t*>(&roomy), static_cast<context_t*>(&modest)}) {
    for (const auto& [name, distribution] : bench::distributions) {
      for (const int64_t count : {20'011, 3'000'017, 110'000'027}) {
        BOOST_TEST_INFO_SCOPE(count << " " << name);
        const mem_t<int64_t> keys(count, *inner);
        const mem_t<uint32_t> rows(count, *inner);
        const write_key_t table{distribution, count, keys.data(), rows.data()};
        transform(table, count, *inner);
        frugal_context_t context(*inner);
        sort_pairs(keys, rows, greater<>{}, context);
        BOOST_TEST(context.bytes <= 1.3 * 12 * count);
        BOOST_TEST(transform_reduce(is_misplaced_t{table}, count, 0, cuda::maximum<>{}, *inner) == 0);
      }
    }
  }
}

// The crowd is mostly too small for a sample to notice, and yet too large for a leaf.
BOOST_AUTO_TEST_CASE(a_crowd_that_overflows_its_leaf, *gpu_only()) {
  caching_context_t context;
  for (const int every : {120, 150, 180}) {
    auto keys = make_keys<int64_t>(distribution_t::uniform, 1'000'003);
    for (std::size_t i = 0; i < keys.size(); i += every) keys[i] = keys[i] % 500;
    const trial_t trial(keys, std::greater{});
    for (unsigned layout = 0; layout < 4; ++layout)
      BOOST_TEST(sorts_right<true>(trial, std::greater{}, layout, context));
  }
}

// With 227 KiB of shared memory, these are near the least and the most rows of a wide level.
BOOST_AUTO_TEST_CASE(one_wide_level_of_every_distribution, *gpu_only()) {
  caching_context_t context;
  for (const int count : {1'650'007, 2'750'003}) {
    for (const auto& [name, distribution] : bench::distributions) {
      BOOST_TEST_INFO_SCOPE(count << " " << name);
      const trial_t trial(make_floats(distribution, count), float_before);
      BOOST_TEST(sorts_right<false>(trial, less<>{}, count, context));
      BOOST_TEST(sorts_right<true>(trial, less<>{}, count, context));
    }
  }
}

BOOST_AUTO_TEST_CASE(keys_that_crowd_in_the_bins_of_a_leaf, *gpu_only()) {
  using bench::mix;
  constexpr int64_t top = std::numeric_limits<int64_t>::max();
  const std::pair<const char*, uint64_t (*)(uint64_t)> patterns[]{
      {"runs of 30 equal keys", [](uint64_t i) { return mix(i / 30); }},
      {"falling clusters of 27", [](uint64_t i) { return mix(i / 27) - i; }},
      {"scattered clusters", [](uint64_t i) { return mix(mix(i) % 400) + mix(i + 1) % 50; }},
      {"clusters within clusters", [](uint64_t i) { return mix(i) & 0x4101'0101'0101'0101; }},
      {"pairs that differ in the last bit", [](uint64_t i) { return mix(i / 2) - i % 2; }},
      {"triples that differ in the last bits", [](uint64_t i) { return mix(i / 3) - i % 3; }},
      {"powers of two", [](uint64_t i) { return uint64_t{1} << mix(i) % 64; }},
      {"frequent keys at both ends", [](uint64_t i) { return i % 3 == 0 ? mix(i) : top - 1 + mix(i) % 4; }}};
  caching_context_t context;
  for (const auto& [name, key_of] : patterns) {
    for (const int count : {2'400, 8'192, 9'001, 200'003}) {
      BOOST_TEST_INFO_SCOPE(count << " " << name);
      std::vector<int64_t> keys(count);
      for (int i = 0; i < count; ++i) keys[i] = static_cast<int64_t>(key_of(i));
      BOOST_TEST(sorts_right<true>(trial_t(keys, std::greater{}), std::greater{}, count, context));
      const std::vector<float> floats(keys.begin(), keys.end());
      const trial_t trial(floats, float_before);
      BOOST_TEST(sorts_right<false>(trial, less<>{}, count, context));
      BOOST_TEST(sorts_right<true>(trial, less<>{}, count, context));
    }
  }
}

BOOST_AUTO_TEST_CASE(each_path_once_for_the_sanitizers, *gpu_only()) {
  caching_context_t roomy;
  cramped_context_t small(32, 16 * 1024);
  cramped_context_t tiny(64, 4096);
  for (const auto& [context, count] : {std::pair<context_t*, int>{&roomy, 700},
                                       {&roomy, 6'001},
                                       {&roomy, 10'001},
                                       {&roomy, 30'001},
                                       {&small, 15'001},
                                       {&tiny, 1'001}}) {
    for (const auto distribution :
         {distribution_t::uniform, distribution_t::zipf, distribution_t::heavy, distribution_t::clusters}) {
      for (int kind = 0; kind < kinds; ++kind)
        BOOST_TEST(kind_sorts_right(kind, distribution, count, count + kind, *context));
    }
  }
}

BOOST_AUTO_TEST_CASE(halves_descend_with_their_zeros_and_nans_in_place) {
  for_each_context([](context_t& context) {
    for (const int count : {1'001, 7'001, 30'001, 540'001}) {
      std::vector<__half> keys;
      for (const float key : make_floats(distribution_t::bell, count)) keys.push_back(__float2half(key));
      for (std::size_t i = 0; i < keys.size(); i += 3) {  // A conversion drops a NaN's sign.
        if (__hisnan(keys[i])) keys[i] = __ushort_as_half(0xffff);
      }
      const auto value = [](__half key) {
        return std::copysign(__half2float(key), __half_as_short(key) < 0 ? -1.0F : 1.0F);
      };
      const trial_t trial(keys, [&](__half a, __half b) { return float_before(value(b), value(a)); });
      for (const unsigned layout : {0x563, 0x2e0, 0x922})
        BOOST_TEST(sorts_right<true>(trial, greater<>{}, layout, context));
    }
  });
}

// With 8 SMs these counts fill one tile, one for each SM to the last row, and more than blocks sum for
// themselves.
BOOST_AUTO_TEST_CASE(bytes_on_both_sides_of_each_size_of_tile, *gpu_only()) {
  caching_context_t context(context_options_t{.max_sms = 8});
  for (const int edge : {3'840, 4'096, 7'900, 8 * 7'936, 8 * 8'192, 16 * 16'128}) {
    for (const int count : {edge, edge + 1}) {
      for (const auto distribution : {distribution_t::reversed, distribution_t::few}) {
        BOOST_TEST_INFO(count << " rows");
        BOOST_TEST(kind_sorts_right(3, distribution, count, count, context));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE(a_count_on_the_device_and_a_wider_output) {
  for_each_context([](context_t& context) {
    constexpr int bound = 2'000'000;
    const auto items = random_items<uint8_t>(bound, 1);
    const auto bytes = to_mem(items, context);
    for (const int count : {0, 5, 30'000}) {
      std::vector<int> expected(items.begin(), items.begin() + count);
      std::ranges::sort(expected, std::greater{});
      const auto stored = fill(count, 1, context);
      for (const int most : {count + 1, bound}) {
        const guarded_t<int> wide(most, 1, context);
        gantry::sort(bytes.data(), count_at(stored.data(), most), wide.data(), greater<>{}, context);
        wide.check(expected, "keys");
      }
    }
  });
}

BOOST_AUTO_TEST_CASE(rows_of_two_kibibytes_survive_each_failed_allocation) {
  for_each_context([](context_t& inner) {
    const trial_t trial(random_items<wide_row_t>(3'000, 1), by_first_word_t{});
    const auto keys = to_mem(trial.keys, inner);
    const auto values = to_mem(trial.keys, inner);
    for (int failure = 0;; ++failure) {
      frugal_context_t context(inner);
      context.fails_at = failure;
      try {
        sort_pairs(keys, values, by_first_word_t{}, context);
        break;
      } catch (const std::bad_alloc&) {
        BOOST_TEST_REQUIRE((same(keys.data(), trial.keys, inner) && same(values.data(), trial.keys, inner)));
      }
    }
    BOOST_TEST(same(keys.data(), trial.sorted, inner));
    BOOST_TEST(same(values.data(), trial.sorted, inner));
  });
}

BOOST_AUTO_TEST_CASE(a_faulty_comparator_ends_and_stays_in_bounds, *gpu_only()) {
  caching_context_t context;
  for (const auto distribution : {distribution_t::uniform, distribution_t::few, distribution_t::equal}) {
    constexpr int count = 2'000'003;
    const auto cards = to_mem(make_cards(distribution, count), context);
    const auto room = to_mem(make_cards(distribution_t::equal, count + 1), context);
    const auto flag = fill(0, 1, context);
    gantry::sort(cards.data(), count, room.data(), by_rank_t{flag.data(), 1}, context);
    const std::vector<card_t> result = from_mem(room);
    BOOST_TEST(std::is_sorted(result.begin(), result.end() - 1, by_rank_t{}));
    BOOST_TEST(result.back().position == static_cast<short>(count));
    BOOST_TEST(from_mem(flag)[0] == 0);
  }
}

BOOST_AUTO_TEST_CASE(a_faulty_comparator_gives_only_real_wide_rows, *gpu_only()) {
  std::vector<reading_t> readings(10'000);
  for (std::size_t i = 0; i < readings.size(); ++i) {
    readings[i].parts[0] = bench::mix(i) % 100 == 0 ? NAN : static_cast<float>(bench::mix(i) >> 40);
    readings[i].parts[1] = 7;
  }
  bare_context_t roomy;
  cramped_context_t cramped(64, 16 * 1024);
  for (context_t* const context : {static_cast<context_t*>(&roomy), static_cast<context_t*>(&cramped)}) {
    const auto values = to_mem(readings, *context);
    sort_pairs(to_mem(readings, *context), values, by_first_part_t{}, *context);
    BOOST_TEST(std::ranges::all_of(from_mem(values), [](const reading_t& row) { return row.parts[1] == 7; }));
  }
}

BOOST_AUTO_TEST_CASE(bad_arguments_are_refused) {
  for_each_context([](context_t& context) {
    const mem_t<uint8_t> bytes(16, context);
    uint8_t* const p = bytes.data();
    using error_t = std::invalid_argument;
    BOOST_CHECK_EXCEPTION(gantry::sort(p, -1, p, greater<>{}, context), error_t, says("negative"));
    BOOST_CHECK_EXCEPTION(gantry::sort(p, 8, p + 1, greater<>{}, context), error_t, says("overlaps"));
    BOOST_CHECK_EXCEPTION(gantry::sort(p, count_at(reinterpret_cast<int*>(p), 8), p, greater<>{}, context),
                          error_t, says("overlaps the count"));
    BOOST_CHECK_EXCEPTION(
        sort_pairs(mem_t<int64_t>(8, context), mem_t<uint32_t>(7, context), greater<>{}, context), error_t,
        says("sizes differ"));
  });
}

BOOST_AUTO_TEST_CASE(a_stale_error_a_stalled_stream_and_a_graph_on_changing_keys, *gpu_only()) {
  caching_context_t context;
  const counted_table_t table(3'000'000, context);
  BOOST_TEST(cudaSetDevice(-1) != cudaSuccess);
  table.sort();
  BOOST_TEST(cudaGetLastError() == cudaErrorInvalidDevice);
  {
    const stall_t stall(context.stream());
    table.sort();
    BOOST_TEST(stall.holding());
  }
  const graph_t graph = capture(context, [&] { table.sort(); });
  int64_t count = table.bound();
  for (const auto& [name, distribution] : bench::distributions) {
    BOOST_TEST_INFO(name);
    BOOST_TEST(table.is_sorted_by(graph, distribution, count));
    count /= 2;
  }
}

BOOST_AUTO_TEST_CASE(a_tiny_sort_in_place_is_replayed_on_every_count, *gpu_only()) {
  caching_context_t context;
  const counted_table_t table(2'000, context);
  const graph_t graph = capture(context, [&] { table.sort(); });
  for (int64_t count = table.bound(); count >= 0; count -= count > 70 ? 193 : 1)
    BOOST_TEST(table.is_sorted_by(graph, distribution_t::zipf, count));
}

BOOST_AUTO_TEST_CASE(counts_past_32_bits, *gpu_only()) {
  standard_context_t context;
  constexpr int64_t count = (int64_t{1} << 32) + 3;
  const mem_t<uint8_t> bytes(count, context);
  transform(hashed_byte_t{bytes.data()}, count, context);
  const int64_t sum = gantry::reduce(bytes, int64_t{0}, context);
  gantry::sort(bytes, greater<>{}, context);
  BOOST_TEST(transform_reduce(ascent_t{bytes.data()}, count - 1, 0, cuda::maximum<>{}, context) == 0);
  BOOST_TEST(gantry::reduce(bytes, int64_t{0}, context) == sum);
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

BOOST_AUTO_TEST_SUITE_END()
