#pragma once

// An input whose function is told each item's segment and rank, as well as its index.

#include <cstdint>

#include <gantry/kernels/detail/core/inputs.cuh>
#include <gantry/kernels/detail/core/order.cuh>

namespace gantry::detail {

/// As it is, it gives the items of one segment: `segment`, which starts at `start`.
template <class G>
struct ranked_input_t {
  using item_t = visible_result_t<G, std::int64_t, std::int64_t, std::int64_t>;
  static constexpr int item_bytes = 0;
  static constexpr bool packs = false;
  static constexpr bool on_host = host_can_call<G, std::int64_t, std::int64_t, std::int64_t>;

  G g;
  std::int64_t segment = 0;
  std::int64_t start = 0;

  /// A template, so that nothing asks for a `__device__` lambda's result on the host.
  template <class Index>
    requires requires(G& call, Index index) { call(index, index, index); }
  GANTRY_HOST_DEVICE auto operator()(Index index) {
    Index own = segment;
    Index rank = index - start;
    return static_cast<value_of_t<decltype(g(index, own, rank))>>(g(index, own, rank));
  }
};

template <class Input>
inline constexpr bool is_ranked = false;
template <class G>
inline constexpr bool is_ranked<ranked_input_t<G>> = true;

/// A ranked input, for items of the segments from `first` to `first + more`. Each item searches those.
template <class Input, class Segments>
struct locate_t {
  Input& input;
  Segments& segments;
  std::int64_t first;
  int more;

  GANTRY_DEVICE auto operator()(std::int64_t index) const {
    input.segment =
        first + partition_index<int>(0, more, [&](int s) { return segments.offset(first + s + 1) <= index; });
    input.start = segments.offset(input.segment);
    return input(index);
  }
};

}  // namespace gantry::detail
