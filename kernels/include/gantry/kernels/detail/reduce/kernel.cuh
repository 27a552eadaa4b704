#pragma once

// Reduce: each warp folds its share of the items, and the grid folds the warps.

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/detail/reduce/arguments.cuh>
#include <gantry/kernels/detail/reduce/grid_fold.cuh>
#include <gantry/kernels/detail/reduce/tuning.hpp>
#include <gantry/kernels/detail/warp/neighbours.cuh>
#include <gantry/kernels/detail/warp/warp_tile.cuh>

namespace gantry::detail {

template <class T, class Op>
inline constexpr bool folds_unordered = commutes_over<Op, T> && sizeof(T) <= tuning::narrow_fold_bytes;

/// Whether an operator has `append_later<N>(fold, item)`: a quicker way to append a pack of items, given that
/// they come after all those of the fold.
template <class Op>
inline constexpr bool appends_later = false;

template <class T, class Input, class Op>
inline constexpr bool is_pure_fold = reads_memory<Input> && is_built_in<Op, T>;

template <class T, class Input, class Op>
using reduce_grid_t = grid_fold_t<
    T, (folds_unordered<T, Op> ? tuning::unordered_reduce_threads : tuning::block_threads(sizeof(T))),
    is_pure_fold<T, Input, Op>>;

template <class T, class Input, class Out, class Op>
struct reduce_job_t : reduce_arguments_t<reduce_grid_t<T, Input, Op>, T, Input, Out, Op> {
  using reduce_job_t::reduce_arguments_t::input, reduce_job_t::reduce_arguments_t::op;
  using staged_t = staged_as_t<T, Input>;
  using access_t = sweep_shape_t<Input, std::conditional_t<Input::item_bytes == 0, T*, void>>;
  static constexpr bool unordered = folds_unordered<T, Op>;
  static constexpr bool by_index = Input::item_bytes == 0;
  /// Left to itself, the compiler saves registers by not keeping all of a thread's loads in flight, which
  /// suits only items from an index. A user's code may need more than two blocks to an SM would leave it.
  static constexpr int fewest_blocks =
      is_pure_fold<T, Input, Op> ? 2 : static_cast<int>(!(by_index && unordered));

  int run_items = 0;
  std::int64_t warp_items = 0;  // In order, each warp folds one stretch of this length. 0 if not yet known.

  GANTRY_DEVICE void run() {
    if constexpr (check_fold<Input, T, Op, Out>()) {
      const std::int64_t items = this->count.read();
      std::int64_t stretch = run_items * warp_size;
      if constexpr (!unordered) stretch = warp_items > 0 ? warp_items : stretch_for(items, grid_warps());
      if (!this->enlist(items, stretch * block_warps())) return;
      const draw_t drawn = this->draw();
      const partial_t<T> scanned = fold_share(items, stretch);
      this->take_ticket(drawn);
      this->fold_warps(scanned, op, [&](const partial_t<T>& total) { this->finish(total); });
    }
  }

  void on_gpu(context_t& context) {
    const kernel_t kernel = kernel_for<reduce_job_t>(context);
    const std::int64_t bound = this->count.bound();
    const shape_t shape = plan(kernel, bound);
    if (!unordered && this->count.place() == nullptr)
      warp_items = stretch_for(bound, std::int64_t{shape.blocks} * shape.threads / warp_size);
    run_items = shape.run;
    launch_folding(kernel, shape, *this, sizeof(T), context);
  }

 private:
  /// An unordered fold reads `depth` packs of `pack_items` at a time.
  static constexpr int pack_items = by_index ? tuning::computed_pack_items(sizeof(T)) : access_t::pack_items;
  static constexpr int depth = by_index ? tuning::computed_depth(sizeof(T)) : access_t::depth;

  static shape_t plan(const kernel_t& kernel, std::int64_t count) {
    if (!unordered) return tuning::ordered_reduce(kernel, count, tuning::staging<staged_t>());
    if (by_index)
      return tuning::computed_reduce(kernel, count, access_t::item_bytes, pack_items * depth, pack_items);
    return tuning::unordered_reduce(kernel, count, access_t::item_bytes, pack_items * depth);
  }

  GANTRY_HOST_DEVICE static std::int64_t stretch_for(std::int64_t items, std::int64_t warps) {
    constexpr int grain = warp_size * warp_tile_t<staged_t>::pack_items;  // Keeps loads aligned.
    return ((items - 1) / (warps * grain) + 1) * grain;
  }

  /// The warp's fold, in its last lane that has one, where operands may be reordered: items go straight from
  /// memory into registers.
  GANTRY_DEVICE partial_t<T> fold_share(std::int64_t items, std::int64_t stretch)
    requires unordered
  {
    constexpr int N = pack_items;
    const auto tile_items = static_cast<int>(stretch);
    partial_t<T> mine;
    for (std::int64_t first = grid_warp_id() * tile_items; first < items;
         first += grid_warps() * tile_items) {
      const int size = clamp_to(items - first, tile_items);
      partial_t<T> odd;  // Read first, to share a trip to memory with the packs.
      if (lane_id() < size % N) odd.reset(detail::convert<T>(input(first + size - 1 - lane_id())));
      // A tile is folded apart, which keeps the rounding error of a long sum small.
      partial_t<T> tile;
      const auto fold_pack = [&](int /*p*/, auto item) {
        if constexpr (appends_later<Op>) {
          op.template append_later<N>(tile, item);
        } else {
#pragma unroll
          for (int j = 0; j < N; ++j) tile.append(op, detail::convert<T>(item(j)));
        }
      };
      if constexpr (by_index) {
        sweep_neighbours<N, depth>(input, first, size / N, fold_pack);
      } else {
        sweep<N, depth>(input, first, size / N, fold_pack);
      }
      if (odd.present) tile.append(op, *odd);
      if (tile.present) mine.append(op, *tile);
    }
    warp_scan(mine, op);
    return mine;
  }

  /// The same through shared memory, where each lane folds a run of neighbours. Unless the operator commutes,
  /// the lanes of each tile are folded before the next.
  GANTRY_DEVICE partial_t<T> fold_share(std::int64_t items, std::int64_t stretch)
    requires(!unordered)
  {
    const std::int64_t begin = grid_warp_id() * stretch;
    const std::int64_t end = min(items, begin + stretch);
    partial_t<T> total;
    for (std::int64_t first = begin; first < end; first += warp_size * run_items) {
      warp_tile_t<staged_t> tile(run_items, end - first);
      tile.load(input, first);
      tile.await();
      partial_t<T> mine;
      partial_t<T>& fold = commutes_over<Op, T> ? total : mine;
      tile.for_each([&](const auto& item) { fold.append(op, detail::convert<T>(item)); });
      if constexpr (!commutes_over<Op, T>) {
        warp_scan(mine, op);
        total.append(op, *last_of(mine));
      }
      __syncwarp();
    }
    if constexpr (commutes_over<Op, T>) warp_scan(total, op);
    return total;
  }
};

}  // namespace gantry::detail
