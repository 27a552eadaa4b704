#pragma once

// A static B+ tree over sorted keys, built for one call, for needles in no order. A binary search costs a
// cache line for each step. Here four lanes read a node of 64 bytes together, and the top of the tree is in
// shared memory.
//
// Level 0 is the keys themselves, less any before the first aligned node and after the last. Each entry of a
// higher level is the last key of a node of the level below. The top level is a binary tree in breadth-first
// (Eytzinger) order, which spreads its reads over the banks. Where a level falls short, the last key is
// repeated, so the comparator sees only real keys.

#include <algorithm>
#include <bit>
#include <cstdint>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/order.cuh>
#include <gantry/kernels/detail/grid/launch.cuh>
#include <gantry/kernels/detail/search/tuning.hpp>
#include <gantry/kernels/detail/warp/warp_tile.cuh>

namespace gantry::detail {

/// The scratch of a tree: whether it was built, then its top, then its levels downwards.
template <class Key>
struct tree_room_t {
  static constexpr int node_keys = tuning::node_bytes / sizeof(Key);
  /// Places within a tree are 32-bit.
  static constexpr std::int64_t most_keys = INT32_MAX;

  /// With this many copies of an entry side by side, lanes that read together never share a bank.
  static constexpr int copies = std::min<int>(line_bytes / sizeof(Key), warp_size);

  char* bytes = nullptr;  ///< Null if there is no tree.
  int top_levels = 0;
  int copied_levels = 0;  ///< The first of those, which shared memory also holds in `copies`.

  std::size_t top_bytes() const {
    return top_levels > 0 ? std::max<std::size_t>(sizeof(Key) << top_levels, vector_bytes) : 0;
  }
  std::size_t shared_bytes() const {
    return top_bytes() + (copied_levels > 0 ? copies * sizeof(Key) << copied_levels : 0);
  }
  /// Each level may end in a part of a node, and there are fewer than 32.
  std::int64_t bytes_for(std::int64_t keys) const {
    return (std::min(keys, most_keys) / (node_keys - 1) + (1 << top_levels) + 34 * node_keys) * sizeof(Key);
  }

  GANTRY_DEVICE bool& built() const { return *reinterpret_cast<bool*>(bytes); }
  GANTRY_DEVICE Key* top() const { return reinterpret_cast<Key*>(bytes + tuning::node_bytes); }
  GANTRY_DEVICE Key* nodes() const { return top() + max(1 << top_levels, node_keys); }
};

template <class Key>
class search_tree_t {
 public:
  static constexpr int node_keys = tree_room_t<Key>::node_keys;

  /// There are from two nodes of keys to `most_keys`, and each is aligned to its size.
  GANTRY_DEVICE search_tree_t(const tree_room_t<Key>& room, const Key* keys, std::int64_t count)
      : room_(room),
        keys_(keys),
        count_(static_cast<unsigned>(count)),
        skipped_((node_keys - misalignment(keys, tuning::node_bytes) / sizeof(Key)) % node_keys),
        covered_((count_ - skipped_) / node_keys * node_keys) {
    while (size(height_) >= 1U << room.top_levels) ++height_;
  }

  /// The whole grid calls it.
  GANTRY_DEVICE void build() const {
    const auto first = static_cast<unsigned>(grid_warp_id() * warp_size + lane_id());
    const unsigned stride = gridDim.x * blockDim.x;
    Key* top = room_.top();
    for (unsigned i = first + 1; i < 1U << top_depth(); i += stride) {
      const int row = 31 - __clz(static_cast<int>(i));
      const unsigned rank = ((2 * (i - (1U << row)) + 1) << (top_depth() - 1 - row)) - 1;
      detail::write(top, i, entry(height_, rank));
    }
    Key* nodes = room_.nodes();
    for (int level = height_ - 1; level > 0; --level) {
      const unsigned entries = size(level + 1) * node_keys;
      for (unsigned i = first; i < entries; i += stride) detail::write(nodes, i, entry(level, i));
      nodes += entries;
    }
  }

  /// Copies the top to dynamic shared memory. The whole block calls it.
  GANTRY_DEVICE void load_top() const {
    const auto* const from = reinterpret_cast<const uint4*>(room_.top());
    const int vectors = static_cast<int>((sizeof(Key) << top_depth()) + vector_bytes - 1) / vector_bytes;
    for (int i = threadIdx.x; i < vectors; i += blockDim.x)
      reinterpret_cast<uint4*>(dynamic_shared())[i] = from[i];
    if (copied_depth() > 0) {
      Key* copied = copied_top();
      for (int i = copies + threadIdx.x; i < copies << copied_depth(); i += blockDim.x)
        detail::write(copied, i, room_.top()[i / copies]);
    }
    __syncthreads();
  }

