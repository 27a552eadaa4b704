// The calls that run on CUB, beside CUB itself with 32-bit counts.

#include <cub/device/device_merge_sort.cuh>

#include <cmath>
#include <random>

#include <gantry/alloc.hpp>
#include <gantry/sort.cuh>

#include "kernels/data.cuh"
#include "sorting/peer.cuh"

namespace gantry::bench {
namespace {

using key_t = std::uint32_t;
constexpr cuda::std::less<> less;

/// An order that no radix sort can be given.
struct user_less_t {
  __device__ bool operator()(key_t a, key_t b) const { return a < b; }
};

/// Keys and then as many values, and an output for each side.
struct trial_t {
  trial_t(case_t& result, int items) : c(result), count(items) {}

  case_t& c;
  int count;
  caching_context_t context;
  cudaStream_t stream = context.stream();
  mem_t<key_t> in = random_mem<key_t>(2L * count, context);
  mem_t<key_t> ours = fill(key_t{0}, 2L * count, context);
  mem_t<key_t> theirs = ours.clone();

  void run(auto call_gantry, auto call_cub) {
    time_beside_cub(
        c, context, [&] { call_gantry(in.data(), ours.data()); },
        [&](void* scratch, std::size_t& bytes) {
          return call_cub(scratch, bytes, in.data(), theirs.data());
        });
    require(agree(ours.data(), theirs.data(), 2L * count, context), "the order");
  }
};

void time_radix_keys(case_t& c, int n) {
  trial_t t{c, n};
  t.run([&](key_t* in, key_t* out) { gantry::sort(in, n, out, less, t.context); },
        [&](void* scratch, std::size_t& bytes, key_t* in, key_t* out) {
          return cub::DeviceRadixSort::SortKeys(scratch, bytes, in, out, n, 0, 32, t.stream);
        });
}

void time_radix_pairs(case_t& c, int n) {
  trial_t t{c, n};
  t.run([&](key_t* in, key_t* out) { sort_pairs(in, in + n, n, out, out + n, less, t.context); },
        [&](void* scratch, std::size_t& bytes, key_t* in, key_t* out) {
          return cub::DeviceRadixSort::SortPairs(scratch, bytes, in, out, in + n, out + n, n, 0, 32,
                                                 t.stream);
        });
}

void time_merge_sort(case_t& c, int n) {
  trial_t t{c, n};
  t.run([&](key_t* in, key_t* out) { gantry::sort(in, n, out, user_less_t{}, t.context); },
        [&](void* scratch, std::size_t& bytes, key_t* in, key_t* out) {
          return cub::DeviceMergeSort::StableSortKeysCopy(scratch, bytes, in, out, n, user_less_t{},
                                                          t.stream);
        });
}

void time_merge(case_t& c, int n) {
  trial_t t{c, n};
  for (key_t* const half : {t.in.data(), t.in.data() + n}) gantry::sort(half, n, half, less, t.context);
  t.run([&](key_t* in, key_t* out) { gantry::merge(in, n, in + n, n, out, less, t.context); },
        [&](void* scratch, std::size_t& bytes, key_t* in, key_t* out) {
          return cub::DeviceMerge::MergeKeys(scratch, bytes, in, n, in + n, n, out, less, t.stream);
        });
}

/// A `length` of 0 stands for a power law.
void time_segments(case_t& c, int n, int length, bool waits) {
  std::mt19937 random(1);
  std::vector<int> starts{0};
  while (starts.back() < n) {
    const double next =
        length > 0 ? length : 1 / std::pow(1 - std::generate_canonical<double, 32>(random), 1.1);
    starts.push_back(static_cast<int>(std::min<double>(starts.back() + next, n)));
  }
  trial_t t{c, n};
  const auto stored = to_mem(starts, t.context);
  const int* const offsets = stored.data();
  const auto segments = static_cast<int>(starts.size()) - 1;
  t.run(
      [&](key_t* in, key_t* out) {
        if (waits) {
          segmented_sort(in, n, offsets, segments, out, less, may_wait, t.context);
        } else {
          segmented_sort(in, n, offsets, segments, out, less, t.context);
        }
      },
      [&](void* scratch, std::size_t& bytes, key_t* in, key_t* out) {
        return cub::DeviceSegmentedSort::StableSortKeys(scratch, bytes, in, out, n, segments, offsets,
                                                        offsets + 1, t.stream);
      });
}

const registrar_t cases([] {
  for (const auto& [name, time] : {std::pair{"sort/radix", &time_radix_keys},
                                   {"sort/radix_pairs", &time_radix_pairs},
                                   {"sort/comparator", &time_merge_sort},
                                   {"merge", &time_merge}}) {
    for (const int log : {10, 16, 20, 26}) {
      add_case("sorting/" + std::string(name) + "/u32/2^" + std::to_string(log),
               [log, time](case_t& c) { time(c, 1 << log); });
    }
  }
  for (const int log : {12, 23}) {
    for (const auto& [name, length] :
         {std::pair{"32", 32}, {"1024", 1024}, {"power_law", 0}, {"one", 1 << log}}) {
      for (const bool waits : {false, true}) {
        add_case("sorting/segments/" + std::string(name) + "/u32/2^" + std::to_string(log) +
                     (waits ? "/may-wait" : ""),
                 [=, length = length](case_t& c) { time_segments(c, 1 << log, length, waits); });
      }
    }
  }
});

}  // namespace
}  // namespace gantry::bench
