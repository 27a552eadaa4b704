#pragma once

// What a block reads to find the top k of a stretch of keys: all of them, or by way of their summary.

#include <cstdint>

#include <gantry/kernels/detail/top_k/block_selection.cuh>
#include <gantry/kernels/detail/top_k/summary_kernel.cuh>

namespace gantry::detail {

/// The whole block calls its members.
template <class Order, class Input>
class descent_t {
  using selection_t = block_selection_t<Order>;
  using key_t = typename Order::key_t;
  using stripe_t = detail::stripe_t<selection_t::run>;
  static constexpr bool has_summary = std::is_same_v<Input, iterator_input_t<const key_t*>>;

 public:
  GANTRY_DEVICE descent_t(const Input& input, const summary_t<key_t>& summary, Order& order, int k, int limit,
                          int prefetched)
      : input_(input),
        summary_(summary),
        order_(order),
        selection_(order, k, limit),
        k_(k),
        prefetched_(prefetched) {}

  /// Leaves the best `k` or more of the `size` keys from `first` on in order in `best()`, and returns their
  /// number.
  GANTRY_DEVICE int select(std::int64_t first, int size) {
    selection_.threshold = Order::padding();
    int depth = 0;
    while (has_summary && is_worth_reading(depth + 1, first, size)) ++depth;
    family_t family;
#pragma unroll 1
    for (;; --depth) {
      const level_t level = level_at(depth, first, size);
      Input input = input_at(depth);
      const int reads = family.parents < 0 ? level.size : (family.parents + 2) << family.log_fan;
      const int tiles = (max(reads - 1, 0) >> (__ffs(selection_t::tile_items()) - 1)) + 1;
      const int count = selection_.collect(tiles, [&](int turn, typename selection_t::loaded_t& keys) {
        keys.load(
            input, level.first,
            family.parents < 0 ? stripe_of_all(turn, tiles, level) : stripe_of_child(turn, family, level));
        if (family.parents < 0 && prefetched_ > 0 && turn + prefetched_ < tiles)
          prefetch_tile(input, level, tile_at(turn + prefetched_, tiles));
      });
      if (!has_summary || depth == 0) {
        sort_in_block(selection_t::candidates(), count, order_);
        return count;
      }
      family =
          adopt(count, level, level_at(depth - 1, first, size), log_fan_at(depth) - log_fan_at(depth - 1));
    }
  }

  GANTRY_DEVICE static const typename Order::entry_t* best() { return selection_t::candidates(); }

 private:
  /// The keys, whole groups or whole spans that lie in the stretch. Places count from the first.
  struct level_t {
    std::int64_t first;
    int size;
  };

  /// The winners of the level above, whose places are in the selection's notes.
  struct family_t {
    int parents = -1;  // At the top.
    int log_fan = 0;
    int head =
        0;  // The places before the first parent's children, and where those after the last one's start.
    int tail = 0;
  };

  GANTRY_DEVICE int log_fan_at(int depth) const {
    if (!has_summary || depth == 0) return 0;
    return depth == 1 ? summary_.fan.log_group : summary_.fan.log_span;
  }

  GANTRY_DEVICE level_t level_at(int depth, std::int64_t first, int size) const {
    const int log = log_fan_at(depth);
    const std::int64_t begin = (first + (1 << log) - 1) >> log;
    return {begin, static_cast<int>(((first + size) >> log) - begin)};
  }

  GANTRY_DEVICE Input input_at(int depth) const {
    if constexpr (has_summary) {
      if (depth > 0) return {depth == 1 ? summary_.groups : summary_.spans};
    }
    return input_;
  }

  GANTRY_DEVICE bool is_worth_reading(int depth, std::int64_t first, int size) const {
    return depth <= 2 && (depth == 1 ? summary_.groups : summary_.spans) != nullptr &&
           level_at(depth - 1, first, size).size > selection_t::tile_items() &&
           level_at(depth, first, size).size >= 2 * k_;
  }

  /// Both ends come first. In ordered input the winners are at one of them, and other tiles then add nothing.
  GANTRY_DEVICE static int tile_at(int turn, int tiles) {
    if (turn == 0) return 0;
    return turn < 3 ? tiles - turn : turn - 2;
  }

  GANTRY_DEVICE static void prefetch_tile(const Input& input, const level_t& level, int tile) {
    if constexpr (has_summary) {
      const int start = tile * selection_t::tile_items();
      if (threadIdx.x == 0)
        prefetch(input.items + level.first + start,
                 min(level.size - start, selection_t::tile_items()) * Input::item_bytes);
    }
  }

  GANTRY_DEVICE static stripe_t stripe_of_all(int turn, int tiles, const level_t& level) {
    return {tile_at(turn, tiles) * selection_t::tile_items() + static_cast<int>(threadIdx.x),
            __ffs(selection_t::threads()) - 1, level.size};
  }

  /// A few threads share the children of a parent, and each takes a run of neighbours. Those that have no
  /// parent, at either end, follow as two more families.
  GANTRY_DEVICE stripe_t stripe_of_child(int turn, const family_t& family, const level_t& level) const {
    const int mine = (turn * selection_t::threads() + static_cast<int>(threadIdx.x)) * selection_t::run;
    const int child = mine & ((1 << family.log_fan) - 1);
    const int nth = mine >> family.log_fan;
    const int extra = nth - family.parents;
    int first = extra == 0 ? 0 : family.tail;
    if (extra < 0) first = family.head + (selection_.notes()[nth] << family.log_fan);
    const int end = extra < 2 ? level.size : 0;
    return {first + child, 0, extra == 0 ? family.head : end};
  }

  /// Makes the candidates parents. Their best children reach the threshold too, if it moves to its own last
  /// child.
  GANTRY_DEVICE family_t adopt(int count, const level_t& level, const level_t& below, int log_fan) {
#pragma unroll 1
    for (int i = static_cast<int>(threadIdx.x); i < count; i += selection_t::threads())
      selection_.notes()[i] = Order::place_of(selection_t::candidates()[i]);
    __syncwarp();
    const auto head = static_cast<int>((level.first << log_fan) - below.first);
    auto& threshold = selection_.threshold;
    if (selection_.is_bounded()) {
      const int parent = min(Order::place_of(threshold), level.size);
      threshold = Order::bound(Order::rank_of(threshold), head + ((parent + 1) << log_fan) - 1);
    }
    return {count, log_fan, head, head + (level.size << log_fan)};
  }

  const Input& input_;
  const summary_t<key_t>& summary_;
  Order& order_;
  selection_t selection_;
  int k_;
  int prefetched_;
};

}  // namespace gantry::detail
