#pragma once

// A thread block's interpolation sort of numbers. Each key becomes a proxy: a word of its leading bits,
// within the keys' range, and then its index. One counting pass over nearly as many bins as keys leaves each
// proxy within a few places of its own, and networks over each thread's window finish. The index makes it
// stable.

#include <cstdint>

#include <gantry/kernels/detail/sort/network.cuh>
#include <gantry/kernels/detail/sort/radix_key.cuh>
#include <gantry/kernels/detail/warp/block_scan.cuh>

namespace gantry::detail {

enum class proxies_t {
  equal,  ///< None were made, as all keys are equal.
  sorted,
  tied,      ///< They are sorted, but keys with the same leading bits may not be.
  unsorted,  ///< The keys lie in clusters, which would take too long.
};

/// The bits of a proxy that hold an index.
GANTRY_DEVICE std::uint32_t index_mask(int size) { return ~0U >> __clz((size - 1) | 1); }

/// Turns a proxy that has all bits in which keys differ back into its rank.
template <class Rank>
struct exact_proxies_t {
  Rank low{};
  int shift = -1;  ///< Negative where the proxies are not exact.

  GANTRY_DEVICE Rank rank_of(std::uint32_t proxy) const { return low + (proxy >> shift); }
};

/// Unless they are `indexed`, exact proxies need no index.
template <bool indexed, class Key, class Order>
class interpolation_sort_t {
 public:
  static constexpr int run = 18;

  /// `keys` has room for the whole runs of every warp that has any. `words` has room for whole windows of
  /// `run`, and for one more.
  GANTRY_DEVICE interpolation_sort_t(const Key* keys, std::uint32_t* words, int size)
      : keys_(keys), words_(words), size_(size) {}

  /// Leaves the proxies in the words, and ends with a barrier. With indices, a bin of more than `most_crowd`
  /// 32-bit keys makes it give up at once.
  GANTRY_DEVICE proxies_t sort(exact_proxies_t<radix_word_t<Key>>& exact, std::uint32_t most_crowd) {
    rank_t low = ~rank_t{0};
    rank_t high = 0;
    for_each_rank([&](int /*i*/, rank_t rank) {
      low = min(low, rank);
      high = max(high, rank);
    });
    clear_bins();
    const word_range_t<rank_t> range = block_range(low, high);
    if (range.span == 0) return proxies_t::equal;

    const int spare_bits = range.spare_bits();
    const int shift = spare_bits + 32 - static_cast<int>(8 * sizeof(rank_t));
    const std::uint32_t mask = needs_index(range, shift) ? index_mask(size_) : 0;
    const int bins = windows() * 4 * bin_vectors;
    const std::uint32_t factor = bin_factor(bins, range.leading(range.span, spare_bits) | mask);
    // An array that only some warps set must be initialised, or its registers are held for the whole kernel.
    std::uint32_t proxies[run]{};
    for_each_key([&](int i) {
      const rank_t rank = Order::rank(keys_[first_ + i * warp_size]);
      proxies[i] = (range.leading(rank - range.low, spare_bits) & ~mask) +
                   ((first_ + i * warp_size) & (indexed ? ~0U : mask));
    });
    std::uint32_t places[run];  // Of a key's bin in bytes, and then of its proxy.
#pragma unroll
    for (int i = 0; i < run; ++i) places[i] = __umulhi(proxies[i], factor) * 4;
    std::uint32_t fullest = 0;
    bool crowded = false;
#pragma unroll 1
    for (bool may_deal = range.span >= static_cast<rank_t>(bins / 2);; may_deal = false) {
      fullest = count(places, bins);
      crowded = any_over(fullest, tail + 1);
      if (indexed && sizeof(rank_t) == 4 && crowded && any_over(fullest, most_crowd))
        return proxies_t::unsorted;
      if (!crowded || !may_deal) break;
      // Keys may share a bin with a crowd. So the bins are dealt again, to each old one as many as it had
      // keys. The shuffle keeps these products from being made with the first, and held in registers until
      // now.
      const std::uint32_t same_factor = __shfl_sync(all_lanes, factor, 0);
#pragma unroll
      for (int i = 0; i < run; ++i) {
        const std::uint32_t* const start = word_at(min(places[i], 4 * bins - 4));
        places[i] =
            (start[0] + __umulhi(proxies[i] * same_factor, start[1] - start[0])) * 4 * bin_vectors / run * 4;
      }
      __syncthreads();
      clear_bins();
      __syncthreads();
    }

    // A large crowd is mostly of equal keys. If warps take turns, those land in order.
    const bool takes_turns = crowded && mask != 0 && any_over(fullest, most_unordered);
    const int turns = takes_turns ? ceil_div(size_, warp_size * run) : 1;

#pragma unroll 1
    for (int turn = 0; turn < turns; ++turn) {
      if (!takes_turns || turn == warp_)
        for_each_key([&](int i) { places[i] = atomicAdd(word_at(places[i]), 1); });
      __syncthreads();
    }
    for_each_key([&](int i) {
      if (has_key(i)) words_[places[i]] = proxies[i];
    });
    if (threadIdx.x < windows() * run + head - size_) words_[size_ + threadIdx.x] = ~0U;
    __syncthreads();

    if (!sort_in_rounds(crowded, fullest)) return proxies_t::unsorted;
    const bool has_all_bits = shift >= __popc(mask);
    if (has_all_bits && (mask == 0 || !floating_number<Key>)) exact = {range.low, shift};
    return has_all_bits || settle_ties(mask) ? proxies_t::sorted : proxies_t::tied;
  }

