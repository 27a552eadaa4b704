#pragma once

// Stream compaction, for compact, unique and partition: each warp closes up what it keeps, and the look-back
// says where that goes. In place is safe: a tile writes only over itself and over earlier tiles, which had
// been read before they posted their counts. The one item that a tile may read from the tile before it is
// overwritten only if everything up to it is kept, and so only with itself.

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/count.cuh>
#include <gantry/kernels/detail/core/order.cuh>
#include <gantry/kernels/detail/grid/tiles.cuh>
#include <gantry/kernels/detail/scan/head_flags.cuh>
#include <gantry/kernels/detail/select/keep_if.cuh>

namespace gantry::detail {

/// The two rules for what is kept: the items that satisfy a predicate, or the first of each run.
template <class Predicate>
struct satisfying_t {
  template <class T>
  static constexpr bool runs_on_host = host_can_call<Predicate, T>;
  Predicate predicate;
};

struct heads_t {
  template <class T>
  static constexpr bool runs_on_host = equal_keys_t<T>::runs_on_host;
};

/// Where the items that are not kept are dropped.
struct no_output_t {};

template <class T, class Rest>
using select_engine_t = std::conditional_t<std::is_same_v<Rest, no_output_t>, tile_engine_t<std::int64_t, T>,
                                           tile_engine_t<std::int64_t, T, T>>;

template <class T, class Input, class Rule, class Out, class Rest, class Kept>
struct select_job_t : select_engine_t<T, Rest> {
  static constexpr bool keeps_heads = std::is_same_v<Rule, heads_t>;
  static constexpr bool has_rest = !std::is_same_v<Rest, no_output_t>;
  static constexpr bool runs_on_host = Input::on_host && Rule::template runs_on_host<T> &&
                                       host_can_write<Out, T> && (!has_rest || host_can_write<Rest, T>) &&
                                       host_can_write<Kept, std::int64_t>;

  Rule rule;
  Input input;
  count_t count;
  Out out;
  Rest rest;
  Kept kept;
  void* returned;  // `kept`, if that is on the host.

  GANTRY_DEVICE void run() {
    if constexpr (check_rule() && check_items<Input, T>()) {
      const std::int64_t items = count.read();
      if (items == 0 && blockIdx.x == 0 && threadIdx.x == 0) this->slots.deliver(kept, std::int64_t{0});

      typename select_job_t::prefixes_t prefixes(this->slots);
      const auto select_tile = [&](std::int64_t first, warp_tile_t<T>& tile, auto&... others) {
        const bool is_last = tile.count() > 0 && first + tile.count() == items;
        close_up(first, tile, others...);
        cuda::std::plus<> plus;
        partial_t<std::int64_t> before{0, true};
        prefixes.append_warp_prefix(before, {tile.count(), true}, plus);
        if (is_last && lane_id() == 0) this->slots.deliver(kept, *before + tile.count());
        if (tile.count() > 0) tile.store(out + *before);
        if constexpr (has_rest) store_rest(first - *before, others...);
      };
      decltype(auto) source = staged_input();
      if constexpr (has_rest) {
        no_input_t room;
        this->for_each_tile(prefixes, 0, items, select_tile, source, room);
      } else {
        this->template for_each_tile</*in_bulk=*/true>(prefixes, 0, items, select_tile, source);
      }
    }
  }

  void on_gpu(context_t& context) {
    tuning::staging_t staging = tuning::staging<T>();
    if constexpr (has_rest) {
      staging = tuning::staging<T, T>();
      staging.blank_bytes = sizeof(T);
    }
    staging.from_memory = reads_memory<Input>;
    // The number is known before the last items are written.
    launch_tiles(*this, count, staging, /*covers_count=*/true, context,
                 {.place = returned, .bytes = sizeof(std::int64_t), .whole_kernel = true});
  }

  void on_host() {
    std::int64_t size = 0;
    for (std::int64_t i = 0, end = count.read(); i < end; ++i) {
      T item = input(i);
      bool keeps = false;
      if constexpr (keeps_heads) {
        keeps = i == 0 || !equal_keys_t<T>{}(input(i - 1), item);
      } else if constexpr (requires { static_cast<bool>(rule.predicate(item)); }) {
        keeps = static_cast<bool>(rule.predicate(item));
      }
      if (keeps) {
        detail::write(out, size++, item);
      } else if constexpr (has_rest) {
        detail::write(rest, i - size, item);
      }
    }
    detail::write(kept, 0, size);
  }

 private:
  __host__ __device__ static constexpr bool check_rule() {
    if constexpr (keeps_heads) {
      return true;
    } else {
      return check_predicate<decltype(Rule::predicate), T>();
    }
  }

  GANTRY_DEVICE decltype(auto) staged_input() {
    if constexpr (!std::is_pointer_v<decltype(pointer_of(input))> && sizeof(T) <= 8) {
      return neighbours_input_t<Input>{input};
    } else {
      return (input);
    }
  }

  GANTRY_DEVICE void store_rest(std::int64_t place, const warp_tile_t<T>& tile) {
    if (tile.count() > 0) tile.store(rest + place);
  }

  template <class... Others>
  GANTRY_DEVICE void close_up(std::int64_t first, warp_tile_t<T>& tile, Others&... others) {
    if constexpr (keeps_heads) {
      const partial_t<T> before_tile = key_before_tile(input, first, tile);
      tile.await();
      keep_heads(tile, before_tile);
    } else {
      tile.await();
      const auto satisfies = [&](const auto& pack, int j, int /*at*/) {
        T item = pack.get(j);
        return static_cast<bool>(rule.predicate(item));
      };
      keep_if(tile, satisfies, others...);
    }
  }
};

}  // namespace gantry::detail
