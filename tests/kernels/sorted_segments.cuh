#pragma once

// Shapes of segments, keys that are hard to order, and the stable sort that says what must come of them.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <vector>

#include <gantry/alloc/caching_context.hpp>

#include "kernels/checks.cuh"

namespace gantry::test {

using offsets_t = std::vector<int>;

offsets_t offsets_of(int segments, auto size_of, int start = 0) {
  offsets_t offsets{start};
  for (int s = 0; s < segments; ++s) offsets.push_back(offsets.back() + static_cast<int>(size_of(s)));
  return offsets;
}

inline offsets_t rows_of(int segments, int length) {
  return offsets_of(segments, [=](int /*s*/) { return length; });
}

/// Lengths on both sides of each power of two up to 2^`log`, with empty segments among them.
inline offsets_t around_powers_of_two(int log, int start = 0) {
  return offsets_of(4 * (log + 1), [](int s) { return s % 4 == 3 ? 0 : (1 << s / 4) + s % 4 - 1; }, start);
}

inline offsets_t power_law(int segments, int log) {
  std::mt19937 random(segments);
  return offsets_of(segments, [&](int /*s*/) { return random() % (1U << random() % log); });
}

enum class keys_t { any_bits, ties, equal, ascending, descending, hill };
inline constexpr keys_t all_keys[]{keys_t::any_bits,  keys_t::ties,       keys_t::equal,
                                   keys_t::ascending, keys_t::descending, keys_t::hill};

/// The ties include both zeros, both infinities and NaNs of both signs.
inline std::vector<float> float_keys(int count, keys_t kind) {
  constexpr float inf = std::numeric_limits<float>::infinity();
  const float odd[]{0.0F, -0.0F, 0.0F, -0.0F, inf, -inf, NAN, -NAN};
  std::vector<float> keys = random_items<float>(count, count);
  std::mt19937 random(count);
  for (int i = 0; i < count && kind != keys_t::any_bits; ++i) {
    const unsigned bits = random();
    const int tie = static_cast<int>(bits / 4 % 16) - 8;
    const int plain[]{0, tie, 0, i, -i, std::min(i, count - i) / 3};
    keys[i] = static_cast<float>(plain[static_cast<int>(kind)]);
    if (kind == keys_t::ties && bits % 4 == 0) keys[i] = odd[bits / 4 % 8];
    if (kind == keys_t::equal) keys[i] = odd[bits % 2];
  }
  return keys;
}

/// As `>`, with a NaN beyond the infinity of its sign, and the further the larger its payload is.
inline bool float_above(float a, float b) {
  const auto place = [](float x) {
    const double payload = std::bit_cast<std::uint32_t>(x) & 0x7fffff;
    return std::isnan(x) ? std::pair(std::copysign(payload, x), 0.0F) : std::pair(0.0, x);
  };
  return place(a) > place(b);
}

/// For each place, the row that a stable sort of each segment brings there.
template <class Key, class Before>
std::vector<int> sorted_rows(const std::vector<Key>& keys, const offsets_t& offsets, Before before) {
  std::vector<int> rows(keys.size());
  std::iota(rows.begin(), rows.end(), 0);
  for (std::size_t s = 0; s + 1 < offsets.size(); ++s) {
    std::stable_sort(rows.begin() + offsets[s], rows.begin() + offsets[s + 1],
                     [&](int a, int b) { return before(keys[a], keys[b]); });
  }
  return rows;
}

template <class T>
std::vector<T> picked(const std::vector<T>& items, const std::vector<int>& rows) {
  std::vector<T> result;
  result.reserve(rows.size());
  for (const int row : rows) result.push_back(items[row]);
  return result;
}

/// It has no default constructor and no assignment.
struct card_t {
  card_t(short rank, short position) : rank(rank), position(position) {}  // NOLINT(*-shadow)
  const short rank;
  const short position;
  const short mark = 0x5eed;
};

inline std::vector<card_t> cards(int count) {
  std::vector<card_t> all;
  for (const std::uint8_t rank : random_items<std::uint8_t>(count, count)) all.emplace_back(rank, all.size());
  return all;
}

/// Flags any operand that is not a card. If it `cheats`, it is no order.
struct by_rank_t {
  static constexpr bool runs_on_host = true;
  int* flag = nullptr;
  bool cheats = false;

  __host__ __device__ bool operator()(const card_t& a, const card_t& b) const {
    if (a.mark != 0x5eed || b.mark != 0x5eed) *flag = 1;
    return cheats ? (a.rank * 5 + b.rank) % 3 == 0 : a.rank < b.rank;
  }
};

/// Every kind of context, and on a GPU one with three warps and little shared memory too.
inline void on_every_context(const std::function<void(context_t&)>& check) {
  for_each_context(check);
  if (!on_gpu()) return;
  BOOST_TEST_INFO_SCOPE("on the cramped context");
  cramped_context_t cramped(96, 16'384);
  check(cramped);
}

}  // namespace gantry::test
