#pragma once

// A block folds a stretch of long segments. Each warp takes a piece of it by merge path, and folds its part
// of one segment after another, with no head flags and no barrier. The first warp then joins the pieces.

#include <cstdint>

#include <gantry/kernels/detail/segmented/carry_scan.cuh>
#include <gantry/kernels/detail/segmented/merge_path.cuh>
#include <gantry/kernels/detail/segmented/window.cuh>

namespace gantry::detail {

/// `Input` is a pointer. It has the block's dynamic shared memory: `run` `T`s for each thread, and a tile's
/// slack and an `edges_t` for each warp.
template <class T, int most_threads, class Input, class Op>
class piece_fold_t {
 public:
  using tuning_t = tuning::pieces_t<Input::item_bytes, sizeof(T)>;

  GANTRY_DEVICE piece_fold_t(Input& input, Op& op, int run) : input_(input), op_(op), run_(run) {}

  /// As `stretch_fold_t::fold`, for a stretch that suits `tuning_t`.
  template <class Segments, class Finish>
  GANTRY_DEVICE partial_t<T> fold(Segments& segments, const stretch_t& stretch, Finish finish) const {
    auto starts = segments.from(stretch.first_segment);
    // Within the stretch, even if the offsets are bad. The segment that is left open ends with it.
    const auto end_of = [&](int segment) {
      if (segment >= stretch.segments) return stretch.items;
      const auto end = static_cast<unsigned>(starts(segment + 1)) - static_cast<unsigned>(stretch.first_item);
      return static_cast<int>(min(end, static_cast<unsigned>(stretch.items)));
    };
    // On the merge path, an item or an end lies at its own index plus the cost of the ends before it.
    constexpr int end_cost = tuning_t::end_cost;
    const int length = per_thread(stretch.items + stretch.segments * end_cost) * warp_size;
    const int start = warp_id() * length;
    const auto first_segment = static_cast<int>(partition_point<warp_size>(
        0, stretch.segments, [&](int segment) { return end_of(segment) + segment * end_cost < start; }));

    auto* const pieces =
        reinterpret_cast<piece_t*>(dynamic_shared() + block_warps() * warp_room_bytes(run_, sizeof(T)));
    piece_t* const mine = pieces + warp_id();
    int first = max(start - first_segment * end_cost, first_segment > 0 ? end_of(first_segment - 1) : 0);
#pragma unroll 1
    for (int segment = first_segment, end = end_of(segment);; ++segment) {
      const int limit = start + length - segment * end_cost;
      const int next_end = end_of(segment + 1);  // Read first, to share a trip to memory with the items.
      const partial_t<T> part = fold_items(stretch.first_item + first, min(end, limit) - first);
      if (segment == stretch.segments || end >= limit) {
        if (lane_id() > 0) break;
        mine->first_segment = first_segment;
        ::new (&mine->carry) carry_t<T>{part, segment > first_segment};
        break;
      }
      if (lane_id() == 0 && segment == first_segment) ::new (&mine->opening) partial_t<T>(part);
      if (lane_id() == 0 && segment > first_segment) finish(segment, part);
      first = end;
      end = next_end;
    }
    __syncthreads();
    return warp_id() == 0 ? join(pieces, finish) : partial_t<T>{};
  }

 private:
  using piece_t = edges_t<T>;
  using staged_t = staged_as_t<T, Input>;
  static constexpr int most_warps = most_threads / warp_size;
  static constexpr bool unordered = commutes_over<Op, T> && Input::packs;

  /// Finishes the first segment that ends in each piece, and returns the fold after the last end. A piece
  /// with neither an item nor an end follows an end, or lies past the last item, so no fold runs through it.
  template <class Finish>
  GANTRY_DEVICE partial_t<T> join(const piece_t* pieces, Finish finish) const {
    const int lane = lane_id();
    carry_t<T> carry = pieces[min(lane, block_warps() - 1)].carry;
    carry.fold.present &= lane < block_warps();
    const unsigned cuts = __ballot_sync(all_lanes, carry.cut && lane < block_warps());
    const unsigned present = __ballot_sync(all_lanes, carry.fold.present);
    scan_lanes<most_warps>(carry.fold, carry.cut, op_);
    const auto fold_after = [&](int piece) {
      return partial_t<T>{detail::shuffle(*carry.fold, piece), piece >= 0 && (present >> piece & 1) != 0};
    };
    const partial_t<T> open = fold_after(31 - __clz(static_cast<int>(cuts | present)));
    // Thread 0 must have the stretch's first segment, so it stands in for the first piece with an end.
    const int first_cut = __ffs(static_cast<int>(cuts)) - 1;
    const int piece = lane == 0 ? first_cut : lane;
    partial_t<T> fold = fold_after(piece - 1);
    if (lane == 0 ? cuts != 0 : lane > first_cut && (cuts >> lane & 1) != 0) {
      if (pieces[piece].opening.present) fold.append(op_, *pieces[piece].opening);
      finish(static_cast<int>(pieces[piece].first_segment), fold);
    }
    return open;
  }

  /// The fold of `count` items, in every lane.
  GANTRY_DEVICE partial_t<T> fold_items(std::int64_t first, int count) const {
    // Out of order, tiles need no room, and only keep the rounding error of a long sum small.
    // NOLINTNEXTLINE(*-sizeof-expression): the two may be one type.
    constexpr int staged_in_fold = sizeof(T) / sizeof(staged_t);
    const int tile_items = warp_size * (unordered ? tuning_t::unordered_run : run_ * staged_in_fold);
    partial_t<T> total;
#pragma unroll 1
    for (; count > 0; count -= tile_items, first += tile_items) {
      partial_t<T> mine = fold_lane(first, min(count, tile_items));
      warp_scan(mine, op_);
      total.append(op_, *last_of(mine));
    }
    return total;
  }

  /// This lane's share of a tile, straight from memory. Packs go by index and not by address, so the order of
  /// folding does not depend on where the input lies.
  GANTRY_DEVICE partial_t<T> fold_lane(std::int64_t first, int count) const
    requires unordered
  {
    constexpr int N = sweep_shape_t<Input>::pack_items;
    const int head = min(count, static_cast<int>(-first & (N - 1)));
    const int packs = (count - head) / N;
    const bool has_odd = lane_id() < count - packs * N;
    raw_t<typename Input::item_t> odd;  // Read first, to share a trip to memory with the packs.
    if (has_odd) odd.set(input_(first + (lane_id() < head ? lane_id() : lane_id() + packs * N)));
    partial_t<T> mine;
    sweep<N, tuning_t::depth>(input_, first + head, packs, [&](int /*p*/, auto item) {
      raw_t<T> pack(detail::convert<T>(item(0)));
#pragma unroll
      for (int j = 1; j < N; ++j) pack.set(detail::combine(op_, pack.value, detail::convert<T>(item(j))));
      mine.append(op_, pack.value);
    });
    if (has_odd) mine.append(op_, detail::convert<T>(odd.value));
    return mine;
  }

  /// The same in order, through shared memory.
  GANTRY_DEVICE partial_t<T> fold_lane(std::int64_t first, int count) const
    requires(!unordered)
  {
    window_t<staged_t, /*of_warp=*/true> window(count, warp_room(run_, sizeof(T)));
    __syncwarp();
    window.load(input_, first);
    window.await();
    __syncwarp();
    partial_t<T> mine;
    if (window.mine() > 0) mine.reset(fold_run<T>(window, window.my_first(), window.mine(), op_));
    return mine;
  }

  Input& input_;
  Op& op_;
  int run_;
};

}  // namespace gantry::detail
