// Histogram, sorted search, join and merge, beside CUB and Thrust.

#include <thrust/binary_search.h>
#include <thrust/copy.h>
#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_merge.cuh>
#if CCCL_VERSION >= 3005000
#include <cub/device/device_find.cuh>
#endif

#include <gantry/alloc.hpp>
#include <gantry/interop/thrust.cuh>
#include <gantry/kernels/histogram.cuh>
#include <gantry/kernels/inner_join.cuh>
#include <gantry/kernels/merge.cuh>
#include <gantry/kernels/sorted_search.cuh>

#include "kernels/contest.hpp"
#include "kernels/data.cuh"
#include "sorting/peer.cuh"

namespace gantry::bench {
namespace {

template <class Sample, class Level>
void time_histogram(case_t& c, int count, int bins, Level upper) {
  caching_context_t context;
  const auto in = random_mem<Sample>(count, context);
  const mem_t<int> ours(bins, context);
  const mem_t<int> theirs(bins, context);
  c.floor_bytes(count * sizeof(Sample));
  time_beside_cub(
      c, context, [&] { histogram(in.data(), count, ours.data(), bins, Level{0}, upper, context); },
      [&](void* scratch, std::size_t& bytes) {
        return cub::DeviceHistogram::HistogramEven(scratch, bytes, in.data(), theirs.data(), bins + 1,
                                                   Level{0}, upper, count, context.stream());
      });
  require(agree(ours.data(), theirs.data(), bins, context), "the counts");
}

template <class Sample, class Level>
void add_histograms(const std::string& type, int bins, Level upper) {
  const std::string name = "sorting/histogram/" + type + "/" + std::to_string(bins) + "_bins/2^";
  for (const int log : {10, 20, 27}) {
    add_case(name + std::to_string(log),
             [=](case_t& c) { time_histogram<Sample>(c, 1 << log, bins, upper); });
  }
}

using less_t = cuda::std::less<>;

/// The gap before each sorted key: from `least` to `least + spread - 1`.
struct gap_t {
  std::int64_t seed;
  int least;
  int spread;
  __device__ int operator()(std::int64_t i) const {
    return least + static_cast<int>(random_bits(seed + i) % spread);
  }
};

template <class Key>
struct anywhere_t {
  Key* keys;
  std::int64_t range;
  __device__ void operator()(std::int64_t i) const { keys[i] = static_cast<Key>(random_bits(i) % range); }
};

template <class Key>
mem_t<Key> ascending(int count, gap_t gap) {
  mem_t<Key> keys(count, shared_context());
  transform_inclusive_scan(gap, count, keys.data(), cuda::std::plus<>{}, shared_context());
  return keys;
}

/// Sorted keys with random gaps, and needles over the same range.
template <class Key>
struct sides_t {
  sides_t(int needle_count, int key_count, bool sorted, gap_t gap)
      : keys(ascending<Key>(key_count, gap)), needles(needle_count, shared_context()) {
    const std::int64_t range = keys.at(key_count - 1);
    if (sorted) {
      needles = ascending<Key>(
          needle_count, {key_count, 0, static_cast<int>((2 * range + needle_count / 2) / needle_count + 1)});
    } else {
      gantry::transform(anywhere_t<Key>{needles.data(), range}, needle_count, shared_context());
    }
  }

  void lower_bound_by_thrust(int* places) const {
    thrust::lower_bound(thrust::cuda::par_nosync.on(shared_context().stream()), keys.begin(), keys.end(),
                        needles.begin(), needles.end(), places);
  }

