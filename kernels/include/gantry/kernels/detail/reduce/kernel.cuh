#pragma once

// Reduce in one launch: each block folds its share and posts it, and the last to start folds those in order.
// It may wait for all the others, and its ticket comes while it reads.

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/checks.cuh>
#include <gantry/kernels/detail/grid/launch.cuh>
#include <gantry/kernels/detail/host/folds.cuh>
#include <gantry/kernels/detail/reduce/tuning.hpp>
#include <gantry/kernels/detail/warp/warp_tile.cuh>

namespace gantry::detail {

template <class T, class Input, class Out, class Op>
struct reduce_job_t {
  using item_t = std::conditional_t<Input::item_bytes == 0, T, typename Input::item_t>;
  /// Items wait in shared memory in the narrower of their two forms.
  using staged_t = std::conditional_t<(sizeof(item_t) < sizeof(T)), item_t, T>;
  using access_t = sweep_shape_t<Input, std::conditional_t<Input::item_bytes == 0, T*, void>>;
  static constexpr bool unordered = commutes_over<Op, T> && sizeof(T) <= 32;
  static constexpr bool is_pure =
      std::is_pointer_v<decltype(pointer_of(std::declval<Input>()))> && is_built_in<Op, T>;
  static constexpr bool runs_on_host = host_can_fold<Input, T, Op>() && host_can_write<Out, T>;
  static constexpr int most_threads =
      unordered ? tuning::unordered_reduce_threads : tuning::block_threads(sizeof(T));
  /// Left to itself, the compiler saves registers by not keeping all of a thread's loads in flight. A user's
  /// code may need more than two blocks to an SM would leave it.
  static constexpr int fewest_blocks = is_pure ? 2 : 1;

  Input input;
  count_t count;
  Out out;
  T init;
  Op op;
  void* returned;  // `out`, if that is on the host.
  int share = 0;   // Of the posts, for each thread that gathers.
  int run_items = 0;
  std::int64_t warp_items = 0;   // In order, each warp folds one stretch of this length.
  std::int64_t block_items = 0;  // From the first item of one block to that of the next.
  slots_t<T> slots{};

  GANTRY_DEVICE void run() {
    if constexpr (check_fold<Input, T, Op, Out>()) {
      auto& shared = block_shared<shared_t>();
      const bool draws = threadIdx.x == 0 && gridDim.x > 1;
      const draw_t drawn = draws ? slots.draw(blockIdx.x, gridDim.x) : 0;
      const std::int64_t items = count.read();
      if constexpr (unordered) {
        shared.warps.put(fold_unordered(items));
      } else {
        shared.warps.put(fold_ordered(items));
      }
      if (draws) shared.ticket = slots.ticket_of(drawn, gridDim.x);
      __syncthreads();

      // A count on the device may leave some blocks nothing to post.
      int posts = gridDim.x;
      if (posts > 1 && items <= (posts - 1) * block_items)
        posts = clamp_to(ceil_div(items, block_items), posts);
      if (warp_id() == 0) post(last_of(shared.warps.scan(op)), shared.ticket);
      if (gridDim.x > 1 && shared.ticket.number + 1 == gridDim.x) gather(posts, shared);
    }
  }

  void on_gpu(context_t& context) {
    const kernel_t kernel = kernel_for<reduce_job_t>(context);
    const std::int64_t bound = count.bound();
    const shape_t shape = unordered ? tuning::unordered_reduce(kernel, bound, access_t::item_bytes,
                                                               access_t::pack_items * access_t::depth)
                                    : tuning::ordered_reduce(kernel, bound, tuning::staging<staged_t>());
    if constexpr (!unordered) {
      constexpr int grain = warp_size * warp_tile_t<staged_t>::pack_items;  // Keeps loads aligned.
      warp_items = ceil_div(bound, std::int64_t{shape.blocks} * shape.threads / warp_size * grain) * grain;
    }
    run_items = shape.run;
    block_items = unordered ? shape.tile_items() : warp_items * (shape.threads / warp_size);
    share = ceil_div(shape.blocks, shape.threads);
    // Idle blocks may still have to read a count that the caller is then free to change.
    launch_meeting(kernel, shape, *this, shape.blocks > 1 ? shape.blocks : 0, context,
                   {.place = returned, .bytes = sizeof(T), .whole_kernel = count.place() != nullptr});
  }

