#pragma once

// Sorting networks and selection are not stable. So they work on entries: keys with their places, under a
// total order in which the earlier of two equal keys goes first. An order of entries has:
//   key_t, rank_t, entry_t            a rank is what is compared of a key: the key itself, or a number's bits
//   rank(key), before(a, b)           the rank of a key, and whether one rank goes before another
//   key_of_rank(rank)                 some key that has it
//   precedes(a, i, b, j)              whether rank `a` at place `i` goes before `b` at `j`; `a` loses a tie
//   entry(key, place)                 a place is below 2^31 - 1
//   bound(rank, place)                an entry that only keys up to that rank and place reach
//   key_of, rank_of, place_of         the parts of an entry
//   operator()(a, b)                  whether entry `a` goes before entry `b`
//   padding()                         an entry after all others, which no comparator sees
//   is_radix, filler()                what fills a tile's gaps; with `is_radix`, a key that no other comes
//   after

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/detail/core/bytes.cuh>
#include <gantry/kernels/detail/core/order.cuh>
#include <gantry/kernels/detail/sort/key_of_bits.cuh>
#include <gantry/kernels/detail/warp/pack.cuh>

namespace gantry::detail {

/// `condition ? a : b`, word by word. Between structs, that picks an address, which takes them out of
/// registers.
template <class T>
GANTRY_DEVICE T choose(bool condition, const T& a, const T& b) {
  if constexpr (std::is_integral_v<T>) {
    return condition ? T{a} : T{b};
  } else {
    pack_t<T> chosen = to_words(a);
    const pack_t<T> other = to_words(b);
#pragma unroll
    for (int i = 0; i < chosen.size; ++i)
      chosen.words[i] = choose(condition, chosen.words[i], other.words[i]);
    return chosen.get();
  }
}

/// For any comparator.
template <class Key, class Compare>
struct entry_order_t {
  using key_t = Key;
  using rank_t = pack_t<Key>;
  struct entry_t {
    rank_t key;
    std::uint32_t place;
  };
  static constexpr bool is_radix = false;

  Compare compare;

  GANTRY_DEVICE static rank_t rank(const Key& key) { return to_words(key); }
  GANTRY_DEVICE static entry_t entry(const Key& key, std::uint32_t place) { return {rank(key), place}; }
  GANTRY_DEVICE static entry_t bound(const rank_t& rank, std::uint32_t place) { return {rank, place}; }
  GANTRY_DEVICE static entry_t padding() { return {{}, no_place}; }
  GANTRY_DEVICE static pack_t<Key> filler() { return {}; }
  GANTRY_DEVICE static Key key_of(const entry_t& entry) { return entry.key.get(); }
  GANTRY_DEVICE static Key key_of_rank(const rank_t& rank) { return rank.get(); }
  GANTRY_DEVICE static rank_t rank_of(const entry_t& entry) { return entry.key; }
  GANTRY_DEVICE static int place_of(const entry_t& entry) { return static_cast<int>(entry.place); }

  GANTRY_DEVICE bool before(const rank_t& a, const rank_t& b) {
    Key x = a.get();
    Key y = b.get();
    return compare(x, y);
  }

  /// It asks the comparator the same for (a, b) as for (b, a). So two lanes that exchange entries agree, and
  /// lose none, even if the comparator is no order.
  GANTRY_DEVICE bool precedes(const rank_t& a, std::uint32_t i, const rank_t& b, std::uint32_t j) {
    return before(choose(i < j, b, a), choose(i < j, a, b)) != (i < j);
  }

  GANTRY_DEVICE bool operator()(const entry_t& a, const entry_t& b) {
    if (a.place == no_place || b.place == no_place) return a.place < b.place;
    return precedes(a.key, a.place, b.key, b.place);
  }

 private:
  static constexpr std::uint32_t no_place = UINT32_MAX;
};

/// What the orders of numbers share. A rank is a key's ordered bits.
template <class Key, bool descending>
struct number_order_t {
  using key_t = Key;
  using rank_t = radix_word_t<Key>;
  using bits_t = key_of_bits_t<radix_order_t<Key, descending>, Key>;
  static constexpr bool is_radix = true;