  /// Gives each needle the number of keys for which `before(key, needle)`. The whole warp calls it.
  template <int U, class Needle, class Before>
  GANTRY_DEVICE void find(const raw_t<Needle> (&needles)[U], std::int64_t (&places)[U],
                          Before& before) const {
    const auto* const top = reinterpret_cast<const Key*>(dynamic_shared());
    const int depth = top_depth();
    unsigned at[U];
#pragma unroll
    for (int u = 0; u < U; ++u) at[u] = 1;
    const auto go_down = [&](const Key* entries, int stride, int rows) {
#pragma unroll 2
      for (int row = 0; row < rows; ++row) {
#pragma unroll
        for (int u = 0; u < U; ++u)
          at[u] = 2 * at[u] + static_cast<unsigned>(before(entries[at[u] * stride], needles[u].value));
      }
    };
    go_down(copied_top() + lane_id() % copies, copies, copied_depth());
    go_down(top, 1, depth - copied_depth());
#pragma unroll
    for (int u = 0; u < U; ++u) at[u] -= 1U << depth;

    const Key* nodes = room_.nodes();
#pragma unroll 1
    for (int level = height_ - 1; level >= 0; --level) {
      const unsigned count = size(level + 1);
      if (level == 0) nodes = keys_ + skipped_;
#pragma unroll
      for (int u = 0; u < U; ++u) at[u] = descend(nodes, min(at[u], count - 1), needles[u].value, before);
      nodes += count * node_keys;
    }

#pragma unroll
    for (int u = 0; u < U; ++u) {
      at[u] = min(at[u], covered_);
      const unsigned place = skipped_ + at[u];
      places[u] = partition_index<unsigned>(at[u] == 0 ? 0 : place, at[u] == covered_ ? count_ : place,
                                            [&](unsigned k) { return before(keys_[k], needles[u].value); });
    }
  }

 private:
  static constexpr int copies = tree_room_t<Key>::copies;
  static constexpr int node_bits = std::bit_width(unsigned{node_keys}) - 1;

  GANTRY_DEVICE unsigned size(int level) const {
    return static_cast<unsigned>((covered_ - std::uint64_t{1}) >> level * node_bits) + 1;
  }
  GANTRY_DEVICE int top_depth() const { return 32 - __clz(static_cast<int>(size(height_))); }
  GANTRY_DEVICE int copied_depth() const { return min(room_.copied_levels, top_depth()); }
  GANTRY_DEVICE Key* copied_top() const {
    return reinterpret_cast<Key*>(dynamic_shared()) + (1 << room_.top_levels);
  }

  GANTRY_DEVICE Key entry(int level, unsigned index) const {
    return keys_[skipped_ + min(std::uint64_t{index + 1} << level * node_bits, std::uint64_t{covered_}) - 1];
  }

  /// The needle's place among a level's entries, given its node. Four lanes read each other's nodes in turn,
  /// a vector each, and add up their four counts as the bytes of one word.
  template <class Needle, class Before>
  GANTRY_DEVICE static unsigned descend(const Key* nodes, unsigned node, const Needle& needle,
                                        Before& before) {
    constexpr int team = tuning::node_bytes / vector_bytes;
    constexpr int N = node_keys / team;
    const int rank = lane_id() % team;
    const int leader = lane_id() - rank;
    pack_t<Key, N> packs[team];
#pragma unroll
    for (int t = 0; t < team; ++t)
      packs[t].load(nodes + (detail::shuffle(node, leader + t) * node_keys + rank * N));
    unsigned counts = 0;
#pragma unroll
    for (int t = 0; t < team; ++t) {
      const Needle theirs = detail::shuffle(needle, leader + t);
#pragma unroll
      for (int j = 0; j < N; ++j) counts += before(packs[t].get(j), theirs) ? 1U << 8 * t : 0;
    }
#pragma unroll
    for (int distance = 1; distance < team; distance *= 2)
      counts += __shfl_xor_sync(all_lanes, counts, distance);
    return node * node_keys + (counts >> 8 * rank & 0xff);
  }

  tree_room_t<Key> room_;
  const Key* keys_;
  unsigned count_;
  unsigned skipped_;
  unsigned covered_;
  int height_ = 0;  // The top's level.
};

/// Builds a tree, unless the counts or a sample of the needles say that it would not pay.
template <class Needles, class Key, class Compare>
struct build_tree_job_t {
  static constexpr int most_threads = tuning::search_threads;
  static constexpr int fewest_blocks = 0;

  Needles needles;
  count_t needle_count;
  const Key* keys;
  count_t key_count;
  Compare compare;
  tree_room_t<Key> room;
  tuning::search_t limits;

  GANTRY_DEVICE void run() {
    const std::int64_t wanted = needle_count.read();
    const std::int64_t among = key_count.read();
    const bool builds = among >= limits.fewest_tree_keys && among <= room.most_keys &&
                        among / limits.most_keys_per_needle <= wanted && !seem_sorted(wanted);
    if (blockIdx.x == 0 && threadIdx.x == 0) room.built() = builds;
    if (builds) search_tree_t<Key>(room, keys, among).build();
  }

 private:
  /// Every block takes the same sample, so they agree. A comparator of two types need not order needles.
  GANTRY_DEVICE bool seem_sorted(std::int64_t count) {
    using needle_t = typename Needles::item_t;
    if constexpr (std::is_same_v<needle_t, Key> || is_radix_order<Compare>) {
      const std::int64_t index = (count - 1) / blockDim.x * threadIdx.x + threadIdx.x % warp_size;
      bool ascends = true;
      if (index + 1 < count) {
        const needle_t first = needles(index);
        const needle_t second = needles(index + 1);
        ascends = !compare(second, first);
      }
      return __syncthreads_and(static_cast<int>(ascends)) != 0;
    } else {
      return false;
    }
  }
};

}  // namespace gantry::detail
