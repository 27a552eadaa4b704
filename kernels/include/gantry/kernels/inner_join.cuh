#pragma once

#include <cstdint>

#include <gantry/context/capture.hpp>
#include <gantry/context/mem.hpp>
#include <gantry/kernels/load_balance.cuh>
#include <gantry/kernels/scan.cuh>
#include <gantry/kernels/sorted_search.cuh>

namespace gantry {

/// The indices of two equal keys.
struct alignas(16) match_t {
  std::int64_t left;
  std::int64_t right;
};

namespace detail {

struct count_matches_t {
  static constexpr bool runs_on_host = true;
  const std::int64_t* lower;
  const std::int64_t* upper;

  GANTRY_HOST_DEVICE std::int64_t operator()(std::int64_t i) const { return upper[i] - lower[i]; }
};

struct write_match_t {
  static constexpr bool runs_on_host = true;
  const std::int64_t* lower;
  match_t* matches;

  GANTRY_HOST_DEVICE void operator()(std::int64_t index, std::int64_t left, std::int64_t rank) const {
    matches[index] = {left, lower[left] + rank};
  }
};

template <class Left, class Right, class Compare>
mem_t<match_t> match_keys(Left left, std::int64_t left_count, Right right, std::int64_t right_count,
                          Compare compare, context_t& context) {
  refuse_in_capture(context, "inner_join");
  const mem_t<std::int64_t> lower(left_count, context);
  const mem_t<std::int64_t> offsets(left_count + 1, context);  // The upper bounds, until they are scanned.
  std::int64_t* const total = offsets.data() + left_count;
  gantry::sorted_search(left, left_count, right, right_count, lower.data(), bound_t::lower, compare, context);
  gantry::sorted_search(left, left_count, right, right_count, offsets.data(), bound_t::upper, compare,
                        context);
  gantry::transform_exclusive_scan(count_matches_t{lower.data(), offsets.data()}, left_count, offsets.data(),
                                   0, cuda::std::plus<>{}, total, context);

  std::int64_t count = 0;
  download_bytes(&count, total, sizeof(count), context, "inner_join");
  mem_t<match_t> matches(count, context);
  gantry::transform_lbs(write_match_t{lower.data(), matches.data()}, count, offsets.data(), left_count,
                        context);
  return matches;
}

}  // namespace detail

/// Waits, and returns every pair of equal keys, ordered by the left index and then the right. The right keys
/// are sorted by `compare`. The left may come in any order, and are joined fastest when they are sorted too.
template <class Left, class Right, class Compare>
mem_t<match_t> inner_join(Left left, std::int64_t left_count, Right right, std::int64_t right_count,
                          Compare compare, context_t& context) {
  mem_t<match_t> matches;
  const auto work = [&] {
    matches = detail::match_keys(left, left_count, right, right_count, compare, context);
  };
  detail::enter({"inner_join", count_t(left_count).bound(), detail::bytes_at<Left>(left_count)},
                detail::composite(work), context);
  return matches;
}

template <buffer Left, buffer Right, class Compare>
mem_t<match_t> inner_join(const Left& left, const Right& right, Compare compare, context_t& context) {
  return gantry::inner_join(left.data(), detail::reachable_size(left, context), right.data(),
                            detail::reachable_size(right, context), compare, context);
}

template <buffer Left, buffer Right>
mem_t<match_t> inner_join(const Left& left, const Right& right, context_t& context) {
  return gantry::inner_join(left, right, cuda::std::less<>{}, context);
}

}  // namespace gantry
