// Histogram beside CUB, and sorted search beside Thrust.

#include <thrust/binary_search.h>
#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <cub/device/device_histogram.cuh>

#include <gantry/alloc.hpp>
#include <gantry/kernels/histogram.cuh>
#include <gantry/kernels/sorted_search.cuh>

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

/// Sorted, with random gaps and some ties.
struct gap_t {
  std::int64_t seed;
  __device__ int operator()(std::int64_t i) const { return static_cast<int>(random_bits(seed + i) % 8); }
};

struct anywhere_t {
  int count;
  __device__ int operator()(std::int64_t i) const { return static_cast<int>(random_bits(i) % count * 7 / 2); }
};

void time_search(case_t& c, int count, bool sorted) {
  caching_context_t context;
  const mem_t<int> needles(count, context);
  const mem_t<int> keys(count, context);
  const mem_t<int> ours(count, context);
  const mem_t<int> theirs(count, context);
  transform_inclusive_scan(gap_t{0}, count, needles.data(), cuda::std::plus<>{}, context);
  if (!sorted)
    gantry::transform(thrust::counting_iterator<int>(0), count, needles.data(), anywhere_t{count}, context);
  transform_inclusive_scan(gap_t{count}, count, keys.data(), cuda::std::plus<>{}, context);
  c.floor_bytes(3 * sizeof(int) * count);
  c.ours("gantry", queued(context.stream(), [&] {
           sorted_search(needles.data(), count, keys.data(), count, ours.data(), bound_t::lower,
                         cuda::std::less<>{}, context);
         }));
  c.peer("thrust", queued(context.stream(), [&] {
           thrust::lower_bound(thrust::cuda::par_nosync.on(context.stream()), keys.begin(), keys.end(),
                               needles.begin(), needles.end(), theirs.begin());
         }));
  require(agree(ours.data(), theirs.data(), count, context), "the places");
}

const registrar_t cases([] {
  add_histograms<std::uint8_t>("u8", 256, 256);
  for (const int bins : {256, 4'096, 1 << 17}) add_histograms<float>("f32", bins, 1.0F);
  add_histograms<std::uint32_t>("u32", 256, UINT32_MAX);
  for (const int log : {10, 18, 20, 26}) {
    const std::string name = "sorting/search/i32/2^" + std::to_string(log);
    add_case(name + "/sorted", [log](case_t& c) { time_search(c, 1 << log, true); });
    add_case(name + "/unsorted", [log](case_t& c) { time_search(c, 1 << log, false); });
  }
});

}  // namespace
}  // namespace gantry::bench
