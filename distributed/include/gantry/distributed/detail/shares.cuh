#pragma once

// What the ranks exchange: each one's share, the fold of its shard. An operator need have no identity, so
// the share of an empty shard is marked as absent.

#include <cstdint>
#include <type_traits>

#include <gantry/context/mem.hpp>
#include <gantry/distributed/communicator.hpp>
#include <gantry/kernels/detail/core/bytes.cuh>
#include <gantry/kernels/reduce.cuh>
#include <gantry/kernels/scan.cuh>
#include <gantry/kernels/transform.cuh>

namespace gantry::distributed::detail {

using namespace gantry::detail;

template <class T>
struct share_t {
  static constexpr bool runs_on_host = true;  // `join_shares_t` answers for the conversion.
  bytes_for_t<T> bytes{};
  bool present = false;

  share_t() = default;
  template <class Item>
    requires(!std::is_same_v<Item, share_t> && (converts_to<Item, T> || std::is_constructible_v<T, Item>))
  GANTRY_HOST_DEVICE share_t(const Item& item)  // NOLINT(google-explicit-constructor): reduce converts.
      : bytes(recast<bytes_for_t<T>>(gantry::detail::convert<T>(item))), present(true) {}

  GANTRY_HOST_DEVICE T operator*() const { return recast<T>(bytes); }
};

template <class T, class Op>
GANTRY_HOST_DEVICE share_t<T> join(Op& op, const share_t<T>& a, const share_t<T>& b) {
  if (a.present && b.present) return combine(op, *a, *b);
  return a.present ? a : b;
}

template <class T, class Input, class Op>
struct join_shares_t {
  static constexpr bool runs_on_host = host_can_fold<Input, T, Op>();
  static constexpr bool commutes = commutes_over<Op, T>;
  Op op;

  template <class Share>
  GANTRY_HOST_DEVICE Share operator()(const Share& a, const Share& b) {
    return detail::join(op, a, b);
  }
};

/// An output that keeps nothing.
struct discard_t {
  static constexpr bool runs_on_host = true;
  GANTRY_HOST_DEVICE discard_t operator+(std::int64_t /*offset*/) const { return {}; }
  GANTRY_HOST_DEVICE discard_t operator[](std::int64_t /*index*/) const { return {}; }
  template <class T>
  GANTRY_HOST_DEVICE discard_t& operator=(const T& /*item*/) {
    return *this;
  }
};

template <class T>
struct mark_share_t {
  static constexpr bool runs_on_host = true;
  share_t<T>* share;
  count_t count;

  GANTRY_HOST_DEVICE void operator()(std::int64_t /*index*/) const { share->present = count.read() > 0; }
};

/// Every rank's share, and then a spare.
template <class T, class Input, class Op>
mem_t<share_t<T>> gather_shares(Input input, count_t count, Op op, communicator_t& ranks,
                                context_t& context) {
  mem_t<share_t<T>> shares(ranks.size() + 1, context);
  share_t<T>* const mine = shares.data() + ranks.rank();
  if constexpr (sizeof(share_t<T>) <= max_item_bytes) {
    reduce_to("reduce", input, count, mine, share_t<T>{}, join_shares_t<T, Input, Op>{op}, context);
  } else {  // The mark leaves no room, but a scan's total needs no `init` either.
    scan("inclusive_scan", input, count, discard_t{}, no_init_t{}, op, reinterpret_cast<T*>(mine), context);
    gantry::transform(mark_share_t<T>{mine, count}, 1, context);
  }
  ranks.all_gather(shares.data(), sizeof(share_t<T>), context);
  return shares;
}

/// Folds the shares in rank order, so every rank gets the same bits. The spare gets the fold of the ranks
/// before this one, and `*total` that of `init` and all ranks, if there is anything to fold.
template <class T, class Op, class Total>
struct fold_shares_t {
  static constexpr bool runs_on_host = host_can_call<Op, T, T> && host_can_write<Total, T>;
  share_t<T>* shares;
  int rank;
  int size;
  share_t<T> init;
  Op op;
  Total total;  // May be a null pointer.

  template <class Index>
  GANTRY_HOST_DEVICE void operator()(Index /*index*/) {
    share_t<T> sum;
    for (int r = 0; r < size; ++r) {
      if (r == rank) shares[size] = sum;
      sum = detail::join(op, sum, shares[r]);
    }
    sum = detail::join(op, init, sum);
    if (sum.present) write_total(total, *sum);
  }
};

/// The one exchange of every call. `init` is a `T`, or `no_init_t`.
template <class T, class Input, class Init, class Op, class Total>
mem_t<share_t<T>> exchange(Input input, count_t count, const Init& init, Op op, Total total,
                           communicator_t& ranks, context_t& context) {
  auto shares = gather_shares<T>(input, count, op, ranks, context);
  share_t<T> start;
  if constexpr (!std::is_same_v<Init, no_init_t>) start = init;
  gantry::transform(fold_shares_t<T, Op, Total>{shares.data(), ranks.rank(), ranks.size(), start, op, total},
                    1, context);
  return shares;
}

}  // namespace gantry::distributed::detail
