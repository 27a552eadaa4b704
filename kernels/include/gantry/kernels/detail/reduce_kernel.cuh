#pragma once

// Reduce in one launch: each block folds its share and posts it, and the last to start folds those in order.

#include <cstdint>
#include <type_traits>

#include <gantry/context/detail/kernel.hpp>
#include <gantry/context/detail/tagged_words.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/checks.cuh>
#include <gantry/kernels/detail/launch.cuh>
#include <gantry/kernels/detail/slots.cuh>
#include <gantry/kernels/detail/warp_tile.cuh>

namespace gantry::detail {

template <class T, class Source, class Out, class Op>
struct reduce_job_t {
  using item_t = std::conditional_t<Source::item_bytes == 0, T, typename Source::item_t>;
  /// Items wait in shared memory in the narrower of their two forms.
  using staged_t = std::conditional_t<(sizeof(item_t) < sizeof(T)), item_t, T>;
  using access_t = sweep_shape_t<Source, std::conditional_t<Source::item_bytes == 0, T*, void>>;
  static constexpr bool unordered = commutes_over<Op, T> && sizeof(T) <= 32;
  static constexpr bool is_pure =
      std::is_pointer_v<decltype(pointer_of(std::declval<Source>()))> && is_built_in<Op, T>;
  static constexpr int most_threads =
      unordered ? tuning::unordered_reduce_threads : tuning::block_threads(sizeof(T));

