#pragma once

// How a grid folds to one result in one launch: each block posts its fold, and the last to start folds those
// in order. It may wait for all the others, and its ticket comes while it reads. A job derives from this.

#include <cstdint>

#include <gantry/kernels/detail/grid/launch.cuh>
#include <gantry/kernels/detail/warp/collectives.cuh>

namespace gantry::detail {

/// `is_pure` says that none of the user's code runs in the job.
template <class T, int threads, bool is_pure>
struct grid_fold_t {
  static constexpr int most_threads = threads;

  slots_t<T> slots{};
  int share = 0;   ///< Of the posts, for each thread that gathers.
  int blocks = 0;  ///< Those that have enlisted.

  /// Whether this block has any of `items`, where each starts `block_items` after the one before. The first
  /// block always counts. Call it first: an idle block calls nothing else, and none waits for it.
  GANTRY_DEVICE bool enlist(std::int64_t items, std::int64_t block_items) {
    blocks = gridDim.x;
    if (items <= block_items) {
      blocks = 1;
    } else if (items <= (blocks - 1) * block_items) {
      blocks = static_cast<int>(ceil_div(items, block_items));
    }
    return blockIdx.x < blocks;
  }

  GANTRY_DEVICE draw_t draw() const { return draws() ? slots.draw(blockIdx.x, blocks) : 0; }

  /// The block knows its ticket, and so `epoch()`, after the next barrier.
  GANTRY_DEVICE void take_ticket(draw_t drawn) const {
    if (draws()) shared().ticket = slots.ticket_of(drawn, blocks);
  }
  GANTRY_DEVICE static std::uint32_t epoch() { return shared().ticket.epoch; }

  /// Folds the warps of the blocks, each of which has its fold in its last lane that has one.
  /// One thread of the grid then calls `finish(total)`. The whole block calls this, once it has its ticket.
  template <class Op, class Finish>
  GANTRY_DEVICE void fold_warps(const partial_t<T>& scanned, Op& op, Finish finish) const {
    const auto finish_once = [&](const partial_t<T>& total) {
      if (threadIdx.x != 0) return;
      flush_side_effects();
      finish(total);
    };
    shared().warps.put(scanned);
    __syncthreads();
    if (warp_id() == 0) {
      const partial_t<T> total = last_of(shared().warps.scan(op));
      if (blocks == 1) {
        finish_once(total);
      } else if (threadIdx.x == 0) {
        flush_side_effects();
        slots.post(blockIdx.x, *total, epoch());
      }
    }
    if (blocks > 1 && shared().ticket.number + 1 == blocks) gather(op, finish_once);
  }

 private:
  struct shared_t {
    warp_totals_t<T, threads / warp_size> warps;
    ticket_t ticket;
  };

  GANTRY_DEVICE static shared_t& shared() { return block_shared<shared_t>(); }
  GANTRY_DEVICE bool draws() const { return threadIdx.x == 0 && blocks > 1; }

  /// A user's code may write to memory that the host reads as soon as it has the result.
  GANTRY_DEVICE void flush_side_effects() const {
    if (!is_pure && slots.mailbox != nullptr) __threadfence_system();
  }

  template <class Op, class Finish>
  GANTRY_DEVICE void gather(Op& op, Finish finish) const {
    const int first = static_cast<int>(threadIdx.x) * share;
    const int last = min(blocks, first + share);
    const std::uint32_t now = epoch();
    partial_t<T> mine;
#pragma unroll 1
    for (int block = first; block < last; ++block) mine.append(op, slots.await(block, now));
    warp_scan(mine, op);
    if (blocks <= warp_size * share) return finish(last_of(mine));

    __syncthreads();  // Warp 0 has done with the block's own totals.
    shared().warps.put(mine);
    __syncthreads();
    if (warp_id() == 0) finish(last_of(shared().warps.scan(op)));
  }
};

/// Launches a job that derives from `grid_fold_t`. Its `more_slots` come after those of the blocks.
template <class Job>
void launch_folding(const kernel_t& kernel, shape_t shape, Job& job, std::size_t result_bytes,
                    context_t& context, int more_slots = 0) {
  shape.fit_to(kernel, job.count);
  job.share = ceil_div(shape.blocks, shape.threads);
  // Idle blocks may still have to read a count that the caller is then free to change.
  launch_meeting(
      kernel, shape, job, shape.blocks > 1 ? shape.blocks + more_slots : 0, context,
      {.place = job.returned, .bytes = result_bytes, .whole_kernel = job.count.place() != nullptr});
}

}  // namespace gantry::detail