  radix_order_t<Key, descending> compare;

  GANTRY_DEVICE static rank_t rank(const Key& key) { return ordered_bits<decltype(compare)>(key); }
  GANTRY_DEVICE static bool before(rank_t a, rank_t b) { return a < b; }
  GANTRY_DEVICE static Key key_of_rank(rank_t rank) { return bits_t::key_of(rank); }
  GANTRY_DEVICE static pack_t<Key> filler() { return to_words(bits_t::last()); }
};

/// For numbers under `less` or `greater`, an entry compares as one long integer: the key's rank, and then a
/// tag of its place and of its sign bit, which a zero's rank lacks.
template <radix_key Key, bool descending>
struct entry_order_t<Key, radix_order_t<Key, descending>> : number_order_t<Key, descending> {
  using base_t = number_order_t<Key, descending>;
  using base_t::rank;
  using typename base_t::bits_t;
  using typename base_t::rank_t;
  /// As 32-bit words, a long rank needs no padding beside the tag.
  static constexpr int rank_words = sizeof(rank_t) / 4;
  struct alignas(sizeof(rank_t) == 4 ? 8 : 4) entry_t {
    std::uint32_t tag;
    std::uint32_t rank[rank_words];
  };

  GANTRY_DEVICE static entry_t entry(const Key& key, std::uint32_t place) {
    return entry_of_rank(rank(key), place, bits_t::sign_bit(key));
  }
  GANTRY_DEVICE static entry_t entry_of_rank(rank_t rank, std::uint32_t place, std::uint32_t sign_bit) {
    return joined(rank, 2 * place + sign_bit);
  }
  GANTRY_DEVICE static entry_t bound(rank_t rank, std::uint32_t place = INT32_MAX - 1) {
    return entry_of_rank(rank, place, 1);
  }
  GANTRY_DEVICE static entry_t padding() { return joined(~rank_t{0}, UINT32_MAX); }
  GANTRY_DEVICE static Key key_of(const entry_t& entry) {
    return bits_t::key_of(rank_of(entry), entry.tag & 1);
  }
  GANTRY_DEVICE static rank_t rank_of(const entry_t& entry) {
    return static_cast<rank_t>(std::uint64_t{entry.rank[rank_words - 1]} << 32 | entry.rank[0]);
  }
  GANTRY_DEVICE static int place_of(const entry_t& entry) { return static_cast<int>(entry.tag / 2); }

  GANTRY_DEVICE static bool precedes(rank_t a, std::uint32_t i, rank_t b, std::uint32_t j) {
    using long_t = std::conditional_t<sizeof(rank_t) == 8, __uint128_t, std::uint64_t>;
    return (long_t{a} << 32 | i) < (long_t{b} << 32 | j);
  }
  GANTRY_DEVICE bool operator()(const entry_t& a, const entry_t& b) const {
    return precedes(rank_of(a), a.tag, rank_of(b), b.tag);
  }

 private:
  GANTRY_DEVICE static entry_t joined(std::uint64_t rank, std::uint32_t tag) {
    entry_t entry{tag, {static_cast<std::uint32_t>(rank)}};
    if constexpr (rank_words == 2) entry.rank[1] = static_cast<std::uint32_t>(rank >> 32);
    return entry;
  }
};

/// Equal numbers with no values need no places, as nothing tells them apart but a zero's sign. This has
/// only what a sort needs.
template <class Key, bool descending>
struct word_order_t : number_order_t<Key, descending> {
  using entry_t = radix_word_t<Key>;

  GANTRY_DEVICE static entry_t entry(const Key& key, std::uint32_t /*place*/) {
    return word_order_t::rank(key);
  }
  GANTRY_DEVICE static entry_t padding() { return ~entry_t{0}; }
  GANTRY_DEVICE static Key key_of(entry_t entry) { return word_order_t::key_of_rank(entry); }
  GANTRY_DEVICE bool operator()(entry_t a, entry_t b) const { return a < b; }
};

}  // namespace gantry::detail
