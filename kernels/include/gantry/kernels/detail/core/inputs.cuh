#pragma once

// An input is where a primitive's items come from. Each has:
//   item_t      the items' type, or void where the host cannot see it
//   item_bytes  the size of the widest item that it reads; 0 where unknown
//   packs       whether it reads neighbouring items in one access
//   on_host     whether the host may read it
//   input(i)   one item
//   fetch<N, U>(first, stride)  starts the reads of U packs of N items, and returns a callable of (u, j)

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <type_traits>

#include <gantry/kernels/detail/core/iterator_checks.cuh>
#include <gantry/kernels/detail/core/operators.cuh>
#include <gantry/kernels/detail/core/types.cuh>
#include <gantry/kernels/detail/warp/pack.cuh>

namespace gantry::detail {

template <class T>
inline constexpr int bytes_of = sizeof(T);
template <>
inline constexpr int bytes_of<void> = 0;

/// The bytes of `count` items at each of these iterators, as far as they say.
template <class... Its>
constexpr std::size_t bytes_at(std::int64_t count) {
  return static_cast<std::size_t>(count) * (bytes_of<stored_by_t<Its>> + ...);
}

/// The bytes of a pass that reads `count` items, and writes as many unless `Out` is void.
template <class Input, class Out = void>
constexpr std::size_t bytes_of_pass(std::int64_t count) {
  return static_cast<std::size_t>(count) * Input::item_bytes + bytes_at<Out>(count);
}

template <class It>
inline constexpr bool is_packable = false;
template <class T>
inline constexpr bool is_packable<T*> = vector_bytes % sizeof(T) == 0;

/// `fetch` for an input that gives one item at a time.
template <int U, class Input>
GANTRY_DEVICE auto fetch_singly(Input& input, std::int64_t first, int stride) {
  struct batch_t {
    raw_t<decltype(input(first))> items[U];
    GANTRY_DEVICE auto operator()(int u, int /*j*/) const { return items[u].value; }
  } batch;
#pragma unroll
  for (int u = 0; u < U; ++u) batch.items[u].set(input(first + u * stride));
  return batch;
}

template <class It>
struct iterator_input_t {
  using item_t = item_of_t<It>;
  static_assert(!is_long_double<item_t>, "gantry: a GPU has no long double: use double");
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
struct index_input_t {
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

/// The items of an input that is a plain pointer, and otherwise null.
template <class Input>
GANTRY_HOST_DEVICE auto pointer_of(const Input& /*input*/) {
  return nullptr;
}
template <class T>
GANTRY_HOST_DEVICE const T* pointer_of(const iterator_input_t<const T*>& input) {
  return input.items;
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
    return iterator_input_t<const std::remove_pointer_t<plain_t>*>{unwrap(it)};
  } else {
    check_device_iterator<It>();
    return iterator_input_t<It>{it};
  }
}

template <class F>
auto call_with_index(const F& f) {
  return index_input_t<decltype(portable(f))>{portable(f)};
}

}  // namespace gantry::detail
