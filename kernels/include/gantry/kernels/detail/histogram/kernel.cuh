#pragma once

// Each block counts in shared memory where the bins fit there, and adds its tallies to the output at the end.
// Otherwise the counts go to the output, but for those of crowded bins. Either way there is no scratch.

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/grid/launch.cuh>
#include <gantry/kernels/detail/histogram/bins.cuh>
#include <gantry/kernels/detail/histogram/tuning.hpp>
#include <gantry/kernels/detail/warp/sweep.cuh>

namespace gantry::detail {

/// Tallies have 32 bits, so they are emptied after this many samples.
inline constexpr std::int64_t tally_round = std::int64_t{1} << 31;

template <class Job>
GANTRY_DEVICE void count_in_shared(Job& job, std::int64_t begin, std::int64_t end) {
  extern __shared__ std::uint32_t tallies[];  // NOLINT(readability-redundant-declaration)
  for (int i = threadIdx.x; i < job.tallies * job.copies; i += blockDim.x) tallies[i] = 0;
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

  for (int slot = threadIdx.x; slot < job.tallies; slot += blockDim.x) {
    std::uint32_t samples = 0;
    for (int c = 0; c < job.copies; ++c)
      samples += tallies[slot * job.copies + ((c + slot) & (job.copies - 1))];
    if constexpr (Job::by_value) {
      job.add(job.bin_of(static_cast<typename decltype(job.input)::item_t>(slot)), samples);
    } else {
      job.add(slot, samples);
    }
  }
  __syncthreads();
}

/// Samples of one bin queue at the output. So a block tallies the first bin that asks for each slot, which a
/// crowded bin most likely is, and a thread adds a run of one bin at once.
template <class Job>
GANTRY_DEVICE void count_in_output(Job& job, std::int64_t begin, std::int64_t end) {
  extern __shared__ std::uint32_t tallies[];  // NOLINT(readability-redundant-declaration)
  std::uint32_t* const owners = tallies + job.slots_of_bins;
  for (int slot = threadIdx.x; slot < job.slots_of_bins; slot += blockDim.x) {
    tallies[slot] = 0;
    owners[slot] = no_bin;
  }
  __syncthreads();

  std::uint32_t current = no_bin;
  std::uint32_t samples = 0;
  const auto add_run = [&] {
    if (current == no_bin) return;
    const std::uint32_t slot = __umulhi(current * 0x9e3779b9, job.slots_of_bins);  // Fibonacci hashing.
    const std::uint32_t owner = atomicCAS(owners + slot, no_bin, current);
    if (owner == no_bin || owner == current) {
      atomicAdd(tallies + slot, samples);
    } else {
      job.add(current, samples);
    }
  };
  job.for_each(begin, end, [&](auto sample) {
    if (const std::uint32_t bin = job.bin_of(sample); bin != current) {
      add_run();
      current = bin;
      samples = 0;
    }
    ++samples;
  });
  add_run();
  __syncthreads();

  for (int slot = threadIdx.x; slot < job.slots_of_bins; slot += blockDim.x)
    job.add(owners[slot], tallies[slot]);
}

template <class Input, class Bins, class Counter>
struct histogram_job_t {
  using access_t = sweep_shape_t<Input>;
  using counter_t = std::conditional_t<sizeof(Counter) == 4, unsigned, unsigned long long>;
  /// Bytes are tallied by value, and binned only when the tallies are emptied.
  static constexpr bool by_value = Input::item_bytes == 1 && !std::is_same_v<typename Input::item_t, bool>;
  static constexpr int depth = std::min(access_t::depth, 4);
  static constexpr int run_items = access_t::pack_items * depth;
  static constexpr bool runs_on_host = Input::on_host;
  static constexpr int most_threads = tuning::histogram_threads;
  static constexpr int fewest_blocks = 0;

  Input input;
  count_t count;
  Bins bin_of;
  Counter* out;
  std::int64_t bins;
  int tallies = 0;  // These three are the shape's.
  int copies = 1;
  int slots_of_bins = 0;
  bool clears = false;  // The output. Only a launch with one block, or with no samples, may.

  GANTRY_DEVICE void run() {
    if (clears) {  // Each way to count has a barrier before it adds to the output.
      const std::int64_t threads = grid_warps() * warp_size;
      for (std::int64_t bin = grid_warp_id() * warp_size + lane_id(); bin < bins; bin += threads)
        out[bin] = 0;
    }
    const std::int64_t items = count.read();
    for (std::int64_t begin = 0; begin < items; begin += tally_round) {
      const std::int64_t end = begin + tally_round < items ? begin + tally_round : items;
      if (by_value || tallies > 0) {
        count_in_shared(*this, begin, end);
      } else {
        count_in_output(*this, begin, end);
      }
    }
  }

  void on_gpu(context_t& context) {
    const kernel_t kernel = kernel_for<histogram_job_t>(context);
    const auto shape = tuning::histogram(kernel, count.bound(), run_items, by_value ? 256 : bins, by_value);
    tallies = shape.tallies;
    copies = shape.copies;
    slots_of_bins = shape.slots_of_bins;
    const shape_t clearing = tuning::clear_bins(kernel, bins);
    clears = shape.blocks == 1 && clearing.blocks == 1;
    if (!clears) {
      // Unlike a memset, a kernel can start early, and lets the next one do so.
      histogram_job_t clear{
          .input = input, .count = 0, .bin_of = bin_of, .out = out, .bins = bins, .clears = true};
      launch_job(kernel, clearing, clear, context.stream());
    }
    launch_job(kernel, shape, *this, context.stream(), /*follows_own=*/!clears);
  }

  void on_host() {
    std::fill_n(out, bins, 0);
    for (std::int64_t i = 0, end = count.read(); i < end; ++i) {
      if (const std::uint32_t bin = bin_of(input(i)); bin != no_bin) ++out[bin];
    }
  }

  GANTRY_DEVICE void add(std::uint32_t bin, counter_t samples) const {
    if (bin != no_bin && samples > 0) atomicAdd(reinterpret_cast<counter_t*>(out) + bin, samples);
  }

  /// Calls `visit(sample)` for this thread's share of [begin, end).
  template <class Visit>
  GANTRY_DEVICE void for_each(std::int64_t begin, std::int64_t end, Visit visit) {
    constexpr int N = access_t::pack_items;
    constexpr int warp_items = run_items * warp_size;
    for (std::int64_t first = begin + grid_warp_id() * warp_items; first < end;
         first += grid_warps() * warp_items) {
      const int size = clamp_to(end - first, warp_items);
      sweep<N, depth>(input, first, size / N, [&](int /*p*/, auto item) {
#pragma unroll
        for (int j = 0; j < N; ++j) visit(item(j));
      });
      if (lane_id() < size % N) visit(input(first + size - 1 - lane_id()));
    }
  }
};

}  // namespace gantry::detail
