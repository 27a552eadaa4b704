// Reduce by key, run lengths, unique, partition and find_if.

#include <algorithm>
#include <cmath>
#include <numeric>

#include <gantry/kernels/find_if.cuh>
#include <gantry/kernels/partition.cuh>
#include <gantry/kernels/reduce_by_key.cuh>
#include <gantry/kernels/unique.cuh>

#include "kernels/checks.cuh"
#include "support/graphs.hpp"

using namespace gantry;
using namespace gantry::test;
using cuda::std::plus;
using std::int64_t, std::uint32_t, std::uint8_t, std::vector;

namespace {

/// Runs of 1 to `longest` keys. A key comes back in later runs.
template <class Key>
vector<Key> runs_of(int64_t count, int longest) {
  std::mt19937 random(count);
  vector<Key> keys;
  for (int run = 0; std::ssize(keys) < count; ++run)
    keys.resize(std::min<int64_t>(std::ssize(keys) + random() % longest + 1, count),
                static_cast<Key>(run % 5));
  return keys;
}

/// Items at an offset into their block, which ends with them so that a sanitizer sees any read past it.
template <class T>
struct input_t {
  input_t(vector<T> items, int skipped, context_t& context) : offset(skipped) {
    items.insert(items.begin(), offset, T{});
    mem = to_mem(items, context);
  }
  T* data() const { return mem.data() + offset; }

