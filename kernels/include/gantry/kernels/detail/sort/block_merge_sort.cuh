#pragma once

// A thread block's stable merge sort, by merge path. The keys stay where they are in shared memory, and their
// indices move.

#include <cstdint>

#include <gantry/kernels/detail/sort/radix_key.cuh>

namespace gantry::detail {

/// Each thread has `run` indices, an even number. Whatever the comparator answers, it sees only real keys and
/// all indices stay in range.
template <int run, class Key, class Order>
class block_merge_sort_t {
 public:
  GANTRY_DEVICE block_merge_sort_t(const Key* keys, std::uint32_t* indices, int size, Order& order)
      : keys_(keys), indices_(indices), size_(size), order_(order) {}

  /// Leaves the indices of the keys in their order, and ends with a barrier. With a `mask`, it starts from
  /// the order that those bits of the indices give, and is the quicker the more of that is right.
  GANTRY_DEVICE void sort(std::uint32_t mask = 0) {
    const int mine = threadIdx.x * run;
#pragma unroll 1
    for (int first = mine; first < min(mine + run, size_); first += half) rank_by_counting(first, mask);
#pragma unroll 1
    for (int threads = 1; threads * half < size_; threads *= 2) {
      __syncthreads();
      const int a = static_cast<int>(threadIdx.x & -threads) * run;
      const int b = a + threads * half;
      const int last = min(mine + run, size_) - 1;
      // Keys stay where they are if they are in order with the whole of the other run.
      const bool moves =
          mine < size_ && b < size_ && order_.before(rank_at(max(mine, b)), rank_at(min(last, b - 1)));
      std::uint32_t merged[run]{};
      if (moves) merge(a, b, min(a + threads * run, size_), mine, merged);
      __syncthreads();
      if (!moves) continue;
#pragma unroll
      for (int i = 0; i < half; ++i)
        reinterpret_cast<uint2*>(indices_ + mine)[i] = {merged[2 * i], merged[2 * i + 1]};
    }
    __syncthreads();
  }

 private:
  static constexpr int half = run / 2;
  using rank_t = typename Order::rank_t;

  /// Sorts up to `half` keys by comparing every pair.
  GANTRY_DEVICE void rank_by_counting(int first, std::uint32_t mask) {
    const int count = size_ - first;
    raw_t<rank_t> ranks[half];
    std::uint32_t given[half];
    std::uint32_t places[half];
#pragma unroll
    for (int i = 0; i < half; ++i) {
      const int place = first + min(i, count - 1);
      given[i] = mask != 0 ? indices_[place] & mask : place;
    }
#pragma unroll
    for (int i = 0; i < half; ++i) {
      ranks[i].set(Order::rank(keys_[given[i]]));
      places[i] = i;
      indices_[first + i] = first;
#pragma unroll
      for (int earlier = 0; earlier < i; ++earlier) {
        if (i < count && order_.before(ranks[i].value, ranks[earlier].value)) {
          --places[i];
          ++places[earlier];
        }
      }
    }
#pragma unroll
    for (int i = 0; i < half; ++i) {
      if (i < count) indices_[first + places[i]] = given[i];
    }
  }

  GANTRY_DEVICE rank_t rank_at(int place) const { return Order::rank(keys_[indices_[place]]); }

  /// The run that starts at `mine` in the merge of the places `a` to `b` and `b` to `end`.
  GANTRY_DEVICE void merge(int a, int b, int end, int mine, std::uint32_t (&merged)[run]) {
    const int diagonal = mine + b;
    int i = partition_index<int>(max(a, diagonal - end), min(mine, b), [&](int place) {
      return !order_.before(rank_at(diagonal - 1 - place), rank_at(place));
    });
    int j = diagonal - i;
    std::uint32_t left = indices_[min(i, end - 1)];
    std::uint32_t right = indices_[min(j, end - 1)];
    rank_t left_rank = Order::rank(keys_[left]);
    rank_t right_rank = Order::rank(keys_[right]);
#pragma unroll
    for (std::uint32_t& index : merged) {
      const bool from_b = j < end && (i >= b || order_.before(right_rank, left_rank));
      index = from_b ? right : left;
      const std::uint32_t next = indices_[min(from_b ? ++j : ++i, end - 1)];
      const rank_t next_rank = Order::rank(keys_[next]);
      if (from_b) {
        right = next;
        right_rank = next_rank;
      } else {
        left = next;
        left_rank = next_rank;
      }
    }
  }

  const Key* keys_;
  std::uint32_t* indices_;
  int size_;
  Order& order_;
};

}  // namespace gantry::detail
