#pragma once

// A block's or a warp's window on its input: neighbouring items in one array in shared memory. Items in
// memory lie there as they do in their cache lines, so whole vectors are copied wherever the window starts,
// and never shifted.

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/detail/segmented/tuning.hpp>
#include <gantry/kernels/detail/warp/warp_tile.cuh>

namespace gantry::detail {

/// `ceil_div(count, blockDim.x)`, for a block whose threads are a power of two.
template <class Integer>
GANTRY_DEVICE Integer per_thread(Integer count) {
  const auto threads = static_cast<int>(blockDim.x);
  return (count + threads - 1) >> (31 - __clz(threads));
}

/// The fold of one or more staged items.
template <class T, class Staged, class Op>
GANTRY_DEVICE T fold_run(const Staged& items, int first, int size, Op& op) {
  raw_t<T> fold(detail::convert<T>(items[first]));
  GANTRY_PRAGMA(unroll sizeof(T) <= 16 ? 4 : 1)
  for (int i = 1; i < size; ++i)
    fold.set(detail::combine(op, fold.value, detail::convert<T>(items[first + i])));
  return fold.value;
}

/// The whole block makes each call, or with `of_warp` the whole warp. `room` has `tile_slack` to spare.
template <class T, bool of_warp = false>
class window_t {
 public:
  GANTRY_DEVICE explicit window_t(int size, char* room = dynamic_shared())
      : bytes_(room), size_(size), rows_(of_warp ? (size + warp_size - 1) / warp_size : per_thread(size)) {}

  /// Each thread works on a run of neighbours. Its length is odd, so that lanes hit different banks.
  GANTRY_DEVICE int my_first() const { return thread() * (rows_ | 1); }
  GANTRY_DEVICE int mine() const { return max(min(size_ - my_first(), rows_ | 1), 0); }

  /// The items are there after `await` and a barrier.
  template <class Input>
  GANTRY_DEVICE void load(Input& input, std::int64_t first) {
    if constexpr (has_async_copy && std::is_same_v<decltype(pointer_of(input)), const T*>) {
      if (item_t::item_width == item_t::width || misalignment(input.items, item_t::width) == 0)
        return copy(reinterpret_cast<const char*>(input.items + first), size_ * item_bytes);
    }
    constexpr int depth = tuning::window_depth(item_bytes, sweep_shape_t<Input, T*>::pack_items);
    const int skipped = warp() * warp_size * rows_;
    map<store_t::shared, depth>(input, first + skipped, max(min(size_ - skipped, warp_size * rows_), 0),
                                reinterpret_cast<T*>(bytes_) + skipped);
  }

  GANTRY_DEVICE void await() const {
    if (edge_at_ >= 0) bytes_[edge_at_] = edge_;
    await_async_copies();
  }

  GANTRY_DEVICE T operator[](int index) const {
    item_t item;
    item.load(bytes_ + index * item_bytes);
    return item.get();
  }
  GANTRY_DEVICE void set(int index, const T& item) const {
    to_words(item).store(bytes_ + index * item_bytes);
  }

 private:
  using item_t = pack_t<T>;
  static constexpr int item_bytes = sizeof(T);

  GANTRY_DEVICE static int thread() { return of_warp ? lane_id() : static_cast<int>(threadIdx.x); }
  GANTRY_DEVICE static int warp() { return of_warp ? 0 : warp_id(); }

  /// No byte outside the range is read.
  GANTRY_DEVICE void copy(const char* from, int bytes) {
    const int skew = misalignment(from, line_bytes);
    bytes_ += skew;
    const int step = (of_warp ? warp_size : static_cast<int>(blockDim.x)) * vector_bytes;
    int at = thread() * vector_bytes - skew;
    if (at < 0) at += step;
#pragma unroll 1
    for (; at + vector_bytes <= bytes; at += step) copy_async(bytes_ + at, from + static_cast<unsigned>(at));
    if (warp() > 0) return;
    // One lane for each byte before the first vector and after the last.
    const int head = min(bytes, -skew & (vector_bytes - 1));
    const int edge = lane_id() < head ? lane_id() : lane_id() + ((bytes - head) & -vector_bytes);
    if (edge < bytes) edge_ = __ldcg(from + (edge_at_ = edge));
  }

  char* bytes_;
  int size_;
  int rows_;
  int edge_at_ = -1;
  char edge_ = 0;
};

}  // namespace gantry::detail
