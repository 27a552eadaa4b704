#pragma once

// A block folds the segments of a stretch, window by window. Each thread scans its run of a window in place,
// starting again at every head, and mends the one item that the threads before it have a part in. A segment's
// fold then lies where its last item did.

#include <cstdint>

#include <gantry/kernels/detail/segmented/carry_scan.cuh>
#include <gantry/kernels/detail/segmented/ends.cuh>
#include <gantry/kernels/detail/segmented/head_marks.cuh>
#include <gantry/kernels/detail/segmented/ranked_input.cuh>
#include <gantry/kernels/detail/segmented/window.cuh>

namespace gantry::detail {

template <class T, int most_threads>
class stretch_fold_t {
 public:
  GANTRY_DEVICE stretch_fold_t() : shared_(block_shared<shared_t>()), marks_(shared_.marks) {}

  /// A barrier must come between this and `fold`.
  GANTRY_DEVICE void prepare() const {
    marks_.clear(threadIdx.x);
    if (threadIdx.x == 0) shared_.ended = 0;
  }

  /// Calls `finish(segment, fold)` for each segment that ends in the stretch, with the fold of its items
  /// there. Thread 0 has the first of them, and gets the fold of the items after the last end.
  template <class Input, class Segments, class Op, class Finish>
  GANTRY_DEVICE partial_t<T> fold(Input& input, Segments& segments, const stretch_t& stretch,
                                  int window_items, Op& op, Finish finish) const {
    auto starts = segments.from(stretch.first_segment);
    partial_t<T> open;
    int passed = 0;
    for_each_window(stretch, window_items, [&](int first, int size) {
      const std::int64_t origin = stretch.first_item + first;
      // The ends of a stretch's segments are near it, unless they are bad.
      const auto start_of = [&](int segment) {
        return static_cast<int>(static_cast<unsigned>(starts(segment)) - static_cast<unsigned>(origin));
      };
      if (first > 0) __syncthreads();
      window_t<T> window(size);
      if constexpr (!is_ranked<Input>) window.load(input, origin);
      mark_ends(start_of, passed, stretch.segments, size);
      window.await();
      __syncthreads();
      const int ended = shared_.ended;
      if constexpr (is_ranked<Input>) {
        const std::int64_t last = min(stretch.first_segment + ended, segments.count() - 1);
        const std::int64_t low = min(stretch.first_segment + passed, last);
        index_input_t<locate_t<Input, Segments>> located{
            {input, segments, low, static_cast<int>(last - low)}};
        window.load(located, origin);
        __syncthreads();
      }

      const bool closes = marks_.is_marked(size);
      scan(window, open, op);
      marks_.clear(threadIdx.x);
      __syncthreads();

      if (size > 0) open.raw.set(window[size - 1]);
      open.present = threadIdx.x == 0 && size > 0 && !closes;
#pragma unroll 2
      for (int segment = passed + static_cast<int>(threadIdx.x); segment < ended; segment += blockDim.x) {
        const int end = min(start_of(segment + 1), size);
        const int begin = start_of(segment);
        partial_t<T> fold;
        if (end > (segment > 0 ? max(begin, 0) : 0)) fold.reset(window[end - 1]);
        finish(segment, fold);
      }
      passed = ended;
    });
    return open;
  }

 private:
  struct shared_t {
    typename head_marks_t<most_threads, std::uint32_t>::words_t marks;
    int ended;  // How many of the stretch's segments have.
  };

  /// Marks the ends from segment `passed` on that are within the window, and counts them in `ended`.
  template <class StartOf>
  GANTRY_DEVICE void mark_ends(StartOf start_of, int passed, int segments, int size) const {
    constexpr int depth = 4;
    const auto step = static_cast<int>(blockDim.x);
    int reached = 0;
#pragma unroll 1
    for (int next = passed + static_cast<int>(threadIdx.x) + 1; next <= segments;) {
      int ends[depth];
#pragma unroll
      for (int u = 0; u < depth; ++u)
        ends[u] = next + u * step <= segments ? start_of(next + u * step) : INT32_MAX;
#pragma unroll
      for (int u = 0; u < depth; ++u, next += step) {
        if (ends[u] > size) continue;
        marks_.mark(max(ends[u], 0));
        reached = next;
      }
      if (ends[depth - 1] > size) break;
    }
    if (reached > 0) atomicMax(&shared_.ended, reached);
  }

  /// Thread 0 goes on from `open`.
  template <class Op>
  GANTRY_DEVICE void scan(const window_t<T>& window, const partial_t<T>& open, Op& op) const {
    const int first = window.my_first();
    const int count = window.mine();
    const std::uint32_t heads = count > 0 ? marks_.flags(first, count) : 0;
    std::uint32_t restarts = heads | static_cast<unsigned>(!open.present);
    raw_t<T> running = open.raw;
    const auto step = [&](const T& item) {
      running.set((restarts & 1) != 0 ? item : detail::combine(op, running.value, item));
      restarts >>= 1;
      return running.value;
    };
    constexpr int depth = sizeof(T) <= 8 ? 4 : 1;
    int i = first;
    if constexpr (depth > 1) {
#pragma unroll 1
      for (; i + depth <= first + count; i += depth) {
        raw_t<T> items[depth];
#pragma unroll
        for (int u = 0; u < depth; ++u) items[u].set(window[i + u]);
#pragma unroll
        for (int u = 0; u < depth; ++u) window.set(i + u, step(items[u].value));
      }
    }
#pragma unroll 1
    for (; i < first + count; ++i) window.set(i, step(window[i]));

    const partial_t<T> before =
        fold_before<most_threads / warp_size>(carry_t<T>{{running, count > 0}, heads != 0}, op);
    const int last = first + __ffs(static_cast<int>(heads | 1U << count)) - 2;
    if (last >= first && before.present) window.set(last, detail::combine(op, *before, window[last]));
  }

  shared_t& shared_;
  head_marks_t<most_threads, std::uint32_t> marks_;
};

}  // namespace gantry::detail
