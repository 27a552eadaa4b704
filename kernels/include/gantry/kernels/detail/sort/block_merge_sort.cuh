#pragma once

// A thread block's stable sorts by comparison, of keys in shared memory. Whatever the comparator
// answers, it sees only real keys, and all indices stay in range.

#include <cstdint>

#include <gantry/kernels/detail/sort/radix_key.cuh>

namespace gantry::detail {

/// Leaves the keys' indices in their order, and ends with a barrier. It compares every pair, which is the
/// quickest way for a few. Each key has a team of at least one thread, which shares out the others.
template <class Key, class Order>
GANTRY_DEVICE void order_by_counting(const Key* keys, std::uint32_t* indices, int size, Order& order) {
  const int team = static_cast<int>(blockDim.x) / size;
  const int member = static_cast<int>(threadIdx.x) / size;
  const int own = static_cast<int>(threadIdx.x) - member * size;
  if (member == 0) indices[own] = 0;
  __syncthreads();
  if (member < team) {
    const auto rank = Order::rank(keys[own]);
    int before = 0;
#pragma unroll 4
    for (int other = member; other < size; other += team)
      before += static_cast<int>(order.goes_first(Order::rank(keys[other]), rank, other < own));
    atomicAdd(indices + own, before);
  }
  __syncthreads();
  const std::uint32_t place = min(indices[own], size - 1);
  __syncthreads();
  if constexpr (!Order::is_radix) {  // A faulty comparator leaves gaps.
    if (member == 0) indices[own] = own;
    __syncthreads();
  }
  if (member == 0) indices[place] = own;
  __syncthreads();
}

/// A merge sort by merge path, of items that are keys or their indices. `RankOf` gives an item's rank. A
/// thread has up to `most_run` items, which is twice an odd number. The more of their order is right, the
/// quicker it is.
template <int most_run, class Item, class RankOf, class Order>
class block_merge_sort_t {
 public:
  GANTRY_DEVICE block_merge_sort_t(Item* items, int size, RankOf rank_of, Order& order)
      : items_(items), size_(size), rank_of_(rank_of), order_(order) {}

  /// Ends with a barrier.
  GANTRY_DEVICE void sort() {
#pragma unroll 1
    for (int first = mine_; first < mine_ + count_; first += half_) sort_half(first);
#pragma unroll 1
    for (int threads = 1; threads * half_ < size_; threads *= 2) {
      __syncthreads();
      const int a = static_cast<int>(threadIdx.x & -threads) * 2 * half_;
      const int b = a + threads * half_;
      // Items stay where they are if they are in order with the whole of the other side.
      const bool moves = count_ > 0 && b < size_ && is_before(max(mine_, b), min(mine_ + count_, b) - 1);
      Item merged[most_run]{};
      if (moves) merge(a, b, min(b + threads * half_, size_), merged);
      __syncthreads();
      if (!moves) continue;
      for_each<2>([&](int i) {
        if (i < count_) items_[mine_ + i] = merged[i];
      });
    }
    __syncthreads();
  }

 private:
  static constexpr int most_half = most_run / 2;
  using rank_t = typename Order::rank_t;

  /// Calls `visit(i)` for all places of so many halves, whether or not the items fill them.
  template <int halves, class Visit>
  GANTRY_DEVICE void for_each(Visit visit) const {
#pragma unroll
    for (int i = 0; i < halves * most_half; ++i) {
      if (i % (2 * halves) == halves && i >= halves * half_) break;
      visit(i);
    }
  }

  GANTRY_DEVICE bool is_before(int place, int other) {
    return order_.before(rank_of_(items_[place]), rank_of_(items_[other]));
  }

  /// Sorts half of a run by comparing every pair.
  GANTRY_DEVICE void sort_half(int first) {
    const int count = min(size_ - first, half_);
    Item own[most_half]{};
    rank_t ranks[most_half]{};
    int places[most_half]{};
    for_each<1>([&](int i) {
      own[i] = items_[first + min(i, count - 1)];
      ranks[i] = rank_of_(own[i]);
      places[i] = i;
#pragma unroll
      for (int earlier = 0; earlier < i; ++earlier) {
        const auto passes = static_cast<int>(order_.before(ranks[i], ranks[earlier]) && i < count);
        places[i] -= passes;
        places[earlier] += passes;
      }
    });
    for_each<1>([&](int i) {
      if (i < count) items_[first + places[i]] = own[i];
    });
  }

  /// This thread's run in the merge of the places `a` to `b` and `b` to `end`.
  GANTRY_DEVICE void merge(int a, int b, int end, Item (&merged)[most_run]) {
    const int diagonal = mine_ + b;
    int i = partition_index<int>(max(a, diagonal - end), min(mine_, b),
                                 [&](int place) { return !is_before(diagonal - 1 - place, place); });
    int j = diagonal - i;
    Item left = items_[min(i, end - 1)];
    Item right = items_[min(j, end - 1)];
    rank_t left_rank = rank_of_(left);
    rank_t right_rank = rank_of_(right);
    for_each<2>([&](int place) {
      const bool passes = order_.before(right_rank, left_rank);
      const bool from_b = j < end && (i >= b || passes);
      merged[place] = from_b ? right : left;
      const Item next = items_[min(from_b ? ++j : ++i, end - 1)];
      const rank_t next_rank = rank_of_(next);
      if (from_b) {
        right = next;
        right_rank = next_rank;
      } else {
        left = next;
        left_rank = next_rank;
      }
    });
  }

  Item* items_;
  int size_;
  RankOf rank_of_;
  Order& order_;
  /// All threads share the work. With an odd number, neighbouring runs start in different banks.
  int half_ = static_cast<int>((size_ - 1U) / (2 * blockDim.x) + 1) | 1;
  int mine_ = static_cast<int>(threadIdx.x) * 2 * half_;
  int count_ = min(size_ - mine_, 2 * half_);
};

}  // namespace gantry::detail
