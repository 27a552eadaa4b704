#pragma once

// A warp's stretch of items in shared memory. It is read and written with coalesced accesses, and in between
// each lane works through its own run of neighbours, which keeps operand order. A run is an odd number of
// packs, so lanes hit different banks with no padding.

#include <cstdint>
#include <type_traits>

#include <gantry/kernels/detail/arch.cuh>
#include <gantry/kernels/detail/async_load.cuh>
#include <gantry/kernels/detail/sweep.cuh>
#include <gantry/kernels/detail/tuning.hpp>
#include <gantry/kernels/detail/warp.cuh>

namespace gantry::detail {

GANTRY_DEVICE char* dynamic_shared() {
  extern __shared__ __align__(line_bytes) uint4 gantry_dynamic_shared[];
  return reinterpret_cast<char*>(gantry_dynamic_shared);
}

struct nothing_t {
  GANTRY_DEVICE void operator()() const {}
};

template <class T>
class warp_tile_t {
 public:
  static constexpr int item_bytes = sizeof(T);
  static constexpr int pack_items = tuning::run_pack_items(item_bytes);

  /// Each lane's run has room for `run` items, and the warp holds the first `count` of its 32 runs.
  GANTRY_DEVICE warp_tile_t(int run, std::int64_t count)
      : bytes_(dynamic_shared() + warp_id() * (warp_size * run * item_bytes + tuning::tile_slack)),
        run_(run),
        count_(clamp_to(count, warp_size * run)) {}

  GANTRY_DEVICE T* data() const { return reinterpret_cast<T*>(bytes_); }
  GANTRY_DEVICE int count() const { return count_; }
  /// The length of this lane's run.
  GANTRY_DEVICE int mine() const { return max(min(count_ - lane_id() * run_, run_), 0); }

  /// Calls `ready()` just before it reads. The items are there after `await`, and the warp is free to do
  /// other things until then.
  template <class Source, class Ready = nothing_t>
  GANTRY_DEVICE void load(Source& source, std::int64_t first, Ready ready = {}) {
    if constexpr (std::is_same_v<decltype(pointer_of(source)), const T*>) {
      if constexpr (has_async_copy) {
        bytes_ = loading_.start(bytes_, source.items + first, count_ * item_bytes, ready);
      } else {
        ready();
        copy_words<store_t::shared>(bytes_, source.items + first);
      }
    } else {
      constexpr int depth = tuning::staging_depth(item_bytes, sweep_shape_t<Source, T*>::pack_items);
      ready();
      map<store_t::shared, depth>(source, first, count_, reinterpret_cast<T*>(bytes_));
    }
  }

  GANTRY_DEVICE void await() const { loading_.finish(bytes_, count_ * item_bytes); }

  template <class Out>
  GANTRY_DEVICE void store(Out out) const {
    __syncwarp();
    if constexpr (!std::is_same_v<Out, T*>) {
      iterator_source_t<const T*> items{reinterpret_cast<const T*>(bytes_)};
      map<store_t::streaming>(items, 0, count_, out);
    } else if (has_bulk_copy && misalignment(out, sector_bytes) == misalignment(bytes_, sector_bytes) &&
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

  /// Closes up the items that satisfy `predicate`, in order, and drops the rest.
  template <class Predicate>
  GANTRY_DEVICE void keep_if(Predicate& predicate) {
    // Lanes take neighbouring packs, from two rows at a time whose counts share one scan.
    constexpr int N = pack_items;
    constexpr int rows = item_bytes <= vector_bytes ? 2 : 1;
    cuda::std::plus<> plus;
    int kept = 0;
    for (int start = 0; start < count_; start += rows * warp_size * N) {
      pack_t<T, N> packs[rows];
      bool keeps[rows][N];
      partial_t<unsigned> counts{0, true};
#pragma unroll
      for (int row = 0; row < rows; ++row) {
        const int first = start + (row * warp_size + lane_id()) * N;
        if (first < count_) packs[row].load(bytes_ + first * item_bytes);
#pragma unroll
        for (int j = 0; j < N; ++j) {
          T item = packs[row].get(j);
          keeps[row][j] = j < count_ - first && static_cast<bool>(predicate(item));
          if (keeps[row][j]) counts.append(plus, 1U << row * 16);
        }
      }
      const unsigned mine = *counts;
      warp_scan(counts, plus);
      const unsigned totals = detail::shuffle(*counts, warp_size - 1);
      __syncwarp();
#pragma unroll
      for (int row = 0; row < rows; ++row) {
        char* place = bytes_ + (kept + ((*counts - mine) >> row * 16 & 0xffff)) * item_bytes;
#pragma unroll
        for (int j = 0; j < N; ++j) {
          if (!keeps[row][j]) continue;
          to_words(packs[row].get(j)).store(place);
          place += item_bytes;
        }
        kept += totals >> row * 16 & 0xffff;
      }
    }
    count_ = kept;
  }

  /// Calls `visit(item)` along this lane's run.
  template <class Visit>
  GANTRY_DEVICE void for_each(Visit visit) const {
    walk([&]<int N>(pack_t<T, N>& pack, char* /*place*/) {
#pragma unroll
      for (int j = 0; j < N; ++j) visit(pack.get(j));
    });
  }

  /// Replaces each item along this lane's run with `change(item)`.
  template <class Change>
  GANTRY_DEVICE void update(Change change) {
    walk([&]<int N>(pack_t<T, N>& pack, char* place) {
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
    iterator_source_t<const word_t*> words{static_cast<const word_t*>(from)};
    map<kind>(words, 0, count_ * item_bytes / sizeof(word_t), static_cast<word_t*>(to));
  }

  template <class Step>
  GANTRY_DEVICE void walk(Step step) const {
    int at = lane_id() * run_ * item_bytes;
    const int end = at + mine() * item_bytes;
    const auto steps = [&]<int N>(pack_t<T, N> pack) {
#pragma unroll 1
      for (; at + pack.bytes <= end; at += pack.bytes) {
        pack.load(bytes_ + at);
        step(pack, bytes_ + at);
      }
    };
    steps(pack_t<T, pack_items>{});
    if constexpr (pack_items > 1) steps(pack_t<T>{});
  }

  char* bytes_;
  int run_;
  int count_;
  async_load_t loading_;
};

}  // namespace gantry::detail
