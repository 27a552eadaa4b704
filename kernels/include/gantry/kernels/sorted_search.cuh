#pragma once

#include <cstdint>

#include <gantry/context/buffer.hpp>
#include <gantry/kernels/detail/core/entry.cuh>
#include <gantry/kernels/detail/core/order_checks.cuh>
#include <gantry/kernels/detail/search/kernel.cuh>

namespace gantry {

/// Where a search stops among the keys that equal a needle: before the first, or after the last.
enum class bound_t { lower, upper };

namespace detail {

/// A search's sink that writes each place to an output.
template <class Out>
struct write_places_t {
  static constexpr bool runs_on_host = host_can_write<Out, std::int64_t>;
  static constexpr bool sums = false;
  Out out;

  template <class Needle>
  GANTRY_HOST_DEVICE int put(std::int64_t index, const Needle& /*needle*/, std::int64_t place,
                             std::int64_t /*key_count*/) {
    detail::write(out, index, place);
    return 0;
  }
};

template <bool lower, class Needles, class Keys, class Out, class Compare>
void search_to(Needles needles, const count_t& needle_count, Keys keys, const count_t& key_count, Out out,
               Compare compare, context_t& context) {
  const call_name_t named("sorted_search");
  if constexpr (check_output<Out, std::int64_t>() &&
                check_order<Compare, typename Keys::item_t, typename Needles::item_t>()) {
    check_apart(extent("the output", out, needle_count.bound()),
                {extent("the input of needles", needles.items, needle_count.bound()),
                 extent("the input of keys", keys.items, key_count.bound()), extent(needle_count),
                 extent(key_count)});
    check_holds_count<Out>("the output", key_count.bound());
    auto order = ordering<compared_as_t<typename Keys::item_t, typename Needles::item_t>>(compare);
    using job_t = search_job_t<lower, Needles, Keys, decltype(order), write_places_t<Out>>;
    enter({"sorted_search", needle_count.bound(), bytes_of_pass<Needles, Out>(needle_count.bound())},
          job_t{needles, needle_count, keys, key_count, {order}, {out}}, context);
  }
}

}  // namespace detail

/// `out[i]` is the index of the lower or upper bound of `needles[i]` among `keys`, which are sorted by
/// `compare`. The needles may come in any order, and are found fastest when they are sorted too.
template <class Needles, class Keys, class Out, class Compare>
void sorted_search(Needles needles, count_t needle_count, Keys keys, count_t key_count, Out out,
                   bound_t bound, Compare compare, context_t& context) {
  using detail::read_from, detail::search_to, detail::unwrap;
  if (bound == bound_t::lower) {
    search_to<true>(read_from(needles), needle_count, read_from(keys), key_count, unwrap(out), compare,
                    context);
  } else {
    search_to<false>(read_from(needles), needle_count, read_from(keys), key_count, unwrap(out), compare,
                     context);
  }
}

template <buffer Needles, buffer Keys, buffer Out, class Compare>
void sorted_search(const Needles& needles, const Keys& keys, Out&& out, bound_t bound, Compare compare,
                   context_t& context) {
  const detail::call_name_t named("sorted_search");
  gantry::sorted_search(needles.data(), detail::common_size(context, {{"needles", needles}, {"out", out}}),
                        keys.data(), detail::reachable_size(keys, context), out.data(), bound, compare,
                        context);
}

template <buffer Needles, buffer Keys, buffer Out>
void sorted_search(const Needles& needles, const Keys& keys, Out&& out, bound_t bound, context_t& context) {
  gantry::sorted_search(needles, keys, out, bound, cuda::std::less<>{}, context);
}

}  // namespace gantry
