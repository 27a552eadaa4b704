#pragma once

// Reduce in one launch: each block folds its share and posts it, and the last to finish folds those in order.

#include <cstdint>
#include <type_traits>

#include <gantry/context/kernel.hpp>
#include <gantry/context/tagged_words.hpp>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/checks.cuh>
#include <gantry/kernels/detail/launch.cuh>
#include <gantry/kernels/detail/slots.cuh>
#include <gantry/kernels/detail/warp_tile.cuh>

namespace gantry::detail {

/// Scratch would need a launch to clear it, so there the two steps take a launch each and need no ticket.
enum class reduce_steps_t { both, post, gather };

template <class T, class Source, class Out, class Op>
struct reduce_job_t {
  using item_t = std::conditional_t<Source::item_bytes == 0, T, typename Source::item_t>;
  /// Items wait in shared memory in the narrower of their two forms.
  using staged_t = std::conditional_t<(sizeof(item_t) < sizeof(T)), item_t, T>;
  using access_t = sweep_shape_t<Source, std::conditional_t<Source::item_bytes == 0, T*, void>>;
  static constexpr bool unordered = commutes_over<Op, T> && sizeof(T) <= 32;
  static constexpr int most_threads =
      unordered ? tuning::unordered_reduce_threads : tuning::block_threads(sizeof(T));

  Source source;
  count_t count;
  Out out;
  T init;
  Op op;
  reduce_steps_t steps = reduce_steps_t::both;
  int blocks = 0;  // Those that post.
  int run = 0;
  std::int64_t warp_items = 0;  // In order, each warp folds one stretch of this length.
  slots_t<T> slots{};
  std::uint64_t* mailbox = nullptr;  // Takes the place of `out`, if set.
};

/// This thread's fold, where operands may be reordered: items go straight from memory into registers.
template <class T, class Job>
GANTRY_DEVICE partial_t<T> fold_unordered(Job& job, std::int64_t count) {
  constexpr int N = Job::access_t::pack_items;
  const int warp_items = job.run * warp_size;
  partial_t<T> mine;
  for (std::int64_t first = grid_warp_id() * warp_items; first < count; first += grid_warps() * warp_items) {
    const int size = clamp_to(count - first, warp_items);
    // A tile is folded apart, which keeps the rounding error of a long sum small.
    partial_t<T> tile;
    sweep<N, Job::access_t::depth>(job.source, first, size / N, [&](int /*p*/, auto item) {
#pragma unroll
      for (int j = 0; j < N; ++j) tile.append(job.op, static_cast<T>(item(j)));
    });
    if constexpr (N > 1) {
      if (lane_id() < size % N) tile.append(job.op, static_cast<T>(job.source(first + size - 1 - lane_id())));
    }
    if (tile.present) mine.append(job.op, *tile);
  }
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
    tile.load(job.source, first);
    tile.await();
    partial_t<T> mine;
    tile.for_each([&](const auto& item) { mine.append(job.op, static_cast<T>(item)); });
    warp_scan(mine, job.op);
    total.append(job.op, *last_of(mine));
    __syncwarp();
  }
  return total;
}

/// Posts thread 0's total. The whole block learns whether it is to gather.
template <class T, class Job>
GANTRY_DEVICE bool post_and_see_if_last(Job& job, const partial_t<T>& total, int blocks) {
  if (threadIdx.x == 0) job.slots.post(blockIdx.x, *total);
  if (job.steps == reduce_steps_t::post) return false;
  bool is_last = false;
  if (threadIdx.x == 0)
    job.slots.take_ticket([&](std::int64_t ticket) { return is_last = ticket == blocks - 1; });
  return __syncthreads_or(is_last) != 0;
}

template <class T, class Source, class Out, class Op>
GANTRY_DEVICE void reduce_grid(reduce_job_t<T, Source, Out, Op>& job) {
  using job_t = reduce_job_t<T, Source, Out, Op>;
  auto& warps = block_shared<warp_totals_t<T, job_t::most_threads / warp_size>>();

  const std::int64_t count = job.count.read();
  const std::int64_t block_items = job_t::unordered ? job.run * blockDim.x : job.warp_items * block_warps();
  int blocks = job.blocks;  // A count on the device may leave some of them nothing to do.
  if (blocks > 1 && count <= (blocks - 1) * block_items)
    blocks = max(1, clamp_to(ceil_div(count, block_items), blocks));
  if (static_cast<int>(blockIdx.x) >= blocks) return;

  // The block's fold, for warp 0.
  const auto fold_warps = [&](const partial_t<T>& scanned) {
    warps.put(scanned);
    __syncthreads();
    return warp_id() == 0 ? last_of(warps.scan(job.op)) : partial_t<T>{};
  };
  const auto fold_threads = [&](partial_t<T> mine) {
    warp_scan(mine, job.op);
    return fold_warps(mine);
  };
  // A user's code may write to memory that the host reads as soon as it has the result.
  const auto flush_side_effects = [&] {
    constexpr bool is_pure =
        std::is_pointer_v<decltype(pointer_of(job.source))> && functor_traits_t<Op>::is_standard;
    if (!is_pure && job.mailbox != nullptr) __threadfence_system();
  };
  const auto finish = [&](const partial_t<T>& total) {
    if (threadIdx.x != 0) return;
    const T result = total.present ? detail::combine(job.op, job.init, *total) : job.init;
    flush_side_effects();
    if (job.mailbox == nullptr) return detail::write(job.out, 0, result);
    post_to_host(job.mailbox, result, job.slots.epoch);
  };

  if (job.steps != reduce_steps_t::gather) {
    const partial_t<T> total = [&] {
      if constexpr (job_t::unordered) {
        return fold_threads(fold_unordered<T>(job, count));
      } else {
        return fold_warps(fold_ordered<T>(job, count));
      }
    }();
    if (blocks == 1) return finish(total);
    if (threadIdx.x == 0) flush_side_effects();
    if (!post_and_see_if_last(job, total, blocks)) return;
  } else if (blocks == 1) {
    return;
  }

  const int share = ceil_div<int>(blocks, blockDim.x);
  partial_t<T> mine;
#pragma unroll 1
  for (int block = threadIdx.x * share; block < min(blocks, (threadIdx.x + 1) * share); ++block) {
    mine.append(job.op, job.slots.await(block));
  }
  finish(fold_threads(mine));
}

template <class T, class Source, class Out, class Op>
__global__ __launch_bounds__((reduce_job_t<T, Source, Out, Op>::most_threads)) void reduce_kernel(
    reduce_job_t<T, Source, Out, Op> job) {
  if constexpr (check_items<Source, T>() && check_operator<Op, T>()) {
    await_predecessor();
    reduce_grid(job);
  }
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

  cudaStream_t const stream = context.stream();
  tagged_words_t words(context, stream, shape.blocks > 1 ? slots_t<T>::words_for(shape.blocks) : 0,
                       returned != nullptr ? sizeof(T) : 0);
  job.slots = {words.words(), words.epoch()};
  job.mailbox = words.mailbox();
  job.blocks = shape.blocks;
  if (words.dirty_words() > 0) {
    job.steps = reduce_steps_t::post;
    launch_primitive(kernel, shape, stream, job);
    job.steps = reduce_steps_t::gather;
    shape.blocks = 1;
  }
  launch_primitive(kernel, shape, stream, job);
  if (returned != nullptr) words.receive(returned);
}

}  // namespace gantry::detail