  mem_t<Key> keys;
  mem_t<Key> needles;
};

template <class Key>
void time_search(case_t& c, int needles, int keys, bool sorted) {
  context_t& context = shared_context();
  const sides_t<Key> sides(needles, keys, sorted, {0, 0, 8});
  const mem_t<int> ours(needles, context);
  const mem_t<int> theirs(needles, context);
  contest_t contest{(sizeof(Key) + sizeof(int)) * needles + sizeof(Key) * keys, ours.data(),
                    sizeof(int) * needles,
                    [&] { return agree(ours.data(), theirs.data(), needles, context); }, "thrust"};
#if CCCL_VERSION >= 3005000
  const auto cub = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceFind::LowerBoundSortedValues(scratch, bytes, sides.keys.data(), keys,
                                                   sides.needles.data(), needles, theirs.data(), less_t{},
                                                   context.stream());
  };
  if (sorted) contest.others.emplace_back("cub-sorted", with_scratch(cub));
#endif
  contest.run(
      c, {}, [&](context_t& on) { sorted_search(sides.needles, sides.keys, ours, bound_t::lower, on); },
      [&] { sides.lower_bound_by_thrust(theirs.data()); });
}

template <class Key>
struct has_match_t {
  const Key* left;
  const Key* right;
  const int* places;
  int right_count;
  __device__ bool operator()(int i) const { return places[i] < right_count && right[places[i]] == left[i]; }
};

/// Unique right keys, a quarter of all that there are, beside a search and a selection. The peer writes only
/// the left index, in 32 bits.
void time_unique_join(case_t& c, int left, int right) {
  context_t& context = shared_context();
  const sides_t<std::int64_t> sides(left, right, /*sorted=*/false, {0, 1, 7});
  std::int64_t ours = 0;
  std::int64_t theirs = 0;
  c.ours("gantry", queued(context.stream(),
                          [&] { ours = std::ssize(inner_join(sides.needles, sides.keys, context)); }));
  const mem_t<int> places(left, context);
  const mem_t<int> rows(left, context);
  c.peer("thrust", queued(context.stream(), [&] {
           sides.lower_bound_by_thrust(places.data());
           const thrust::counting_iterator<int> zero(0);
           const has_match_t<std::int64_t> has_match{sides.needles.data(), sides.keys.data(), places.data(),
                                                     right};
           theirs =
               thrust::copy_if(thrust_policy_nosync(context), zero, zero + left, rows.data(), has_match) -
               rows.data();
         }));
  require(ours == theirs, "the number of matches");
}

/// Both sides sorted, with about one match for each row. Neither CUB nor Thrust has a join of such keys.
void time_sorted_join(case_t& c, int count) {
  context_t& context = shared_context();
  const auto left = ascending<int>(count, {0, 0, 3});
  const auto right = ascending<int>(count, {count, 0, 3});
  std::size_t matches = 0;
  c.ours("gantry", queued(context.stream(), [&] { matches = inner_join(left, right, context).size(); }));
  c.floor_bytes(2 * sizeof(int) * count + sizeof(match_t) * matches);
}

template <class Key, bool pairs>
void time_merge(case_t& c, int half) {
  context_t& context = shared_context();
  const auto a = ascending<Key>(half, {0, 0, 8});
  const auto b = ascending<Key>(half, {half, 0, 8});
  const auto values = random_mem<int>(2 * half, context);
  const int* const v = values.data();
  const mem_t<Key> keys[]{{2 * half, context}, {2 * half, context}};
  const mem_t<int> moved[]{values.clone(), values.clone()};
  c.floor_bytes(4 * (sizeof(Key) + (pairs ? sizeof(int) : 0)) * half);
  if constexpr (pairs) {
    time_beside_cub(
        c, context,
        [&] {
          merge_pairs(a.data(), v, half, b.data(), v + half, half, keys[0].data(), moved[0].data(), less_t{},
                      context);
        },
        [&](void* scratch, std::size_t& bytes) {
          return cub::DeviceMerge::MergePairs(scratch, bytes, a.data(), v, half, b.data(), v + half, half,
                                              keys[1].data(), moved[1].data(), less_t{}, context.stream());
        });
  } else {
    time_beside_cub(
        c, context, [&] { gantry::merge(a, b, keys[0], less_t{}, context); },
        [&](void* scratch, std::size_t& bytes) {
          return cub::DeviceMerge::MergeKeys(scratch, bytes, a.data(), half, b.data(), half, keys[1].data(),
                                             less_t{}, context.stream());
        });
  }
  require(agree(keys[0].data(), keys[1].data(), 2 * half, context) &&
              agree(moved[0].data(), moved[1].data(), 2 * half, context),
          "the order");
}

const registrar_t cases([] {
  add_histograms<std::uint8_t>("u8", 256, 256);
  for (const int bins : {256, 4'096, 1 << 17}) add_histograms<float>("f32", bins, 1.0F);
  add_histograms<std::uint32_t>("u32", 256, UINT32_MAX);
  for (const int log : {10, 18, 20, 26}) {
    const std::string name = "sorting/search/i32/2^" + std::to_string(log);
    add_case(name + "/sorted", [log](case_t& c) { time_search<int>(c, 1 << log, 1 << log, true); });
    add_case(name + "/unsorted", [log](case_t& c) { time_search<int>(c, 1 << log, 1 << log, false); });
  }
  for (const int keys : {10'000, 1'200'000, 12'500'000}) {
    add_case(name_of("sorting/search/i64/50M-among-", keys),
             [=](case_t& c) { time_search<std::int64_t>(c, 50'000'000, keys, false); });
  }
  for (const int left : {1'000'000, 50'000'000}) {
    add_case(name_of("sorting/join/i64/", left, "/unique"),
             [=](case_t& c) { time_unique_join(c, left, left / 40); });
  }
  add_case("sorting/join/i32/2^27/sorted", [](case_t& c) { time_sorted_join(c, 1 << 27); });
  for (const int half : {1'001, 300'001, 3'000'001, 60'000'001}) {
    add_case(name_of("sorting/merge/i32/", 2 * half), [=](case_t& c) { time_merge<int, false>(c, half); });
    add_case(name_of("sorting/merge/i64-i32/", 2 * half),
             [=](case_t& c) { time_merge<std::int64_t, true>(c, half); });
  }
});

}  // namespace
}  // namespace gantry::bench