  Source source;
  count_t count;
  Out out;
  T init;
  Op op;
  steps_t steps = steps_t::both;
  int blocks = 0;  // Those that post.
  int share = 0;   // Of their posts, for each thread that gathers.
  int run = 0;
  std::int64_t warp_items = 0;   // In order, each warp folds one stretch of this length.
  std::int64_t block_items = 0;  // From the first item of one posting block to that of the next.
  slots_t<T> slots{};
  std::uint64_t* mailbox = nullptr;  // Takes the place of `out`, if set.
};

/// The warp's fold, in its last lane that has one, where operands may be reordered: items go straight from
/// memory into registers.
template <class T, class Job>
GANTRY_DEVICE partial_t<T> fold_unordered(Job& job, std::int64_t count) {
  constexpr int N = Job::access_t::pack_items;
  const int warp_items = job.run * warp_size;
  partial_t<T> mine;
  for (std::int64_t first = grid_warp_id() * warp_items; first < count; first += grid_warps() * warp_items) {
    const int size = clamp_to(count - first, warp_items);
    await_predecessor();
    partial_t<T> odd;  // Read first, to share a trip to memory with the packs.
    if (lane_id() < size % N) odd.reset(static_cast<T>(job.source(first + size - 1 - lane_id())));
    // A tile is folded apart, which keeps the rounding error of a long sum small.
    partial_t<T> tile;
    sweep<N, Job::access_t::depth>(job.source, first, size / N, [&](int /*p*/, auto item) {
#pragma unroll
      for (int j = 0; j < N; ++j) tile.append(job.op, static_cast<T>(item(j)));
    });
    if (odd.present) tile.append(job.op, *odd);
    if (tile.present) mine.append(job.op, *tile);
  }
  warp_scan(mine, job.op);
  return mine;
}

/// The warp's fold, in operand order and in every lane.
template <class T, class Job>
GANTRY_DEVICE partial_t<T> fold_ordered(Job& job, std::int64_t count) {
  const std::int64_t begin = grid_warp_id() * job.warp_items;
  const std::int64_t end = min(count, begin + job.warp_items);
  partial_t<T> total;
  for (std::int64_t first = begin; first < end; first += warp_size * job.run) {
    warp_tile_t<typename Job::staged_t> tile(job.run, end - first);
    tile.load(job.source, first, [] { await_predecessor(); });
    tile.await();
    partial_t<T> mine;
    tile.for_each([&](const auto& item) { mine.append(job.op, static_cast<T>(item)); });
    warp_scan(mine, job.op);
    total.append(job.op, *last_of(mine));
    __syncwarp();
  }
  return total;
}

/// A user's code may write to memory that the host reads as soon as it has the result.
template <class Job>
GANTRY_DEVICE void flush_side_effects(const Job& job) {
  if (!Job::is_pure && job.mailbox != nullptr) __threadfence_system();
}

/// Delivers thread 0's total.
template <class T, class Job>
GANTRY_DEVICE void finish_reduce(Job& job, const partial_t<T>& total) {
  if (threadIdx.x != 0) return;
  const T result = total.present ? detail::combine(job.op, job.init, *total) : job.init;
  flush_side_effects(job);
  if (job.mailbox == nullptr) return detail::write(job.out, 0, result);
  post_to_host(job.mailbox, result, job.slots.epoch);
}

/// Folds this block's share and posts it. The whole block learns whether it is to gather. The last block to
/// start does, as it may wait for all the others, and its ticket comes while it reads.
template <class T, class Job, class Warps>
GANTRY_DEVICE bool fold_and_post(Job& job, std::int64_t count, int blocks, Warps& warps) {
  const bool draws = threadIdx.x == 0 && blocks > 1 && job.steps == steps_t::both;
  const unsigned ticket = draws ? job.slots.take_ticket(blocks) : 0;
  if constexpr (Job::unordered) {
    warps.put(fold_unordered<T>(job, count));
  } else {
    warps.put(fold_ordered<T>(job, count));
  }
  await_predecessor();  // For warps that had no items.
  const bool gathers = __syncthreads_or(draws && ticket + 1 == static_cast<unsigned>(blocks)) != 0;
  if (warp_id() > 0) return gathers;

  const partial_t<T> total = last_of(warps.scan(job.op));
  if (blocks == 1) {
    finish_reduce(job, total);
  } else if (threadIdx.x == 0) {
    flush_side_effects(job);
    job.slots.post(blockIdx.x, *total);
  }
  return gathers;
}

template <class T, class Job, class Warps>
GANTRY_DEVICE void gather_posts(Job& job, int blocks, Warps& warps) {
  const int first = static_cast<int>(threadIdx.x) * job.share;
  const int last = min(blocks, first + job.share);
  partial_t<T> mine;
#pragma unroll 1
  for (int block = first; block < last; ++block) mine.append(job.op, job.slots.await(block));
  warp_scan(mine, job.op);
  if (blocks <= warp_size * job.share) return finish_reduce(job, last_of(mine));

  __syncthreads();  // Warp 0 has done with the block's own totals.
  warps.put(mine);
  __syncthreads();
  if (warp_id() == 0) finish_reduce(job, last_of(warps.scan(job.op)));
}

template <class T, class Source, class Out, class Op>
GANTRY_DEVICE void reduce_grid(reduce_job_t<T, Source, Out, Op>& job) {
  using job_t = reduce_job_t<T, Source, Out, Op>;
  auto& warps = block_shared<warp_totals_t<T, job_t::most_threads / warp_size>>();

  const std::int64_t count = await_count(job.count);
  int blocks = job.blocks;  // A count on the device may leave some of them nothing to do.
  if (blocks > 1 && count <= (blocks - 1) * job.block_items)
    blocks = max(1, clamp_to(ceil_div(count, job.block_items), blocks));
  if (static_cast<int>(blockIdx.x) >= blocks) return;

  const bool gathers =
      job.steps == steps_t::gather ? blocks > 1 : fold_and_post<T>(job, count, blocks, warps);
  await_predecessor();
  if (gathers) gather_posts<T>(job, blocks, warps);
}

/// Left to itself, the compiler saves registers by not keeping all of a thread's loads in flight. A user's
/// code may need more than two blocks to an SM would leave it.
template <class T, class Source, class Out, class Op, class Job = reduce_job_t<T, Source, Out, Op>>
__global__ GANTRY_BOUNDS(Job::most_threads, Job::is_pure ? 2 : 1) void reduce_kernel(Job job) {
  if constexpr (check_items<Source, T>() && check_operator<Op, T>()) reduce_grid(job);
}

/// Leaves the result in `*returned` if that is not null, and otherwise in the job's output.
template <class T, class Source, class Out, class Op>
void reduce_on_device(reduce_job_t<T, Source, Out, Op> job, void* returned, context_t& context) {
  using job_t = decltype(job);
  using access_t = typename job_t::access_t;
  const kernel_t kernel(reduce_kernel<T, Source, Out, Op>, context);
  const std::int64_t count = job.count.bound();
  tuning::shape_t shape = job_t::unordered
                              ? tuning::unordered_reduce(kernel, count, access_t::item_bytes,
                                                         access_t::pack_items * access_t::depth)
                              : tuning::ordered_reduce(kernel, count, sizeof(typename job_t::staged_t));
  job.run = shape.run;
  if constexpr (!job_t::unordered) {
    constexpr int grain =
        warp_size * warp_tile_t<typename job_t::staged_t>::pack_items;  // Keeps loads aligned.
    job.warp_items = ceil_div(count, std::int64_t{shape.blocks} * shape.threads / warp_size * grain) * grain;
  }
  job.block_items = job_t::unordered ? shape.tile_items() : job.warp_items * (shape.threads / warp_size);

  cudaStream_t const stream = context.stream();
  tagged_words_t words(context, stream, job.slots.words_for(shape.blocks > 1 ? shape.blocks : 0),
                       returned != nullptr ? sizeof(T) : 0);
  job.slots.open(words);
  job.mailbox = words.mailbox();
  job.blocks = shape.blocks;
  job.share = ceil_div(shape.blocks, shape.threads);
  if (words.dirty_words() > 0) {
    job.steps = steps_t::post;
    launch_primitive(kernel, shape, stream, job);
    job.steps = steps_t::gather;
    shape.blocks = 1;
    shape.threads = ceil_div(job.blocks, job.share * warp_size) * warp_size;
  }
  launch_primitive(kernel, shape, stream, job);
  // Idle blocks may still have to read a count that the caller is then free to change.
  if (returned != nullptr) words.receive(returned, /*whole_kernel=*/job.count.place() != nullptr);
}

}  // namespace gantry::detail