 private:
  using rank_t = typename Order::rank_t;
  static constexpr int head = 10;  ///< A window's tail is merged with the next one's head.
  static constexpr int tail = run - head;
  static constexpr int bin_vectors = 3;  ///< Of four bins, for each window.
  static constexpr int most_rounds = 8;
  /// So few windows out of order are worth more rounds, however large a crowd is.
  static constexpr int most_strays = 4;
  static constexpr int most_unordered = 45;
  static constexpr int most_tie_steps = 12;

  GANTRY_DEVICE static bool needs_index(const word_range_t<rank_t>& range, int shift) {
    // The two zeros have one rank.
    const rank_t zero = Order::rank(recast<Key>(word_of_t<sizeof(Key)>{0}));
    return indexed || (sizeof(rank_t) > 4 && shift < 0) ||
           (floating_number<Key> && zero - range.low <= range.span);
  }

  GANTRY_DEVICE int windows() const { return static_cast<int>((size_ + run - 1U) / run); }
  GANTRY_DEVICE int warp_keys() const { return size_ - warp_ * warp_size * run; }
  GANTRY_DEVICE bool is_partial() const { return warp_keys() < warp_size * run; }
  GANTRY_DEVICE bool has_key(int i) const { return i * warp_size < size_ - first_; }
  GANTRY_DEVICE bool has_window() const { return threadIdx.x * run < size_; }
  GANTRY_DEVICE uint4* own_bins() const {
    return reinterpret_cast<uint4*>(words_) + threadIdx.x * bin_vectors;
  }

  /// Each warp has a stretch of the keys, and neighbouring lanes have neighbours.
  template <class Visit>
  GANTRY_DEVICE void for_each_key(Visit visit) const {
    if (warp_keys() <= 0) return;
#pragma unroll
    for (int i = 0; i < run; ++i) visit(i);
  }

  /// A lane with no key gets the last one.
  template <class Visit>
  GANTRY_DEVICE void for_each_rank(Visit visit) const {
    if (is_partial()) {
      for_each_key([&](int i) { visit(i, Order::rank(keys_[min(first_ + i * warp_size, size_ - 1)])); });
    } else {
      for_each_key([&](int i) { visit(i, Order::rank(keys_[first_ + i * warp_size])); });
    }
  }

  GANTRY_DEVICE std::uint32_t* word_at(std::uint32_t bytes) const {
    return reinterpret_cast<std::uint32_t*>(reinterpret_cast<char*>(words_) + bytes);
  }

  GANTRY_DEVICE static bool any_over(std::uint32_t count, std::uint32_t most) {
    return __syncthreads_or(static_cast<int>(count > most)) != 0;
  }

  /// Counts the keys of each bin, and goes on to `sum_bins`.
  GANTRY_DEVICE std::uint32_t count(std::uint32_t (&places)[run], int bins) const {
    if (is_partial()) {  // Lanes with no key count in spare bins, which is quicker than to leave them out.
      for_each_key([&](int i) {
        if (!has_key(i)) places[i] = 4 * (bins + 1 + lane_id() % 8);
      });
    }
    for_each_key([&](int i) { atomicAdd(word_at(places[i]), 1); });
    return sum_bins(bins);
  }

  GANTRY_DEVICE void clear_bins() const {
    if (!has_window()) return;
#pragma unroll
    for (int i = 0; i < bin_vectors; ++i) own_bins()[i] = {};
  }

  /// Turns the bins' counts into their starts, and returns the greatest count that this thread saw.
  GANTRY_DEVICE std::uint32_t sum_bins(int bins) const {
    __syncthreads();
    if (threadIdx.x == 0) words_[bins] = size_;
    uint2 pairs[bin_vectors];  // Registers are scarcest here, so a word holds two counts.
    std::uint32_t sums = 0;
    std::uint32_t fullest = 0;
#pragma unroll
    for (int i = 0; i < bin_vectors; ++i) {
      const uint4 counts = (has_window() ? own_bins() : reinterpret_cast<uint4*>(words_))[i];
      pairs[i] = {__byte_perm(counts.x, counts.y, 0x5410), __byte_perm(counts.z, counts.w, 0x5410)};
      sums += pairs[i].x + pairs[i].y;
      fullest = max(max(max(fullest, counts.x), max(counts.y, counts.z)), counts.w);
    }
    std::uint32_t start = block_sum(has_window() ? __dp2a_lo(sums, 0x0101U, 0U) : 0).before;
#pragma unroll
    for (int i = 0; i < bin_vectors; ++i) {
      const std::uint32_t middle = __dp2a_lo(pairs[i].x, 0x0101U, start);
      if (has_window())
        own_bins()[i] = {start, __dp2a_lo(pairs[i].x, 1U, start), middle, __dp2a_lo(pairs[i].y, 1U, middle)};
      start = __dp2a_lo(pairs[i].y, 0x0101U, middle);
    }
    return fullest;
  }