  int offset;
  mem_t<T> mem;
};

template <class T>
bool starts_with(const input_t<T>& input, const vector<T>& items) {
  return first_difference(from_mem(input.mem.slice(input.offset, std::ssize(items))), items) == -1;
}

template <class Key, class T, class Op>
void check_reduce_by_key(int64_t count, int longest, context_t& context) {
  BOOST_TEST_INFO_SCOPE(count << " values of " << sizeof(T) << " bytes, in runs of up to " << longest);
  const auto keys = runs_of<Key>(count, longest);
  const auto values = random_items<T>(count, 1);
  vector<Key> heads;
  vector<T> folds;
  for (int64_t i = 0; i < count; ++i) {
    if (i > 0 && keys[i] == keys[i - 1]) {
      folds.back() = Op{}(folds.back(), values[i]);
    } else {
      heads.push_back(keys[i]);
      folds.push_back(values[i]);
    }
  }

  const input_t<Key> in_keys(keys, longest % 4, context);
  const input_t<T> in_values(values, count % 3, context);
  const guarded_t<Key> keys_out(std::ssize(heads), 70, context);
  const guarded_t<T> values_out(std::ssize(heads), 1, context);
  BOOST_TEST(reduce_by_key(in_keys.data(), in_values.data(), count, keys_out.data(), values_out.data(), Op{},
                           context) == std::ssize(heads));
  keys_out.check(heads, "keys");
  values_out.check(folds, "values");
  const auto groups = fill<int64_t>(-1, 1, context);
  reduce_by_key(in_keys.data(), in_values.data(), count, in_keys.data(), in_values.data(), Op{},
                groups.data(), context);
  BOOST_TEST(
      (groups.at(0) == std::ssize(heads) && starts_with(in_keys, heads) && starts_with(in_values, folds)));
}

template <class Key>
void check_runs(int64_t count, int longest, context_t& context) {
  BOOST_TEST_INFO_SCOPE(count << " keys of " << sizeof(Key) << " bytes, in runs of up to " << longest);
  const auto keys = runs_of<Key>(count, longest);
  vector<Key> heads;
  vector<int64_t> lengths;
  for (const Key key : keys) {
    if (heads.empty() || heads.back() != key) {
      heads.push_back(key);
      lengths.push_back(0);
    }
    ++lengths.back();
  }

  const input_t<Key> in(keys, longest % 4, context);
  const guarded_t<Key> keys_out(std::ssize(heads), 3, context);
  const guarded_t<int64_t> lengths_out(std::ssize(heads), 1, context);
  BOOST_TEST(run_length_encode(in.data(), count, keys_out.data(), lengths_out.data(), context) ==
             std::ssize(heads));
  keys_out.check(heads, "keys");
  lengths_out.check(lengths, "lengths");
  const input_t<Key> in_place(keys, 0, context);
  run_length_encode(in_place.data(), count, in_place.data(), lengths_out.data(), context);
  BOOST_TEST(starts_with(in_place, heads));
  lengths_out.check(lengths, "lengths in place");
  const guarded_t<Key> out(std::ssize(heads), 1, context);
  BOOST_TEST(gantry::unique(in.data(), count, out.data(), context) == std::ssize(heads));
  out.check(heads, "unique");
  BOOST_TEST(gantry::unique(in.data(), count, in.data(), context) == std::ssize(heads));
  BOOST_TEST(starts_with(in, heads));
}

template <class T>
void check_partition(int64_t count, int limit, context_t& context) {
  BOOST_TEST_INFO_SCOPE(count << " items of " << sizeof(T) << " bytes, " << limit << " in 256 kept");
  const first_byte_below_t keep{limit};
  const auto items = random_items<T>(count, 2);
  vector<T> kept;
  vector<T> rest;
  for (const T& item : items) (keep(item) ? kept : rest).push_back(item);

  const input_t<T> in(items, limit % 3, context);
  const guarded_t<T> kept_out(std::ssize(kept), 1, context);
  const guarded_t<T> rest_out(std::ssize(rest), 0, context);
  BOOST_TEST(gantry::partition(in.data(), count, kept_out.data(), rest_out.data(), keep, context) ==
             std::ssize(kept));
  kept_out.check(kept, "kept");
  rest_out.check(rest, "the rest");
  const bool keeps_in_place = count % 2 == 0;
  gantry::partition(in.data(), count, keeps_in_place ? in.data() : kept_out.data(),
                    keeps_in_place ? rest_out.data() : in.data(), keep, context);
  BOOST_TEST(starts_with(in, keeps_in_place ? kept : rest));
}

/// Items are 1, but for a 0 at the place that is to be found and at a few after it.
void check_find(int64_t count, context_t& context) {
  for (const int64_t place : {int64_t{0}, count / 3, count - 2, count - 1, count}) {
    if (place < 0) continue;
    BOOST_TEST_INFO_SCOPE("at " << place << " of " << count);
    vector<uint32_t> items(count, 1);
    for (int64_t gap = 0; place + gap < count; gap = 7 * gap + 1) items[place + gap] = 0;
    const input_t<uint32_t> in(items, count % 4, context);
    BOOST_TEST(gantry::find_if(in.data(), count, first_byte_below_t{1}, context) == place);
  }
}

void check_each(int64_t bytes, int longest, context_t& context) {
  check_reduce_by_key<uint32_t, uint32_t, plus<>>(bytes / 8, longest, context);
  check_reduce_by_key<uint8_t, triangle_t<uint32_t>, times_t>(bytes / 13, longest, context);
  check_runs<uint32_t>(bytes / 4, longest, context);
  check_runs<uint8_t>(bytes / 3, longest, context);
  check_partition<uint32_t>(bytes / 4, std::min(longest * 64 - 64, 256), context);
  check_partition<triangle_t<uint32_t>>(bytes / 12, longest % 256, context);
}

struct count_calls_t {
  unsigned long long* calls;
  __device__ bool operator()(uint32_t item) const {
    if (threadIdx.x == 0) atomicAdd(calls, blockDim.x);
    return item == 0;
  }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(groups)

BOOST_AUTO_TEST_CASE(each_call_matches_a_serial_loop) {
  for_each_context([](context_t& context) {
    for (const int bytes : {0, 13, 4'099, 20'492, 700'013}) {
      for (const int longest : {1, 3, 70, 100'000}) check_each(bytes, longest, context);
      check_find(bytes / 4, context);
    }
  });
}

BOOST_AUTO_TEST_CASE(several_waves_and_a_cramped_context, *gpu_only()) {
  standard_context_t context;
  check_each(40'000'003, 3, context);
  for (const int bytes : {16'000'003, 21'000'003})
    check_each(bytes, 70, context);  // One wave of larger tiles.
  check_find(9'000'001, context);
  cramped_context_t cramped(64, 4096);
  for (const int longest : {1, 3, 5'000}) check_each(4'000'003, longest, cramped);
  check_find(1'500'001, cramped);
}

BOOST_AUTO_TEST_CASE(each_path_once_for_the_sanitizers, *gpu_only()) {
  standard_context_t context;
  for (const int longest : {1, 3, 70}) check_each(60'003, longest, context);
  standard_context_t two_blocks({.max_threads_per_block = 64, .max_blocks = 2});  // Each takes several tiles.
  check_each(300'003, 3, two_blocks);
  small_context_t small;
  for (const int longest : {1, 3, 70}) check_runs<uint32_t>(100'003, longest, small);
  check_find(20'001, context);
  check_find(300'001, context);
}

// A warp has one way for a few heads in each lane, one for many, and one for all. Its list of them lies where
// the keys did if the input is large for the card.
BOOST_AUTO_TEST_CASE(run_lengths_at_each_density_and_width_of_key, *gpu_only()) {
  standard_context_t context;
  small_context_t small;
  for (const int longest : {1, 2, 6, 11, 24, 400}) {
    for (context_t* const card : {static_cast<context_t*>(&context), static_cast<context_t*>(&small)}) {
      check_runs<uint8_t>(600'011, longest, *card);
      check_runs<std::uint16_t>(600'011, longest, *card);
      check_runs<double>(600'011, longest, *card);
    }
    check_runs<uint32_t>(9'000'011, longest, context);
  }
}

BOOST_AUTO_TEST_CASE(values_of_a_kibibyte) {
  for_each_context(
      [](context_t& context) { check_reduce_by_key<uint8_t, wide_t<1024>, times_t>(700, 9, context); });
}

BOOST_AUTO_TEST_CASE(a_scan_of_wide_values_by_narrow_keys_fits_a_small_card, *gpu_only()) {
  small_context_t context;
  const auto keys = runs_of<uint8_t>(900, 9);
  auto values = random_items<wide_t<136>>(900, 1);
  const auto scanned = to_mem(values, context);
  inclusive_scan_by_key(to_mem(keys, context), scanned, scanned, times_t{}, context);
  for (int i = 1; i < 900; ++i) {
    if (keys[i] == keys[i - 1]) values[i] = values[i - 1] * values[i];
  }
  BOOST_TEST(first_difference(from_mem(scanned), values) == -1);
}

BOOST_AUTO_TEST_CASE(float_sums_have_the_same_bits_wherever_they_lie) {
  for_each_context([](context_t& context) {
    constexpr int count = 600'000;
    const auto keys = runs_of<uint32_t>(count, 50'000);
    vector<float> values(count);
    for (int i = 0; i < count; ++i) values[i] = 1 / static_cast<float>(i % 977 + 1);
    const auto sums = [&](int offset) {
      const mem_t<uint32_t> heads(count, context);
      mem_t<float> out(count, context);
      out.resize(reduce_by_key(input_t(keys, offset, context).data(),
                               input_t(values, 2 * offset, context).data(), count, heads.data(), out.data(),
                               plus<>{}, context));
      return from_mem(out);
    };
    const auto first = sums(0);
    const double total = std::accumulate(values.begin(), values.end(), 0.0);
    BOOST_TEST(std::abs(std::accumulate(first.begin(), first.end(), 0.0) / total - 1) < 1e-5);
    for (int offset = 0; offset < 4; ++offset) BOOST_TEST(first_difference(sums(offset), first) == -1);
  });
}

BOOST_AUTO_TEST_CASE(whole_buffers_and_counts_on_the_device) {
  for_each_context([](context_t& context) {
    const auto x = to_mem(vector<uint32_t>{7, 7, 2, 9, 9, 9, 2}, context);
    const auto y = x.clone();
    const auto z = x.clone();
    const mem_t<int64_t> lengths(7, context);
    const auto numbers = fill<int64_t>(-1, 5, context);
    const auto number = [&](int index) { return numbers.slice(index, 1); };
    const auto work = [&] {
      gantry::find_if(x, first_byte_below_t{3}, number(0), context);
      run_length_encode(x, y, lengths, number(1), context);
      gantry::partition(x, y, z, first_byte_below_t{8}, number(2), context);
      gantry::unique(y.data(), count_at(number(2).data(), 7), y.data(), number(3).data(), context);
      reduce_by_key(x, x, z, lengths, plus<>{}, number(4), context);
    };
    if (context.is_host()) {
      work();
    } else {
      const graph_t graph = capture(context, work);
      BOOST_TEST(launches_of(graph.graph()).size() == 5U);
      graph.replay();
      context.synchronize();
    }
    BOOST_TEST(from_mem(numbers) == (vector<int64_t>{2, 4, 4, 2, 4}));
    BOOST_TEST(from_mem(lengths.slice(0, 4)) == (vector<int64_t>{14, 2, 27, 2}));
    BOOST_TEST(gantry::find_if(x, first_byte_below_t{2}, context) == 7);
    BOOST_TEST(run_length_encode(x, y, lengths, context) == 4);
    BOOST_TEST(gantry::partition(x, y, z, first_byte_below_t{3}, context) == 2);
    BOOST_TEST(gantry::unique(x, y, context) == 4);
    BOOST_TEST(reduce_by_key(x, x, y, z, plus<>{}, context) == 4);
  });
}

BOOST_AUTO_TEST_CASE(counts_past_32_bits_and_a_find_that_stops_early, *gpu_only()) {
  standard_context_t context;
  constexpr int64_t count = (int64_t{1} << 32) + 5;
  const auto bytes = fill(uint8_t{1}, count, context);
  bytes.slice(count - 2, 1).fill(0);
  const mem_t<uint8_t> keys(3, context);
  const mem_t<int64_t> lengths(3, context);
  BOOST_TEST(run_length_encode(bytes.data(), count, keys.data(), lengths.data(), context) == 3);
  BOOST_TEST(from_mem(lengths) == (vector<int64_t>{count - 2, 1, 1}));

  auto* const words = reinterpret_cast<uint32_t*>(bytes.data());
  set_bytes(words + 1'000, 0, sizeof(uint32_t), context);
  const auto calls = fill(0ULL, 1, context);
  BOOST_TEST(gantry::find_if(words, count / 4, count_calls_t{calls.data()}, context) == 1'000);
  BOOST_TEST(calls.at(0) < count / 40);
}

BOOST_AUTO_TEST_CASE(bad_arguments_are_refused) {
  for_each_context([](context_t& context) {
    const auto ints = fill(0U, 2'048, context);
    const mem_t<int64_t> wide(300, context);
    uint32_t* const x = ints.data();
    uint32_t* const y = x + 512;
    uint32_t* const z = x + 1'024;
    const first_byte_below_t keep{1};
    const auto refuses = [](const char* text, const std::function<void()>& call) {
      BOOST_CHECK_EXCEPTION(call(), std::invalid_argument, says(text));
    };
    refuses("overlaps", [&] { gantry::unique(x, 9, x + 1, context); });
    refuses("overlaps", [&] { gantry::partition(x, 9, y, y + 1, keep, context); });
    refuses("overlaps", [&] { reduce_by_key(x, y, 9, y, z, plus<>{}, context); });
    refuses("overlaps", [&] { reduce_by_key(x, y, 9, z, x, plus<>{}, context); });
    refuses("overlaps", [&] { run_length_encode(x, 9, y, wide.data(), wide.data() + 1, context); });
    refuses("overlaps", [&] { gantry::find_if(x, 9, keep, reinterpret_cast<int64_t*>(x), context); });
    refuses("null", [&] { gantry::unique(x, 9, static_cast<uint32_t*>(nullptr), context); });
    refuses("sizes differ", [&] { gantry::unique(ints, ints.slice(0, 9), context); });
    refuses("cannot hold 256", [&] { run_length_encode(x, 256, y, reinterpret_cast<uint8_t*>(z), context); });
  });
}

BOOST_AUTO_TEST_SUITE_END()
