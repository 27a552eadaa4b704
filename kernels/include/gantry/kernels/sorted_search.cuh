#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>

#include <gantry/context/abstract_context.hpp>
#include <gantry/context/mem.hpp>
#include <gantry/kernels/detail/order.cuh>
#include <gantry/kernels/transform.cuh>

namespace gantry {

/// Where a search stops among the keys that equal a needle: before the first, or after the last.
enum class bound_t { lower, upper };

namespace detail {

/// Needles are searched in groups. The place of each group's first needle is found beforehand, and for
/// sorted needles those places fence the others into a few cache lines.
inline constexpr int search_group = 64;
/// With fewer needles, the second launch costs more than it saves.
inline constexpr std::int64_t fenced_search_needles = 1 << 19;

template <class Needles, class Keys, class Out, class Compare>
struct search_t {
  static constexpr bool runs_on_host = host_can_use<Needles> && host_can_use<Keys> &&
                                       host_can_write<Out, std::int64_t> &&
                                       host_can_call<Compare, item_of_t<Keys>, item_of_t<Needles>>;
  Needles needles;
  std::int64_t needle_count;
  Keys keys;
  std::int64_t key_count;
  Out out;
  bound_t bound;
  Compare compare;
  std::int64_t* fences = nullptr;
  bool finds_fences = false;

  template <class Index>
  GANTRY_HOST_DEVICE void operator()(Index i) {
    if (!finds_fences) return write(out, i, find(i, fences != nullptr));
    fences[i] = i * search_group < needle_count ? find(i * search_group, false) : key_count;
  }

  template <class Index>
  GANTRY_HOST_DEVICE std::int64_t find(Index i, bool fenced) {
    const item_of_t<Needles> needle = needles[i];
    const auto before = [&](std::int64_t k) -> bool {
      const item_of_t<Keys> key = keys[k];
      return bound == bound_t::lower ? compare(key, needle) : !compare(needle, key);
    };
    std::int64_t first = 0;
    std::int64_t last = key_count;
    if (fenced) {  // A fence counts only if it holds, so the needles may come in any order.
      const std::int64_t low = fences[i / search_group];
      const std::int64_t high = fences[i / search_group + 1];
      if (low > 0 && before(low - 1)) first = low;
      if (high < key_count && !before(high)) last = high;
    }
    return partition_index(first, last, before);
  }
};

template <class Needles, class Keys, class Out, class Compare>
void run_search(search_t<Needles, Keys, Out, Compare> search, context_t& context) {
  check_apart(extent("the output", search.out, count_t(search.needle_count).bound()),
              {extent("the input of needles", search.needles, search.needle_count),
               extent("the input of keys", search.keys, count_t(search.key_count).bound())});
  using place_t = written_by_t<Out>;
  if constexpr (std::is_integral_v<place_t>) {
    if (static_cast<std::uint64_t>(search.key_count) > std::uint64_t{std::numeric_limits<place_t>::max()}) {
      refuse("the output's items cannot hold a place among " + std::to_string(search.key_count) + " keys");
    }
  }
  if (context.is_host() && !search.runs_on_host) refuse_on_host("sorted_search");

  mem_t<std::int64_t> fences;
  if (search.needle_count >= fenced_search_needles) {
    fences = mem_t<std::int64_t>(ceil_div(search.needle_count, search_group) + 1, context);
    search.fences = fences.data();
    search.finds_fences = true;
    gantry::transform(search, fences.size(), context);
    search.finds_fences = false;
  }
  gantry::transform(search, search.needle_count, context);
}

}  // namespace detail

/// `out[i]` is the index of the lower or upper bound of `needles[i]` among `keys`, which are sorted by
/// `compare`. The needles may come in any order, and are found fastest when they are sorted too.
template <class Needles, class Keys, class Out, class Compare>
void sorted_search(Needles needles, std::int64_t needle_count, Keys keys, std::int64_t key_count, Out out,
                   bound_t bound, Compare compare, context_t& context) {
  const auto wanted = detail::read_from(needles);
  const auto among = detail::read_from(keys);
  const auto order =
      detail::ordering<detail::wider_t<typename decltype(among)::item_t, typename decltype(wanted)::item_t>>(
          compare);
  const auto places = detail::unwrap(out);
  using search_t =
      detail::search_t<decltype(wanted.items), decltype(among.items), std::remove_const_t<decltype(places)>,
                       std::remove_const_t<decltype(order)>>;
  if constexpr (detail::check_output<std::remove_const_t<decltype(places)>, std::int64_t>()) {
    detail::run_search(search_t{wanted.items, needle_count, among.items, key_count, places, bound, order},
                       context);
  }
}

}  // namespace gantry
