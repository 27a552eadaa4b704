#pragma once

// A stable sort of a few thousand numbers in one launch. A row's place is the number of rows that go before
// it. The work grows as the square, but all SMs share it, and no input is slower than another.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/grid/launch.cuh>
#include <gantry/kernels/detail/sort/radix_key.cuh>
#include <gantry/kernels/detail/sort/staging.cuh>
#include <gantry/kernels/detail/sort/tuning.hpp>

namespace gantry::detail {

/// A block holds the ranks of all rows, and places a group of 32 at a time.
template <class Key, class Value, class Compare>
struct place_by_counting_job_t {
  using order_t = key_order_t<Key, Compare>;
  using rank_t = typename order_t::rank_t;
  static constexpr int most_threads = 512;
  static constexpr int fewest_blocks = 1;

  rows_t<Key, Value> in;
  rows_t<Key, Value> out;
  order_t order;
  count_t count;
  /// In place, no row can move until every block has read it. So the places are posted, and the last block to
  /// start moves all rows.
  bool in_place;
  slots_t<std::uint32_t> slots{};

  GANTRY_DEVICE void run() {
    __shared__ ticket_t ticket;
    const bool draws = in_place && threadIdx.x == 0;
    const draw_t drawn = draws ? slots.draw(blockIdx.x, gridDim.x) : 0;
    const auto rows = static_cast<int>(count.read());
    if (static_cast<int>(blockIdx.x) * warp_size < rows) load_ranks(rows);
    if (draws) ticket = slots.ticket_of(drawn, gridDim.x);
    for (int first = blockIdx.x * warp_size; first < rows; first += gridDim.x * warp_size) {
      const int row = first + lane_id();
      const bool owns = warp_id() == 0 && row < rows;
      const Key key = owns && !in_place ? in.keys[row] : Key{};
      const Value value = has_values<Value> && owns && !in_place ? in.values[row] : Value{};
      const std::uint32_t place = place_group(first, rows);
      if (owns && in_place) {
        slots.post(row, place, ticket.epoch);
      } else if (owns) {
        put(place, key, value);
      }
    }
    if (!in_place) return;
    __syncthreads();
    if (ticket.number + 1 == gridDim.x) move_rows(rows, ticket.epoch);
  }

  /// There must be a row. Returns false, having done nothing, if the rows are too many for the context.
  bool launch(context_t& context) {
    const tuning::sort_t& knobs = tuned<tuning::sort_t>;
    const int most_rows = knobs.most_counted_bytes / static_cast<int>(sizeof(rank_t));
    if (count.bound() > most_rows) return false;
    const auto rows = static_cast<int>(count.bound());
    const int groups = ceil_div(rows, warp_size);
    const int staged_bytes = in_place ? column_bytes<Key>(rows) + column_bytes<Value>(rows) : 0;
    const kernel_t kernel = kernel_for<place_by_counting_job_t>(context);
    shape_t shape{.threads = fit_threads(kernel, std::min(most_threads, groups * warp_size)),
                  .shared_bytes = std::max<std::size_t>(sizeof(group_t) * groups, staged_bytes)};
    if (shape.shared_bytes > kernel.max_shared_bytes()) return false;
    const int wave = shape.resident_blocks(kernel);
    const double share = std::min(kernel.limits().sms, wave) / static_cast<double>(knobs.reference_sms);
    if (rows > most_rows * std::sqrt(share)) return false;
    shape.blocks = std::min(groups, wave);
    in_place = in_place && groups > 1;  // One block reads all rows before it writes any.
    launch_meeting(kernel, shape, *this, in_place ? rows : 0, context);
    return true;
  }

 private:
  static constexpr int depth = 10;  ///< The loads that a thread has under way.

  struct alignas(vector_bytes) group_t {
    rank_t ranks[warp_size];
  };

  GANTRY_DEVICE static rank_t* ranks() { return shared_at<rank_t>(0); }

  /// The last group is filled with ranks that go before no row.
  GANTRY_DEVICE void load_ranks(int rows) const {
    const int threads = blockDim.x;
    for (int start = threadIdx.x; start - lane_id() < rows; start += depth * threads) {
      Key keys[depth];
#pragma unroll
      for (int i = 0; i < depth; ++i) keys[i] = in.keys[min(start + i * threads, rows - 1)];
#pragma unroll
      for (int i = 0; i < depth; ++i) {
        const int row = start + i * threads;
        if (row - lane_id() < rows) ranks()[row] = row < rows ? order_t::rank(keys[i]) : ~rank_t{0};
      }
    }
  }

  /// The places of the group from row `first`, in the first warp's lanes. The warps share out all groups.
  GANTRY_DEVICE std::uint32_t place_group(int first, int rows) {
    __shared__ std::uint32_t places[warp_size];
    if (warp_id() == 0) places[lane_id()] = 0;
    __syncthreads();
    const rank_t own = ranks()[first + lane_id()];
    float before = 0;  // The units that add floats are otherwise idle.
    int other = uniform_warp_id() * warp_size;
    const auto count_until = [&](int end, auto is_earlier) {
#pragma unroll 1
      for (; other < end; other += blockDim.x) {
        const group_t group = shared_at<group_t>(0)[other / 32U];
#pragma unroll
        for (int i = 0; i < warp_size; ++i) {
          if (order.goes_first(group.ranks[i], own, is_earlier(i))) before += 1;
        }
      }
    };
    count_until(first, [](int /*i*/) { return true; });
    count_until(first + 1, [](int i) { return i < lane_id(); });
    count_until(rows, [](int /*i*/) { return false; });
    atomicAdd(places + lane_id(), static_cast<std::uint32_t>(before));
    __syncthreads();
    return warp_id() == 0 ? places[lane_id()] : 0;
  }

  GANTRY_DEVICE void put(std::uint32_t place, const Key& key, [[maybe_unused]] const Value& value) const {
    out.keys[place] = key;
    if constexpr (has_values<Value>) out.values[place] = value;
  }

  /// A block posts only once it has read all keys, so one place of each group shows that the rows are free.
  GANTRY_DEVICE void move_rows(int rows, std::uint32_t epoch) const {
    const rows_t<Key, Value> staged =
        load_rows(shared_at<char>(0), shared_at<char>(column_bytes<Key>(rows)), in, rows);
    for (int first = threadIdx.x * warp_size; first < rows; first += blockDim.x * warp_size)
      static_cast<void>(slots.await(first, epoch));
    await_async_copies();
    __syncthreads();
    const int threads = blockDim.x;
    for (int start = threadIdx.x; start < rows; start += depth * threads) {
      std::uint32_t places[depth];
#pragma unroll
      for (int i = 0; i < depth; ++i) places[i] = slots.hint(min(start + i * threads, rows - 1), epoch);
#pragma unroll
      for (int i = 0; i < depth; ++i) {
        const int row = start + i * threads;
        if (row >= rows) break;
        if (places[i] == UINT32_MAX) places[i] = slots.await(row, epoch);
        put(places[i], staged.keys[row], has_values<Value> ? staged.values[row] : Value{});
      }
    }
    __syncthreads();  // The first thread counts the block's end, after which the slots may be used again.
  }
};

}  // namespace gantry::detail