  void on_host() { detail::write(out, 0, host::reduce(input, count.read(), init, op)); }

 private:
  struct shared_t {
    warp_totals_t<T, most_threads / warp_size> warps;
    ticket_t ticket;
  };

  /// The warp's fold, in its last lane that has one, where operands may be reordered: items go straight from
  /// memory into registers.
  GANTRY_DEVICE partial_t<T> fold_unordered(std::int64_t items) {
    constexpr int N = access_t::pack_items;
    const int tile_items = run_items * warp_size;
    partial_t<T> mine;
    for (std::int64_t first = grid_warp_id() * tile_items; first < items;
         first += grid_warps() * tile_items) {
      const int size = clamp_to(items - first, tile_items);
      partial_t<T> odd;  // Read first, to share a trip to memory with the packs.
      if (lane_id() < size % N) odd.reset(detail::convert<T>(input(first + size - 1 - lane_id())));
      // A tile is folded apart, which keeps the rounding error of a long sum small.
      partial_t<T> tile;
      sweep<N, access_t::depth>(input, first, size / N, [&](int /*p*/, auto item) {
#pragma unroll
        for (int j = 0; j < N; ++j) tile.append(op, detail::convert<T>(item(j)));
      });
      if (odd.present) tile.append(op, *odd);
      if (tile.present) mine.append(op, *tile);
    }
    warp_scan(mine, op);
    return mine;
  }

  /// The warp's fold, in operand order and in every lane.
  GANTRY_DEVICE partial_t<T> fold_ordered(std::int64_t items) {
    const std::int64_t begin = grid_warp_id() * warp_items;
    const std::int64_t end = min(items, begin + warp_items);
    partial_t<T> total;
    for (std::int64_t first = begin; first < end; first += warp_size * run_items) {
      warp_tile_t<staged_t> tile(run_items, end - first);
      tile.load(input, first);
      tile.await();
      partial_t<T> mine;
      tile.for_each([&](const auto& item) { mine.append(op, detail::convert<T>(item)); });
      warp_scan(mine, op);
      total.append(op, *last_of(mine));
      __syncwarp();
    }
    return total;
  }

  /// A user's code may write to memory that the host reads as soon as it has the result.
  GANTRY_DEVICE void flush_side_effects() const {
    if (!is_pure && slots.mailbox != nullptr) __threadfence_system();
  }

  /// Delivers thread 0's total.
  GANTRY_DEVICE void finish(const partial_t<T>& total) {
    if (threadIdx.x != 0) return;
    const T result = total.present ? detail::combine(op, init, *total) : init;
    flush_side_effects();
    slots.deliver(out, result);
  }

  GANTRY_DEVICE void post(const partial_t<T>& total, const ticket_t& ticket) {
    if (gridDim.x == 1) return finish(total);
    if (threadIdx.x != 0 || !total.present) return;
    flush_side_effects();
    slots.post(blockIdx.x, *total, ticket.epoch);
  }

  GANTRY_DEVICE void gather(int posts, shared_t& shared) {
    const int first = static_cast<int>(threadIdx.x) * share;
    const int last = min(posts, first + share);
    const std::uint32_t epoch = shared.ticket.epoch;
    partial_t<T> mine;
#pragma unroll 1
    for (int block = first; block < last; ++block) mine.append(op, slots.await(block, epoch));
    warp_scan(mine, op);
    if (posts <= warp_size * share) return finish(last_of(mine));

    __syncthreads();  // Warp 0 has done with the block's own totals.
    shared.warps.put(mine);
    __syncthreads();
    if (warp_id() == 0) finish(last_of(shared.warps.scan(op)));
  }
};

}  // namespace gantry::detail
