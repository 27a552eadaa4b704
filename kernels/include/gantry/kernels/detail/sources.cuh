#pragma once

// A source is where a primitive's items come from. Each has:
//   item_t      the items' type, or void where the host cannot see it
//   item_bytes  the size of the widest item that it reads; 0 where unknown
//   packs       whether it reads neighbouring items in one access
//   on_host     whether the host may read it
//   source(i)   one item
//   fetch<N, U>(first, stride)  starts the reads of U packs of N items, and returns a callable of (u, j)

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <type_traits>

#include <gantry/kernels/detail/operators.cuh>
#include <gantry/kernels/detail/pack.cuh>
#include <gantry/kernels/detail/types.cuh>

namespace gantry::detail {

template <class T>
inline constexpr int bytes_of = sizeof(T);
template <>
inline constexpr int bytes_of<void> = 0;

template <class It>
inline constexpr bool is_packable = false;
template <class T>
inline constexpr bool is_packable<T*> = vector_bytes % sizeof(T) == 0;

/// `fetch` for a source that gives one item at a time.
template <int U, class Source>
GANTRY_DEVICE auto fetch_singly(Source& source, std::int64_t first, int stride) {
  struct batch_t {
    raw_t<decltype(source(first))> items[U];
    GANTRY_DEVICE auto operator()(int u, int /*j*/) const { return items[u].value; }
  } batch;
#pragma unroll
  for (int u = 0; u < U; ++u) batch.items[u].set(source(first + u * stride));
  return batch;
}

template <class It>
struct iterator_source_t {
  using item_t = item_of_t<It>;
  static constexpr int item_bytes = sizeof(item_t);
  static constexpr bool packs = is_packable<It>;
  static constexpr bool on_host = host_can_use<It>;

  It items;

  GANTRY_HOST_DEVICE item_t operator()(std::int64_t index) { return items[index]; }

  template <int N, int U>
  GANTRY_DEVICE auto fetch(std::int64_t first, int stride) {
    if constexpr (std::is_pointer_v<It>) {
      struct batch_t {
        pack_t<item_t, N> loaded[U];
        GANTRY_DEVICE item_t operator()(int u, int j) const { return loaded[u].get(j); }
      } batch;
      using loaded_t = pack_t<item_t, N>;
      const item_t* const start = items + first;
      if (loaded_t::width == loaded_t::item_width || misalignment(start, loaded_t::width) == 0) {
#pragma unroll
        for (int u = 0; u < U; ++u) batch.loaded[u].load(start + u * stride);
      } else {
#pragma unroll
        for (int u = 0; u < U; ++u) batch.loaded[u].load_unaligned(start + u * stride);
      }
      return batch;
    } else {
      return fetch_singly<U>(*this, first, stride);
    }
  }
};

/// The host takes a `__device__` function's deduced result for void, where the device does not. So no size or
/// layout may follow from `item_t`.
template <class F>
struct index_source_t {
  using item_t = visible_result_t<F, std::int64_t>;
  static constexpr int item_bytes = 0;
  static constexpr bool packs = false;
  static constexpr bool on_host = host_can_call<F, std::int64_t>;

  F f;

  /// A template, so that nothing asks for a `__device__` lambda's result on the host.
  template <class Index>
    requires requires(F& call, Index index) { call(index); }
  GANTRY_HOST_DEVICE auto operator()(Index index) {
    return static_cast<value_of_t<decltype(f(index))>>(f(index));
  }

  template <int N, int U>
  GANTRY_DEVICE auto fetch(std::int64_t first, int stride) {
    return fetch_singly<U>(*this, first, stride);
  }
};

/// The items of a source that is a plain pointer, and otherwise null.
template <class Source>
GANTRY_HOST_DEVICE auto pointer_of(const Source& /*source*/) {
  return nullptr;
}
template <class T>
GANTRY_HOST_DEVICE const T* pointer_of(const iterator_source_t<const T*>& source) {
  return source.items;
}

/// A pointer for any iterator that is one in disguise.
template <class It>
auto unwrap(const It& it) {
  if constexpr (std::contiguous_iterator<It>) {
    return std::to_address(it);
  } else {
    return it;
  }
}

template <class It>
auto read_from(const It& it) {
  using plain_t = decltype(unwrap(it));
  if constexpr (std::is_pointer_v<plain_t>) {
    return iterator_source_t<const std::remove_pointer_t<plain_t>*>{unwrap(it)};
  } else {
    return iterator_source_t<It>{it};
  }
}

template <class F>
auto call_with_index(const F& f) {
  return index_source_t<decltype(portable(f))>{portable(f)};
}

}  // namespace gantry::detail
