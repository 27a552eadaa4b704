// Compact, the segmented primitives and load balancing, over every shape of segments.

#include <cmath>
#include <numeric>
#include <random>
#include <span>

#include <gantry/alloc.hpp>

#include "kernels/checks.cuh"

using namespace gantry;
using namespace gantry::test;
using cuda::std::plus;
using std::int64_t, std::uint32_t, std::uint8_t;

namespace {

using offsets_t = std::vector<int64_t>;

offsets_t offsets_of(int segments, auto size_of, int64_t start = 0) {
  offsets_t offsets{start};
  for (int s = 0; s < segments; ++s) offsets.push_back(offsets.back() + size_of(s));
  return offsets;
}

/// Long enough for a warp to fold its part of each by itself, with short and empty ones between them.
offsets_t long_segments(int segments) {
  return offsets_of(segments, [](int s) { return s % 7 < 3 ? s % 7 / 2 * s % 19 : s * 977 % 4'001; }, 5);
}

std::vector<offsets_t> shapes() {
  std::mt19937 random(6);
  const auto power_law = [&](int /*s*/) { return random() % (1U << random() % 14); };
  std::vector<offsets_t> all{
      {0},
      {0, 0},
      {0, 1},
      {0, 300'001},
      offsets_of(70'000, [](int /*s*/) { return 1; }),
      offsets_of(700, [](int s) { return 31 + s % 3; }),
      offsets_of(40, [](int /*s*/) { return 640; }),
      offsets_of(500, power_law),
      offsets_of(3'000, [](int s) { return s % 1'000 == 7 ? 200'003 : s % 3 * 64; }),
      offsets_of(90, power_law, 1001),
      long_segments(400),
      offsets_of(2'000'000, [](int s) { return s % 999'999 == 1 ? 7001 : 0; }),
      offsets_of(60'000, [](int s) { return s % 200 == 0 ? 2 : 0; }),
  };
  for (int round = 0; round < 6; ++round) {
    all.push_back(offsets_of(static_cast<int>(random() % (8U << round * 2)),
                             [&](int /*s*/) { return random() % 9 / 3; }));
  }
  return all;
}

void on_each_shape(void (*check)(const offsets_t&, context_t&)) {
  static const std::vector<offsets_t> all = shapes();
  const auto on = [&](context_t& context) {
    for (const offsets_t& offsets : all) {
      BOOST_TEST_INFO_SCOPE(offsets.size() - 1 << " segments over items " << offsets.front() << " to "
                                               << offsets.back());
      check(offsets, context);
    }
  };
  for_each_context(on);
  if (!on_gpu()) return;
  cramped_context_t cramped(64, 8192);
  on(cramped);
  standard_context_t narrow({.max_sms = 3});  // Where no shape is a small input.
  on(narrow);
}

template <class T, class Offset, class Op>
void check_segmented(const offsets_t& bounds, context_t& context) {
  const int64_t segments = std::ssize(bounds) - 1;
  const int64_t begin = bounds.front();
  const int64_t count = bounds.back() + begin % 7;  // Items outside every segment are left alone.
  const auto items = random_items<T>(count, count);
  const T init = random_items<T>(1, 3).front();
  std::vector<T> totals;
  std::vector<T> inclusive = items;
  std::vector<T> exclusive = items;
  for (int64_t s = 0; s < segments; ++s) {
    T total = init;
    for (int64_t i = bounds[s]; i < bounds[s + 1]; ++i) {
      if (i > bounds[s]) inclusive[i] = static_cast<T>(Op{}(inclusive[i - 1], items[i]));
      exclusive[i] = total;
      total = static_cast<T>(Op{}(total, items[i]));
    }
    totals.push_back(total);
  }

  const auto offsets = to_mem(std::vector<Offset>(bounds.begin(), bounds.end()), context);
  const auto in = to_mem(items, context);
  const guarded_t<T> reduced(segments, 1, context);
  segmented_reduce(in.data(), count, offsets.data(), segments, reduced.data(), init, Op{}, context);
  reduced.check(totals, "segmented reduce");
  const guarded_t<T> out(count, 0, context);
  copy(out.data(), in.data(), count, context);
  segmented_inclusive_scan(in.data(), count, offsets.data(), segments, out.data(), Op{}, context);
  out.check(inclusive, "segmented inclusive scan");
  std::vector<short> keys(count);
  for (int64_t s = 0, run = 0; s < segments; ++s)
    std::fill(keys.begin() + bounds[s], keys.begin() + bounds[s + 1],
              bounds[s] < bounds[s + 1] ? run++ % 3 : 0);
  const auto on_device = to_mem(keys, context);
  copy(out.data(), in.data(), count, context);
  exclusive_scan_by_key(on_device.data() + begin, out.data() + begin, bounds.back() - begin,
                        out.data() + begin, init, Op{}, context);
  out.check(exclusive, "exclusive scan by key");
  segmented_exclusive_scan(in.data(), count, offsets.data(), segments, in.data(), init, Op{}, context);
  BOOST_TEST(first_difference(from_mem(in), exclusive) == -1);
}

/// Beside the same calls with the offsets written out, which `check_segmented` compares with serial loops.
/// The last `missing` items are cut off by a count on the device.
template <class T, class Offset, class Op>
void check_rows(int rows, int length, int missing, context_t& context) {
  BOOST_TEST_INFO_SCOPE(rows << " rows of " << length << " items of " << sizeof(T) << " bytes");
  const int count = rows * length - missing;
  const offsets_t bounds = offsets_of(rows, [&](int /*s*/) { return length; });
  std::vector<Offset> cut;
  for (const int64_t bound : bounds) cut.push_back(std::min<Offset>(bound, count));
  const auto offsets = to_mem(cut, context);
  const auto stored = fill(count, 1, context);
  const count_t given = missing > 0 ? count_at(stored.data(), rows * length) : count_t(count);
  const auto items = to_mem(random_items<T>(rows * length + 1, count), context);
  const auto* const in = reinterpret_cast<const T*>(reinterpret_cast<const char*>(items.data()) + alignof(T));
  const T init = random_items<T>(1, 3).front();

  const mem_t<T> totals(rows, context);
  const guarded_t<T> reduced(rows, 1, context);
  segmented_reduce(in, count, offsets.data(), rows, totals.data(), init, Op{}, context);
  segmented_reduce(in, given, fixed_length(length), rows, reduced.data(), init, Op{}, context);
  reduced.check(from_mem(totals), "segmented reduce");
  if constexpr (sizeof(T) == 1) {
    const mem_t<T> scanned(count, context);
    const guarded_t<T> out(rows * length, 0, context);
    segmented_inclusive_scan(in, count, offsets.data(), rows, scanned.data(), Op{}, context);
    segmented_inclusive_scan(in, given, fixed_length(length), rows, out.data(), Op{}, context);
    out.check(from_mem(scanned), "segmented scan");
    std::vector<int64_t> owners(count);
    for (int i = 0; i < count; ++i) owners[i] = i / length;
    const guarded_t<int64_t> found(rows * length, 0, context);
    load_balance_search(given, fixed_length(length), rows, found.data(), context);
    found.check(owners, "load-balance search");
  }
}

void check_load_balancing(const offsets_t& bounds, context_t& context) {
  const int64_t segments = std::ssize(bounds) - 1;
  const int64_t count = bounds.back();
  const auto offsets = to_mem(bounds, context);
  std::vector<int64_t> owners(count);
  std::vector<int64_t> ranks(count);
  for (int64_t s = 0; s < segments; ++s) {
    for (int64_t i = bounds[s]; i < bounds[s + 1]; ++i) owners[i] = s, ranks[i] = i - bounds[s] + 1;
  }

  const auto out = fill<int64_t>(0, count, context);
  int64_t* const sums = out.data();
  transform_lbs(
      GANTRY_LAMBDA(int64_t i, int64_t, int64_t rank) { sums[i] += rank + 1; }, count, offsets.data(),
      segments, context);
  BOOST_TEST(first_difference(from_mem(out), ranks) == -1);
  load_balance_search(count, offsets.data(), segments, sums, context);
  BOOST_TEST(first_difference(from_mem(out), owners) == -1);

  // Each index must be asked for once, and the ranks are a scan of ones.
  const auto one = GANTRY_LAMBDA(int64_t i) { return sums[i] += 1000, 1; };
  const mem_t<int64_t> sizes(segments, context);
  const auto scanned = fill<int64_t>(0, count, context);
  transform_segmented_reduce(one, count, offsets.data(), segments, sizes.data(), 0, plus<>{}, context);
  transform_segmented_inclusive_scan(one, count, offsets.data(), segments, scanned.data(), plus<>{}, context);
  BOOST_TEST(reduce(sizes, context) == count - bounds.front());
  BOOST_TEST(first_difference(from_mem(scanned), ranks) == -1);
  for (int64_t i = bounds.front(); i < count; ++i) owners[i] += 2000;
  BOOST_TEST(first_difference(from_mem(out), owners) == -1);

  const auto weight = GANTRY_LAMBDA(int64_t i, int64_t segment, int64_t rank) { return i + segment * rank; };
  std::vector<int64_t> weights(segments, 5);
  for (int64_t i = bounds.front(); i < count; ++i)
    weights[owners[i] - 2000] += weight(i, owners[i] - 2000, ranks[i] - 1);
  lbs_segmented_reduce(weight, count, offsets.data(), segments, sizes.data(), 5, plus<>{}, context);
  BOOST_TEST(first_difference(from_mem(sizes), weights) == -1);

  // The segments change places with their mirror images.
  std::vector<int> sources(bounds.begin(), bounds.end() - 1);
  std::vector<int> destinations(segments);
  for (int64_t s = 0; s < segments; ++s) destinations[s] = static_cast<int>(count - bounds[s + 1]);
  std::vector<int64_t> moved = owners;
  for (int64_t i = bounds.front(); i < count; ++i)
    moved[destinations[owners[i] - 2000] + ranks[i] - 1] = ranks[i];
  interval_move(scanned, to_mem(sources, context), count, offsets, out, to_mem(destinations, context),
                context);
  BOOST_TEST(first_difference(from_mem(out), moved) == -1);
}

template <class T>
void check_compact(context_t& context) {
  for (const int bytes : {0, 40, 4097, 20'481, 2'000'003}) {
    for (const int limit : {0, 3, 128, 256}) {
      const int64_t count = bytes / static_cast<int>(sizeof(T));
      BOOST_TEST_INFO_SCOPE(count << " items of " << sizeof(T) << " bytes, " << limit << " in 256 kept");
      const first_byte_below_t keep{limit};
      auto items = random_items<T>(count, count);
      std::vector<T> expected;
      std::ranges::copy_if(items, std::back_inserter(expected), keep);

      const auto in = to_mem(items, context);
      const guarded_t<T> out(count, limit % 5, context);
      BOOST_TEST(compact(in.data(), count, out.data(), keep, context) == std::ssize(expected));
      out.check(expected, "compact");
      const auto kept = fill<int64_t>(-1, 1, context);
      compact(in.data(), count, in.data(), keep, kept.data(), context);
      std::ranges::copy(expected, items.begin());
      BOOST_TEST(first_difference(from_mem(in), items) == -1);
      BOOST_TEST(from_mem(kept)[0] == std::ssize(expected));
    }
  }
}

void check_more_than_2_to_31_items(context_t& context) {
  constexpr int64_t count = (int64_t{1} << 32) + 77;
  const auto offsets = to_mem(offsets_t{0, 5, count - 3, count - 3, count}, context);
  const auto bytes = fill<uint8_t>(1, count, context);
  const mem_t<int64_t> sizes(4, context);
  segmented_reduce(bytes.data(), count, offsets.data(), 4, sizes.data(), 0, plus<>{}, context);
  BOOST_TEST(from_mem(sizes) == (offsets_t{5, count - 8, 0, 3}));
  standard_context_t narrow({.max_sms = 3});  // Its blocks must take several shares each.
  segmented_reduce(bytes.data(), count, offsets.data(), 4, sizes.data(), 1, plus<>{}, narrow);
  narrow.synchronize();
  BOOST_TEST(from_mem(sizes) == (offsets_t{6, count - 7, 1, 4}));

  uint8_t* const items = bytes.data();
  segmented_exclusive_scan(items, count, offsets.data(), 4, items, uint8_t{0}, plus<>{}, context);
  const auto check_rank = GANTRY_LAMBDA(int64_t i, int64_t, int64_t rank) {
    items[i] = items[i] == rank % 256 && i != 9 ? 0 : 255;
  };
  transform_lbs(check_rank, count, offsets.data(), 4, context);
  BOOST_TEST(compact(items, count, items, first_byte_below_t{1}, context) == count - 1);
}

void check_index_compact(context_t& context) {
  const mem_t<int64_t> out(100'000, context);
  const auto index = GANTRY_LAMBDA(int64_t i) { return i; };
  BOOST_TEST(transform_compact(index, 100'000, out.data(), first_byte_below_t{1}, context) == 391);
  const auto kept = from_mem(out);
  for (int i = 0; i < 391; ++i) BOOST_TEST(kept[i] == i * 256);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(segments)

BOOST_AUTO_TEST_CASE(reduce_and_scan_keep_order_in_every_shape) {
  on_each_shape(check_segmented<affine_t<uint32_t>, int, times_t>);
  on_each_shape(check_segmented<uint8_t, int64_t, plus<>>);
}

BOOST_AUTO_TEST_CASE(long_segments_need_little_shared_memory, *gpu_only()) {
  cramped_context_t context(64, 3'584);
  check_segmented<affine_t<uint32_t>, int, times_t>(long_segments(400), context);
}

BOOST_AUTO_TEST_CASE(wide_sums_need_only_4_kib_of_shared_memory, *gpu_only()) {
  const auto check = []<class T>(const T& init) {
    const offsets_t bounds = long_segments(40);
    const auto sums = [&](context_t&& context) {
      const auto in = to_mem(random_items<T>(bounds.back(), 1), context);
      const auto offsets = to_mem(bounds, context);
      const mem_t<T> out(40, context);
      segmented_reduce(in.data(), bounds.back(), offsets.data(), 40, out.data(), init, times_t{}, context);
      return from_mem(out);
    };
    BOOST_TEST(first_difference(sums(cramped_context_t(64, 4'096)), sums(host_context_t())) == -1);
  };
  check(wide_t<detail::tuning::widest_in_pieces>{});
  check(wide_t<64>{});
}

BOOST_AUTO_TEST_CASE(long_sums_do_not_depend_on_where_the_items_lie, *gpu_only()) {
  standard_context_t context({.max_sms = 3});
  const offsets_t bounds = long_segments(400);
  const auto offsets = to_mem(bounds, context);
  const int64_t count = bounds.back();
  std::vector<float> items;
  for (const uint32_t bits : random_items<uint32_t>(count, 1)) items.push_back(static_cast<float>(bits));
  const auto in = to_mem(items, context);
  const mem_t<float> moved(count + 3, context);
  const mem_t<float> out(400, context);
  const auto sums = [&](int skew) {
    copy(moved.data() + skew, in.data(), count, context);
    segmented_reduce(moved.data() + skew, count, offsets.data(), 400, out.data(), 0.0F, plus<>{}, context);
    return from_mem(out);
  };
  const std::vector<float> aligned = sums(0);
  for (int s = 0; s < 400; ++s) {
    const double exact = std::accumulate(items.begin() + bounds[s], items.begin() + bounds[s + 1], 0.0);
    BOOST_TEST(std::abs(aligned[s] - exact) <= exact * 1e-5);
  }
  for (const int skew : {1, 2, 3}) BOOST_TEST(first_difference(sums(skew), aligned) == -1);
}

BOOST_AUTO_TEST_CASE(a_fixed_length_stands_for_its_offsets) {
  const auto on = [](context_t& context) {
    for (const int length : {0, 1, 2, 3, 4, 8, 16, 31, 32, 33, 100, 256, 1'023, 6'144, 6'145, 50'001}) {
      for (const int rows : {0, 3, 400'000 / (length + 2)}) {
        const int missing = rows == 3 ? length * 3 / 2 : 0;
        check_rows<affine_t<uint32_t>, int, times_t>(rows, length, missing, context);
        check_rows<uint8_t, int64_t, plus<>>(rows, length, missing, context);
      }
    }
  };
  for_each_context(on);
  if (!on_gpu()) return;
  cramped_context_t cramped(64, 8192);
  on(cramped);
}

BOOST_AUTO_TEST_CASE(a_fixed_length_must_fit_the_items) {
  for_each_context([](context_t& context) {
    const auto in = fill<uint8_t>(1, 12, context);
    const mem_t<uint8_t> out(3, context);
    const auto sum = [&](int length) {
      segmented_reduce(in, fixed_length(length), out, uint8_t{0}, plus<>{}, context);
    };
    sum(4);
    BOOST_TEST(from_mem(out) == (std::vector<uint8_t>{4, 4, 4}));
    BOOST_CHECK_EXCEPTION(sum(-4), std::invalid_argument, says("negative"));
    BOOST_CHECK_EXCEPTION(sum(5), std::invalid_argument, says("no whole number"));
    BOOST_CHECK_EXCEPTION(sum(3), std::invalid_argument, says("12 items do not make 3 segments of 3"));
    BOOST_CHECK_EXCEPTION(check_offsets(12, fixed_length(5), 3, context), std::invalid_argument,
                          says("do not make"));
  });
}

BOOST_AUTO_TEST_CASE(wide_items) {
  const offsets_t offsets = offsets_of(60, [](int s) { return s * s % 97; });
  for_each_context(
      [&](context_t& context) { check_segmented<wide_t<136>, uint32_t, times_t>(offsets, context); });
}

BOOST_AUTO_TEST_CASE(each_item_is_visited_once_with_its_segment_and_rank) {
  on_each_shape(check_load_balancing);
}

BOOST_AUTO_TEST_CASE(compact_is_stable) {
  for_each_context([](context_t& context) {
    check_compact<uint8_t>(context);
    check_compact<uint32_t>(context);
    check_compact<triangle_t<uint32_t>>(context);
    check_compact<wide_t<136>>(context);
    check_index_compact(context);
  });
}

BOOST_AUTO_TEST_CASE(compact_needs_room_only_for_what_it_keeps) {
  for_each_context([](context_t& context) {
    std::vector<uint32_t> items(64 + 25'600);
    std::iota(items.begin(), items.end(), 0);
    const auto mem = to_mem(items, context);
    uint32_t* const x = mem.data();
    const first_byte_below_t keep{1};
    BOOST_TEST(compact(x + 64, 25'600, x, keep, context) == 100);
    BOOST_TEST(from_mem(mem)[99] == 25'600);
    BOOST_CHECK_EXCEPTION(compact(x + 1, 999, x, keep, context), std::invalid_argument, says("overlaps"));
    BOOST_CHECK_EXCEPTION(compact(x, 999, x + 998, keep, context), std::invalid_argument, says("overlaps"));
  });
}

BOOST_AUTO_TEST_CASE(counts_and_segments_on_the_device) {
  for_each_context([](context_t& context) {
    constexpr int bound = 200'000;
    const offsets_t bounds = offsets_of(2'000, [](int /*s*/) { return 100; });
    const auto offsets = to_mem(bounds, context);
    const auto ones = fill<uint8_t>(1, bound, context);
    for (const int used : {0, 1, 777}) {
      const auto stored = to_mem(std::vector{100 * used, used}, context);
      const count_t count = count_at(stored.data(), bound);
      const count_t segments = count_at(stored.data() + 1, 2'000);
      std::vector<uint8_t> ranks(100 * used);
      std::vector<int64_t> owners(100 * used);
      for (int i = 0; i < 100 * used; ++i) ranks[i] = i % 100 + 1, owners[i] = i / 100;

      const guarded_t<uint8_t> sizes(2'000, 0, context);
      segmented_reduce(ones.data(), bound, offsets.data(), segments, sizes.data(), uint8_t{0}, plus<>{},
                       context);
      sizes.check(std::vector<uint8_t>(used, 100), "segmented reduce");
      const guarded_t<uint8_t> out(bound, 0, context);
      segmented_inclusive_scan(ones.data(), count, offsets.data(), segments, out.data(), plus<>{}, context);
      out.check(ranks, "segmented scan");
      const guarded_t<int64_t> found(bound, 0, context);
      load_balance_search(bound, offsets.data(), segments, found.data(), context);
      found.check(owners, "load-balance search");
      BOOST_TEST(compact(ones.data(), count, out.data(), first_byte_below_t{2}, context) == 100 * used);
    }
  });
}

BOOST_AUTO_TEST_CASE(counts_past_32_bits, *gpu_only()) {
  standard_context_t context;
  check_more_than_2_to_31_items(context);
}

BOOST_AUTO_TEST_CASE(intervals_expand_and_move) {
  for_each_context([](context_t& context) {
    const auto offsets = to_mem(offsets_t{0, 2, 2, 5}, context);
    const auto values = to_mem(offsets_t{7, 8, 9, 10, 11, 12}, context);
    const auto out = fill<int64_t>(0, 6, context);
    interval_expand(values.data(), 5, offsets.data(), 3, out.data(), context);
    BOOST_TEST(from_mem(out) == (offsets_t{7, 7, 9, 9, 9, 0}));
    const auto sources = to_mem(std::vector{4, 0, 1}, context);
    const auto destinations = to_mem(std::vector{0, 0, 3}, context);
    interval_move(values, sources.data(), 5, offsets.data(), 3, std::span(out.data(), 5), destinations.data(),
                  context);
    BOOST_TEST(from_mem(out) == (offsets_t{11, 12, 9, 8, 9, 0}));
  });
}

BOOST_AUTO_TEST_CASE(bad_offsets_are_named_and_do_no_harm) {
  const auto on = [](context_t& context) {
    constexpr int count = 200'000;
    const auto named = [&](const offsets_t& bad, const char* text) {
      const auto offsets = to_mem(bad, context);
      BOOST_CHECK_EXCEPTION(check_offsets(count, offsets.data(), std::ssize(bad) - 1, context),
                            std::invalid_argument, says(text));
    };
    named({0, 9, 8, 7}, "offsets[2] is 8, which is below");
    named({-1, 9}, "offsets[0] is -1, which is outside 0 to 200000");
    named({0, 5, count + 1}, "offsets[2] is 200001");
    BOOST_CHECK_NO_THROW(check_offsets(count, to_mem(offsets_t{3, 3, count}, context).data(), 2, context));

    std::mt19937_64 random(8);
    const auto in = fill<uint8_t>(1, count, context);
    for (int round = 0; round < 24; ++round) {
      const int segments = 1 << round % 8 * 2;
      offsets_t bounds = offsets_of(segments, [&](int /*s*/) { return count / segments; });
      for (int64_t& bound : bounds) {
        const auto wild = static_cast<int64_t>(random());
        if (random() % (1 + round / 8 * 20) == 0 && (round % 3 == 0 || &bound != bounds.data()))
          bound = round % 2 == 0 ? wild : wild % count;
      }
      if (round % 3 != 0) bounds.back() = count;
      const auto offsets = to_mem(bounds, context);
      const guarded_t<uint8_t> totals(segments, 16, context);
      const guarded_t<uint8_t> scanned(count, 16, context);
      const guarded_t<int64_t> owners(count, 16, context);
      copy(owners.data(), fill<int64_t>(0, count, context).data(), count, context);
      segmented_reduce(in.data(), count, offsets.data(), segments, totals.data(), uint8_t{0}, plus<>{},
                       context);
      segmented_inclusive_scan(in.data(), count, offsets.data(), segments, scanned.data(), plus<>{}, context);
      load_balance_search(count, offsets.data(), segments, owners.data(), context);
      totals.check_guards(segments);
      scanned.check_guards(count);
      owners.check_guards(count);
      BOOST_TEST(reduce(owners.data(), count, 0, cuda::maximum<>{}, context) < segments);
    }
  };
  for_each_context(on);
  if (!on_gpu()) return;
  standard_context_t narrow({.max_sms = 3});  // Whose shares are long enough to go in pieces.
  on(narrow);
}

BOOST_AUTO_TEST_CASE(each_path_once_for_the_sanitizers, *gpu_only()) {
  caching_context_t context;
  const offsets_t offsets = offsets_of(6000, [](int s) { return s == 100 ? 9000 : s / 5000 * (s % 50); }, 3);
  check_segmented<affine_t<uint32_t>, int, times_t>(offsets, context);
  check_segmented<uint8_t, int64_t, plus<>>(offsets, context);
  for (const int length : {3, 32, 700}) check_rows<affine_t<uint32_t>, int, times_t>(301, length, 5, context);
  check_load_balancing(offsets, context);
  const offsets_t uneven = offsets_of(300, [](int s) { return s == 100 ? 150'000 : s % 50; }, 3);
  check_segmented<affine_t<uint32_t>, int, times_t>(uneven, context);
  check_segmented<uint8_t, int64_t, plus<>>(uneven, context);
  check_load_balancing(uneven, context);
  standard_context_t narrow({.max_sms = 3});
  for (const offsets_t& pieces : {long_segments(100), offsets_t{0, 9, 200'000}}) {
    check_segmented<affine_t<uint32_t>, int, times_t>(pieces, narrow);
    check_segmented<uint8_t, int64_t, plus<>>(pieces, narrow);
  }
  check_index_compact(context);
  const auto bytes = fill<uint8_t>(1, 50'000, context);
  BOOST_TEST(compact(bytes.data() + 1, 49'999, bytes.data() + 1, first_byte_below_t{2}, context) == 49'999);
}

BOOST_AUTO_TEST_SUITE_END()
