#pragma once

#include <algorithm>
#include <cstdint>

#include <gantry/kernels/detail/core/inputs.cuh>

namespace gantry::detail {

/// An input (see inputs.cuh) of `op` over the items of one or two others.
template <class Op, class... Inputs>
struct mapped_input_t;

template <class Op, class A>
struct mapped_input_t<Op, A> {
  static constexpr int item_bytes = A::item_bytes;
  static constexpr bool packs = A::packs;

  Op op;
  A a;

  template <class Index>
    requires requires(Op& call, typename A::item_t x) { call(x); }
  GANTRY_HOST_DEVICE auto operator()(Index index) {
    check_device_operator<Op, typename A::item_t>();
    auto x = a(index);
    return op(x);
  }

  template <int N, int U>
  GANTRY_DEVICE auto fetch(std::int64_t first, int stride) {
    return [this, xs = a.template fetch<N, U>(first, stride)](int u, int j) {
      auto x = xs(u, j);
      return op(x);
    };
  }
};

template <class Op, class A, class B>
struct mapped_input_t<Op, A, B> {
  static constexpr int item_bytes = std::max(A::item_bytes, B::item_bytes);
  static constexpr bool packs = A::packs && B::packs;

  Op op;
  A a;
  B b;

  template <class Index>
    requires requires(Op& call, typename A::item_t x, typename B::item_t y) { call(x, y); }
  GANTRY_HOST_DEVICE auto operator()(Index index) {
    check_device_operator<Op, typename A::item_t, typename B::item_t>();
    auto x = a(index);
    auto y = b(index);
    return op(x, y);
  }

  template <int N, int U>
  GANTRY_DEVICE auto fetch(std::int64_t first, int stride) {
    return [this, xs = a.template fetch<N, U>(first, stride), ys = b.template fetch<N, U>(first, stride)](
               int u, int j) {
      auto x = xs(u, j);
      auto y = ys(u, j);
      return op(x, y);
    };
  }
};

}  // namespace gantry::detail
