#pragma once

// A binary search for each needle, as a transform.

#include <cstdint>

#include <gantry/context/mem.hpp>
#include <gantry/kernels/detail/core/order.cuh>
#include <gantry/kernels/detail/search/tuning.hpp>
#include <gantry/kernels/transform.cuh>

namespace gantry::detail {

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
  bool lower;
  Compare compare;
  std::int64_t* fences = nullptr;
  bool finds_fences = false;

  template <class Index>
  GANTRY_HOST_DEVICE void operator()(Index i) {
    if (!finds_fences) return write(out, i, find(i, fences != nullptr));
    fences[i] = i * tuning::search_group < needle_count ? find(i * tuning::search_group, false) : key_count;
  }

  template <class Index>
  GANTRY_HOST_DEVICE std::int64_t find(Index i, bool fenced) {
    const item_of_t<Needles> needle = needles[i];
    const auto before = [&](std::int64_t k) -> bool {
      const item_of_t<Keys> key = keys[k];
      return lower ? compare(key, needle) : !compare(needle, key);
    };
    std::int64_t first = 0;
    std::int64_t last = key_count;
    if (fenced) {  // A fence counts only if it holds, so the needles may come in any order.
      const std::int64_t low = fences[i / tuning::search_group];
      const std::int64_t high = fences[i / tuning::search_group + 1];
      if (low > 0 && before(low - 1)) first = low;
      if (high < key_count && !before(high)) last = high;
    }
    return partition_index(first, last, before);
  }
};

template <class Search>
void run_search(Search search, context_t& context) {
  mem_t<std::int64_t> fences;
  if (search.needle_count >= tuned<tuning::search_t>.fenced_needles) {
    fences = mem_t<std::int64_t>(ceil_div(search.needle_count, tuning::search_group) + 1, context);
    search.fences = fences.data();
    search.finds_fences = true;
    gantry::transform(search, fences.size(), context);
    search.finds_fences = false;
  }
  gantry::transform(search, search.needle_count, context);
}

}  // namespace gantry::detail
