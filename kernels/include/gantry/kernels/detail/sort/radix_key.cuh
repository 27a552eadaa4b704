#pragma once

// What a sort compares in place of a key, and how numbers are spread over bins.

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/detail/core/order.cuh>
#include <gantry/kernels/detail/warp/block_scan.cuh>

namespace gantry::detail {

template <class Key>
using radix_word_t = std::conditional_t<sizeof(Key) <= 4, std::uint32_t, std::uint64_t>;

/// An unsigned word that ascends where the keys go by a `radix_order_t`, and is equal where they are.
template <class Order, class Key>
GANTRY_HOST_DEVICE radix_word_t<Key> ordered_bits(const Key& key) {
  using word_t = radix_word_t<Key>;
  constexpr word_t sign = word_t{1} << (8 * sizeof(word_t) - 1);
  if constexpr (floating_number<Key> &&
                sizeof(Key) == sizeof(word_t)) {  // The same in half the instructions.
    const auto bits = recast<word_t>(key);
    return (bits >= sign ? -bits : bits | sign) ^ (Order::descends ? ~word_t{0} : 0);
  } else {
    const auto rank = Order::rank(key);
    auto bits = static_cast<word_t>(rank);  // NOLINT(*-signed-char-misuse, cert-str34-c)
    if constexpr (std::is_signed_v<decltype(rank)>) bits ^= sign;
    return Order::descends ? ~bits : bits;
  }
}

/// An order, as a comparison of ranks: the ordered bits of a number, and any other key itself.
template <class Key, class Compare>
struct key_order_t {
  static constexpr bool is_radix = is_radix_order<Compare>;
  using rank_t = std::conditional_t<is_radix, radix_word_t<Key>, Key>;

  Compare compare;

  GANTRY_DEVICE static rank_t rank(const Key& key) {
    if constexpr (is_radix) {
      return ordered_bits<Compare>(key);
    } else {
      return key;
    }
  }

  GANTRY_DEVICE bool before(const rank_t& a, const rank_t& b) {
    if constexpr (is_radix) {
      return a < b;
    } else {
      return compare(a, b);
    }
  }

  /// Whether `a` goes before `b` in a stable order.
  GANTRY_DEVICE bool goes_first(const rank_t& a, const rank_t& b, bool a_is_earlier) {
    if constexpr (is_radix) {
      return a < b || (a_is_earlier && a == b);
    } else if constexpr (sizeof(Key) <= 16) {  // One call keeps a warp together.
      const rank_t first = a_is_earlier ? b : a;
      const rank_t second = a_is_earlier ? a : b;
      return static_cast<bool>(compare(first, second)) != a_is_earlier;
    } else {
      return a_is_earlier ? !compare(b, a) : compare(a, b);
    }
  }
};

/// The words from `low` to `low + span`.
template <class Word>
struct word_range_t {
  Word low;
  Word span;

  GANTRY_DEVICE void widen(Word margin) {
    const Word below = min(margin, low);
    span += below + min(margin, ~(low + span));
    low -= below;
  }

  /// The bits that all words of the range share, once `low` is taken off.
  GANTRY_DEVICE int spare_bits() const {
    return sizeof(Word) == 4 ? __clz(static_cast<int>(span | 1)) : __clzll(static_cast<long long>(span | 1));
  }

  /// The leading 32 bits of an offset into the range.
  GANTRY_DEVICE static std::uint32_t leading(Word offset, int spare_bits) {
    // As a product, it joins the subtraction before it in one instruction.
    if constexpr (sizeof(Word) == 4) return offset * (1U << spare_bits);
    return static_cast<std::uint32_t>(offset << spare_bits >> (8 * sizeof(Word) - 32));
  }
};

/// A factor whose high product with any word up to `top`, which is at least 2^31, is under `bins`.
GANTRY_DEVICE std::uint32_t bin_factor(int bins, std::uint32_t top) {
  constexpr float nearly_2_to_32 = 0x1.fffp31F;
  return static_cast<std::uint32_t>(__fdividef(nearly_2_to_32, static_cast<float>(top)) *
                                    static_cast<float>(bins));
}

/// The range of all threads' words, of which each gives its least and greatest. It has one barrier.
template <class Word>
GANTRY_DEVICE word_range_t<Word> block_range(Word low, Word high) {
  __shared__ Word lows[warp_size];
  __shared__ Word highs[warp_size];
  low = warp_fold<warp_fold_t::min>(low);
  high = warp_fold<warp_fold_t::max>(high);
  if (lane_id() == 0) {
    lows[warp_id()] = low;
    highs[warp_id()] = high;
  }
  __syncthreads();
  const int warp = min(lane_id(), block_warps() - 1);
  low = warp_fold<warp_fold_t::min>(lows[warp]);
  return {low, warp_fold<warp_fold_t::max>(highs[warp]) - low};
}

/// Cuts a range into bins of equal width. Words outside it go to the first or the last.
template <class Word>
struct linear_bins_t {
  static constexpr int fraction_bits = 16;
  word_range_t<Word> range;
  int spare_bits;
  std::uint32_t factor;

  /// The range has at least two words.
  GANTRY_DEVICE static linear_bins_t over(word_range_t<Word> range, int bins) {
    const int spare_bits = range.spare_bits();
    return {range, spare_bits, bin_factor(bins << fraction_bits, range.leading(range.span, spare_bits))};
  }

  GANTRY_DEVICE std::uint32_t operator()(Word word) const {
    const Word offset = min(max(word, range.low) - range.low, range.span);
    return __umulhi(range.leading(offset, spare_bits), factor) >> fraction_bits;
  }
};

}  // namespace gantry::detail
