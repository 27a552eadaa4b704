#pragma once

// Each block counts in shared memory where the bins fit there, and adds its tallies to the output at the end.
// Otherwise the counts go straight to the output. Either way there is no scratch.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

#include <gantry/context/detail/kernel.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/arch.cuh>
#include <gantry/kernels/detail/bins.cuh>
#include <gantry/kernels/detail/launch.cuh>
#include <gantry/kernels/detail/sweep.cuh>

namespace gantry::detail {

inline constexpr int histogram_threads = 1024;
/// Tallies have 32 bits, so they are emptied after this many samples.
inline constexpr std::int64_t tally_round = std::int64_t{1} << 31;

template <class Source, class Bins, class Counter>
struct histogram_job_t {
  using access_t = sweep_shape_t<Source>;
  using counter_t = std::conditional_t<sizeof(Counter) == 4, unsigned, unsigned long long>;
  /// Bytes are tallied by value, and binned only when the tallies are emptied.
  static constexpr bool by_value = Source::item_bytes == 1 && !std::is_same_v<typename Source::item_t, bool>;
  static constexpr int depth = std::min(access_t::depth, 4);
  static constexpr int run = access_t::pack_items * depth;

  Source source;
  count_t count;
  Bins bin_of;
  Counter* out;
  int slots = 0;   // In shared memory; 0 for none.
  int copies = 1;  // Of each slot, a power of two. With 32, no two lanes share a bank.

  GANTRY_DEVICE void add(std::uint32_t bin, counter_t samples) const {
    if (bin != no_bin && samples > 0) atomicAdd(reinterpret_cast<counter_t*>(out) + bin, samples);
  }

  /// Calls `visit(sample)` for this thread's share of [begin, end).
  template <class Visit>
  GANTRY_DEVICE void for_each(std::int64_t begin, std::int64_t end, Visit visit) {
    constexpr int N = access_t::pack_items;
    constexpr int warp_items = run * warp_size;
    for (std::int64_t first = begin + grid_warp_id() * warp_items; first < end;
         first += grid_warps() * warp_items) {
      const int size = clamp_to(end - first, warp_items);
      sweep<N, depth>(source, first, size / N, [&](int /*p*/, auto item) {
#pragma unroll
        for (int j = 0; j < N; ++j) visit(item(j));
      });
      if (lane_id() < size % N) visit(source(first + size - 1 - lane_id()));
    }
  }
};

template <class Job>
GANTRY_DEVICE void count_in_shared(Job& job, std::int64_t begin, std::int64_t end) {
  extern __shared__ std::uint32_t tallies[];  // NOLINT(readability-redundant-declaration)
  for (int i = threadIdx.x; i < job.slots * job.copies; i += blockDim.x) tallies[i] = 0;
  __syncthreads();

  std::uint32_t* const mine = tallies + (threadIdx.x & (job.copies - 1));
  job.for_each(begin, end, [&](auto sample) {
    if constexpr (Job::by_value) {
      atomicAdd(mine + static_cast<std::uint8_t>(sample) * job.copies, 1);
    } else if (const std::uint32_t bin = job.bin_of(sample); bin != no_bin) {
      atomicAdd(mine + bin * job.copies, 1);
    }
  });
  __syncthreads();

  for (int slot = threadIdx.x; slot < job.slots; slot += blockDim.x) {
    std::uint32_t samples = 0;
    for (int c = 0; c < job.copies; ++c)
      samples += tallies[slot * job.copies + ((c + slot) & (job.copies - 1))];
    if constexpr (Job::by_value) {
      job.add(job.bin_of(static_cast<typename decltype(job.source)::item_t>(slot)), samples);
    } else {
      job.add(slot, samples);
    }
  }
  __syncthreads();
}

/// A thread adds a run of one bin at once, so that a crowded bin does not queue every sample.
template <class Job>
GANTRY_DEVICE void count_in_output(Job& job, std::int64_t count) {
  std::uint32_t current = no_bin;
  typename Job::counter_t samples = 0;
  job.for_each(0, count, [&](auto sample) {
    if (const std::uint32_t bin = job.bin_of(sample); bin != current) {
      job.add(current, samples);
      current = bin;
      samples = 0;
    }
    ++samples;
  });
  job.add(current, samples);
}

template <class Job>
__global__ GANTRY_BOUNDS(histogram_threads, 0) void histogram_kernel(Job job) {
  await_predecessor();
  const std::int64_t count = job.count.read();
  if constexpr (!Job::by_value) {
    if (job.slots == 0) return count_in_output(job, count);
  }
  for (std::int64_t begin = 0; begin < count; begin += tally_round) {
    count_in_shared(job, begin, begin + tally_round < count ? begin + tally_round : count);
  }
}

/// Adds to the output, which the caller has cleared.
template <class Job>
void histogram_on_device(Job job, std::int64_t bins, context_t& context) {
  const kernel_t kernel(histogram_kernel<Job>, context);
  const std::int64_t count = job.count.bound();
  const std::int64_t slots = Job::by_value ? 256 : bins;
  const auto room = static_cast<std::int64_t>(kernel.max_shared_bytes() / sizeof(std::uint32_t));
  // Small inputs get small blocks, so that they spread over more SMs.
  const bool fills_card =
      count >= std::int64_t{context.props().multiProcessorCount} * histogram_threads * Job::run;
  tuning::shape_t shape{.threads = tuning::fit_threads(kernel, fills_card ? histogram_threads : 256),
                        .run = Job::run};
  // Tallies pay only where a block has more samples to count than tallies to clear.
  const std::int64_t share =
      std::max<std::int64_t>(count / std::max(context.props().multiProcessorCount, 1), shape.tile_items());
  if (Job::by_value && slots > room) refuse("a histogram of bytes needs 1 KiB of shared memory");
  if (Job::by_value || slots <= std::min(room, share)) {
    const std::int64_t words = std::min({room, share, std::int64_t{16384}});
    job.slots = static_cast<int>(slots);
    job.copies = static_cast<int>(
        std::bit_floor<std::uint64_t>(std::clamp<std::int64_t>(words / slots, 1, warp_size)));
    shape.shared_bytes = sizeof(std::uint32_t) * job.slots * job.copies;
  }
  shape.cover(count,
              std::min(kernel.resident_blocks(shape.threads, shape.shared_bytes), kernel.max_blocks()));
  launch_primitive(kernel, shape, context.stream(), job);
}

}  // namespace gantry::detail
