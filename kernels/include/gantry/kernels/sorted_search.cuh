#pragma once

#include <cstdint>

#include <gantry/context/buffer.hpp>
#include <gantry/kernels/detail/core/entry.cuh>
#include <gantry/kernels/detail/search/kernel.cuh>

namespace gantry {

/// Where a search stops among the keys that equal a needle: before the first, or after the last.
enum class bound_t { lower, upper };

/// `out[i]` is the index of the lower or upper bound of `needles[i]` among `keys`, which are sorted by
/// `compare`. The needles may come in any order, and are found fastest when they are sorted too.
template <class Needles, class Keys, class Out, class Compare>
void sorted_search(Needles needles, std::int64_t needle_count, Keys keys, std::int64_t key_count, Out out,
                   bound_t bound, Compare compare, context_t& context) {
  using namespace detail;
  auto wanted = read_from(needles).items;
  auto among = read_from(keys).items;
  auto places = unwrap(out);
  auto order = ordering<wider_t<item_of_t<Keys>, item_of_t<Needles>>>(compare);
  if constexpr (check_output<decltype(places), std::int64_t>()) {
    check_apart(extent("the output", places, count_t(needle_count).bound()),
                {extent("the input of needles", wanted, needle_count),
                 extent("the input of keys", among, count_t(key_count).bound())});
    check_holds_count<Out>("the output", key_count);
    using job_t = search_t<decltype(wanted), decltype(among), decltype(places), decltype(order)>;
    const job_t search{wanted, needle_count, among, key_count, places, bound == bound_t::lower, order};
    enter({"sorted_search", needle_count, bytes_at<Needles, Out>(needle_count)},
          composite<job_t::runs_on_host>([&] { run_search(search, context); }), context);
  }
}

template <buffer Needles, buffer Keys, buffer Out, class Compare>
void sorted_search(const Needles& needles, const Keys& keys, Out&& out, bound_t bound, Compare compare,
                   context_t& context) {
  gantry::sorted_search(needles.data(), detail::common_size(context, needles, out), keys.data(),
                        detail::reachable_size(keys, context), out.data(), bound, compare, context);
}

template <buffer Needles, buffer Keys, buffer Out>
void sorted_search(const Needles& needles, const Keys& keys, Out&& out, bound_t bound, context_t& context) {
  gantry::sorted_search(needles, keys, out, bound, cuda::std::less<>{}, context);
}

}  // namespace gantry
