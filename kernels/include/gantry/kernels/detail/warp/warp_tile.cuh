#pragma once

// A warp's stretch of items in shared memory. It is read and written with coalesced accesses, and in between
// each lane works through its own run of neighbours, which keeps operand order. A run is an odd number of
// packs, so lanes hit different banks with no padding.

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/detail/warp/async_load.cuh>
#include <gantry/kernels/detail/warp/collectives.cuh>
#include <gantry/kernels/detail/warp/ptx.cuh>
#include <gantry/kernels/detail/warp/sweep.cuh>
#include <gantry/kernels/detail/warp/tuning.hpp>

namespace gantry::detail {

GANTRY_DEVICE char* dynamic_shared() {
  extern __shared__ __align__(line_bytes) uint4 gantry_dynamic_shared[];
  return reinterpret_cast<char*>(gantry_dynamic_shared);
}

/// Items wait in shared memory in the narrower of their two forms.
template <class T, class Input,
          class Item = std::conditional_t<Input::item_bytes == 0, T, typename Input::item_t>>
using staged_as_t = std::conditional_t<(sizeof(Item) < sizeof(T)), Item, T>;

/// The shared memory that a warp needs for runs of `run` items of `item_bytes`, which are in `arrays` parts.
GANTRY_DEVICE int warp_room_bytes(int run, int item_bytes, int arrays = 1) {
  return warp_size * run * item_bytes + arrays * tuning::tile_slack;
}

GANTRY_DEVICE char* warp_room(int run, int item_bytes, int arrays = 1) {
  return dynamic_shared() + warp_id() * warp_room_bytes(run, item_bytes, arrays);
}

template <class T>
class warp_tile_t {
 public:
  static constexpr int item_bytes = sizeof(T);
  static constexpr int pack_items = tuning::run_pack_items(item_bytes);

  /// Each lane's run has room for `run` items, and the warp holds the first `count` of its 32 runs.
  GANTRY_DEVICE warp_tile_t(char* room, int run, std::int64_t count)
      : bytes_(room), run_(run), count_(clamp_to(count, warp_size * run)) {}
  /// The same, for a warp's only tile.
  GANTRY_DEVICE warp_tile_t(int run, std::int64_t count)
      : warp_tile_t(warp_room(run, item_bytes), run, count) {}

  GANTRY_DEVICE T* data() const { return reinterpret_cast<T*>(bytes_); }
  GANTRY_DEVICE int count() const { return count_; }
  GANTRY_DEVICE void truncate(int count) { count_ = count; }
  /// Where this lane's run starts, and its length.
  GANTRY_DEVICE int my_first() const { return lane_id() * run_; }
  GANTRY_DEVICE int mine() const { return max(min(count_ - my_first(), run_), 0); }

  /// The items are there after `await`, and the warp is free to do other things until then.
  template <class Input>
  GANTRY_DEVICE void load(Input& input, std::int64_t first, const bulk_loader_t& loader = {}) {
    if constexpr (std::is_same_v<decltype(pointer_of(input)), const T*>) {
      if constexpr (has_async_copy) {
        bytes_ = loading_.start(bytes_, input.items + first, count_ * item_bytes, loader);
      } else {
        copy_words<store_t::shared>(bytes_, input.items + first);
      }
    } else {
      constexpr int depth = tuning::staging_depth(item_bytes, sweep_shape_t<Input, T*>::pack_items);
      map<store_t::shared, depth>(input, first, count_, reinterpret_cast<T*>(bytes_));
    }
  }

  GANTRY_DEVICE void await() const { loading_.finish(bytes_, count_ * item_bytes); }

  /// With `streams`, the caches are always told to drop the items first, which a bulk store does not do.
  template <class Out>
  GANTRY_DEVICE void store(Out out, bool streams = false) const {
    __syncwarp();
    if constexpr (!std::is_same_v<Out, T*>) {
      iterator_input_t<const T*> items{reinterpret_cast<const T*>(bytes_)};
      map<store_t::streaming>(items, 0, count_, out);
    } else if (has_bulk_copy && !streams &&
               misalignment(out, sector_bytes) == misalignment(bytes_, sector_bytes) &&
               count_ * item_bytes % vector_bytes == 0) {
      store_bulk(out, bytes_, count_ * item_bytes);
    } else {
      copy_words<store_t::streaming>(out, bytes_);
    }
  }

  GANTRY_DEVICE T operator[](int index) const {
    pack_t<T> item;
    item.load(bytes_ + index * item_bytes);
    return item.get();
  }

  /// Calls `visit(pack)` along this lane's run, with packs of up to `step` items, which must divide the run.
  template <int step, class Visit>
  GANTRY_DEVICE void for_each_pack(Visit visit) const {
    walk<(step < pack_items ? step : pack_items)>([&](const auto& pack, char* /*place*/) { visit(pack); });
  }

  /// Calls `visit(item)` along this lane's run.
  template <class Visit>
  GANTRY_DEVICE void for_each(Visit visit) const {
    for_each_pack<pack_items>([&]<int N>(const pack_t<T, N>& pack) {
#pragma unroll
      for (int j = 0; j < N; ++j) visit(pack.get(j));
    });
  }

  /// Replaces each item along this lane's run with `change(item)`.
  template <class Change>
  GANTRY_DEVICE void update(Change change) {
    walk<pack_items>([&]<int N>(pack_t<T, N>& pack, char* place) {
      pack_t<T, N> changed;
#pragma unroll
      for (int j = 0; j < N; ++j) changed.set(j, change(pack.get(j)));
      changed.store(place);
    });
  }

 private:
  /// Items that need no conversion move as words, whatever their size.
  template <store_t kind>
  GANTRY_DEVICE void copy_words(void* to, const void* from) const {
    using word_t = access_t<pack_t<T>::item_width>;
    iterator_input_t<const word_t*> words{static_cast<const word_t*>(from)};
    map<kind>(words, 0, count_ * item_bytes / sizeof(word_t), static_cast<word_t*>(to));
  }

  template <int most_items, class Step>
  GANTRY_DEVICE void walk(Step step) const {
    int at = my_first() * item_bytes;
    const int end = at + mine() * item_bytes;
    const auto steps = [&]<int N>(pack_t<T, N> pack) {
#pragma unroll 1
      for (; at + pack.bytes <= end; at += pack.bytes) {
        pack.load(bytes_ + at);
        step(pack, bytes_ + at);
      }
    };
    steps(pack_t<T, most_items>{});
    if constexpr (most_items > 1) steps(pack_t<T>{});
  }

  char* bytes_;
  int run_;
  int count_;
  async_load_t loading_;
};

}  // namespace gantry::detail