  template <int count>
  GANTRY_DEVICE static void move_pairs(std::uint32_t* to, const std::uint32_t* from, bool loads) {
#pragma unroll
    for (int i = 0; i < count; i += 2) {
      if (loads) {
        const uint2 pair = *reinterpret_cast<const uint2*>(from + i);
        to[i] = pair.x;
        to[i + 1] = pair.y;
      } else {
        *reinterpret_cast<uint2*>(to + i) = {from[i], from[i + 1]};
      }
    }
  }

  /// Sorts each window and merges across their borders, which sorts all unless a bin was `crowded`. Returns
  /// how many windows are still out of order.
  GANTRY_DEVICE int sort_windows(bool crowded) const {
    std::uint32_t* const window = words_ + threadIdx.x * run;
    std::uint32_t own[run]{};
    if (has_window()) {
      move_pairs<run>(own, window, true);
      sort_words<run / 2, false>(own);
      move_pairs<head>(window, own, false);
    }
    __syncthreads();
    std::uint32_t least = ~0U;
    if (has_window()) {
      std::uint32_t border[run];
#pragma unroll
      for (int i = 0; i < tail; ++i) border[i] = own[head + i];
      move_pairs<head>(border + tail, window + run, true);
      sort_words<tail, true>(border);
      move_pairs<run>(window + head, border, false);
      least = border[0];
    }
    __syncthreads();
    return crowded ? __syncthreads_count(static_cast<int>(has_window() && window[head - 1] > least)) : 0;
  }

  /// Returns whether a few rounds of `sort_windows` were enough.
  GANTRY_DEVICE bool sort_in_rounds(bool crowded, std::uint32_t fullest) const {
#pragma unroll 1
    for (int round = 1;; ++round) {
      const int strays = sort_windows(crowded);
      if (strays == 0) return true;
      if (round == most_rounds || (strays > most_strays && any_over(fullest, most_rounds * run)))
        return false;
    }
  }

  /// Orders neighbours with the same leading bits by their whole keys, by odd-even transposition. Returns
  /// whether a few steps were enough.
  GANTRY_DEVICE bool settle_ties(std::uint32_t mask) const {
    std::uint32_t* const window = words_ + threadIdx.x * run;
    unsigned ties = 0;  // With the next word.
    if (has_window()) {
      std::uint32_t own[run + 2];
      move_pairs<run + 2>(own, window, true);
#pragma unroll
      for (int i = 0; i <= run; ++i) {
        if ((own[i] ^ own[i + 1]) <= mask) ties |= 1U << i;
      }
      ties &= (1U << min(size_ - 1 - static_cast<int>(threadIdx.x) * run, run + 1)) - 1;
    }
    // Where no three words tie, one step orders all pairs.
    const bool has_chains = __syncthreads_or(static_cast<int>(ties & ties >> 1)) != 0;
    ties &= (1U << run) - 1;
    int quiet_steps = 0;
#pragma unroll 1
    for (int step = 0; quiet_steps < 2 && step < most_tie_steps; ++step) {
      bool swapped = false;
#pragma unroll 1
      for (unsigned pairs = has_chains ? ties & 0x55555555U << step % 2 : ties; pairs != 0;
           pairs &= pairs - 1) {
        std::uint32_t* const pair = window + __ffs(static_cast<int>(pairs)) - 1;
        const std::uint32_t first = pair[0];
        const std::uint32_t second = pair[1];
        if (Order::rank(keys_[first & mask]) <= Order::rank(keys_[second & mask])) continue;
        pair[0] = second;
        pair[1] = first;
        swapped = true;
      }
      quiet_steps = __syncthreads_or(static_cast<int>(swapped)) != 0 ? 0 : quiet_steps + 1;
      if (!has_chains) return true;
      // A key may have far to go in a long tie.
      if (quiet_steps == 0 && step < 2 && any_over(swapped ? __popc(ties) : 0, run - 3)) break;
    }
    return quiet_steps == 2;
  }

  const Key* keys_;
  std::uint32_t* words_;
  int size_;
  int warp_ = uniform_warp_id();
  int first_ = warp_ * warp_size * run + lane_id();
};

}  // namespace gantry::detail
