#pragma once

#include <cstdint>
#include <string>

#include <gantry/context/capture.hpp>
#include <gantry/context/mem.hpp>
#include <gantry/kernels/detail/search/join_kernel.cuh>
#include <gantry/kernels/reduce.cuh>
#include <gantry/kernels/scan.cuh>
#include <gantry/kernels/sorted_search.cuh>

namespace gantry {
namespace detail {

/// The two sides of a join, and the scratch that passes from step to step.
template <class Left, class Right, class Compare>
class join_t {
  using found_t = matches_found_t<Right, Compare>;
  using search_t = search_job_t</*lower=*/true, Left, Right, Compare, found_t>;

 public:
  static constexpr bool runs_on_host = search_t::runs_on_host;

  join_t(Left left, const count_t& left_count, Right right, const count_t& right_count, Compare compare)
      : search_{left, left_count, right, right_count, {compare}, {right, compare}},
        left_read_(extent("the left input", left.items, left_count.bound())),
        right_read_(extent("the right input", right.items, right_count.bound())) {}

  call_t call() const {
    return {"inner_join", search_.needle_count.bound(), bytes_of_pass<Left>(search_.needle_count.bound())};
  }

  void check_output(const extent_t& written) const {
    check_apart(written, {left_read_, right_read_, extent(search_.needle_count), extent(search_.key_count)});
  }

  /// Returns where the number of matches will be.
  const std::int64_t* count_matches(context_t& context) {
    const count_t& rows = search_.needle_count;
    found_t& found = search_.sink;
    found.fit_words_to(search_.key_count.bound());
    const std::int64_t most_offsets = ceil_div(rows.bound(), search_t::group) + 1;
    words_ = mem_t<std::uint64_t>(found.long_words ? rows.bound() : ceil_div(rows.bound(), 2), context);
    numbers_ = mem_t<std::int64_t>(most_offsets + 2, context);
    found.words = reinterpret_cast<std::uint32_t*>(words_.data());
    found.offsets = numbers_.data();
    found.offset_count = numbers_.data() + most_offsets;
    std::int64_t* const total = found.offset_count + 1;

    enter(call(), search_, context);
    const count_t offsets =
        rows.place() != nullptr ? count_at(found.offset_count, most_offsets) : most_offsets;
    gantry::exclusive_scan(found.offsets, offsets, found.offsets, std::int64_t{0}, cuda::std::plus<>{}, total,
                           context);
    return total;
  }

  template <class Out, class Matched>
  void write_matches(Out out, std::int64_t capacity, Matched matched, context_t& context) const {
    const write_matches_job_t<Left, found_t, Out, Matched, runs_on_host> job{
        search_.needles, search_.needle_count, search_.key_count, search_.sink, out, capacity, matched};
    enter(call(), job, context);
  }

 private:
  search_t search_;
  extent_t left_read_;
  extent_t right_read_;
  mem_t<std::uint64_t> words_;
  mem_t<std::int64_t> numbers_;
};

template <class Left, class Right, class Compare>
auto make_join(Left left, const count_t& left_count, Right right, const count_t& right_count,
               Compare compare) {
  return join_t(read_from(left), left_count, read_from(right), right_count,
                ordering<compared_as_t<item_of_t<Right>, item_of_t<Left>>>(compare));
}

/// The most matches that sides of these sizes can have, as far as 64 bits go.
inline std::int64_t most_matches(std::int64_t left, std::int64_t right) {
  return right > 0 && left > INT64_MAX / right ? INT64_MAX : left * right;
}

}  // namespace detail

/// Writes the pairs of equal keys, ordered by the left index and then the right, until `out` has `capacity`
/// of them. Leaves the number of all pairs in `*matched`, which may be more, without waiting. The right keys
/// are sorted by `compare`. The left may come in any order, and are joined fastest when they are sorted too.
template <class Left, class Right, class Out, class Compare, class Matched>
void inner_join(Left left, count_t left_count, Right right, count_t right_count, Out out,
                std::int64_t capacity, Compare compare, Matched matched, context_t& context) {
  const detail::call_name_t named("inner_join");
  using namespace detail;
  auto pairs = unwrap(out);
  auto number = unwrap(matched);
  if constexpr (check_output<decltype(pairs), match_t>() && check_output<decltype(number), std::int64_t>() &&
                check_order<Compare, item_of_t<Right>, item_of_t<Left>>()) {
    auto join = make_join(left, left_count, right, right_count, compare);
    if (capacity < 0) refuse("the capacity " + std::to_string(capacity), " is negative");
    const extent_t pairs_written = extent("the output", pairs, capacity);
    const extent_t number_written = result_extent("the number of matches", number, nullptr, context);
    join.check_output(pairs_written);
    join.check_output(number_written);
    check_apart(number_written, {pairs_written});
    check_holds_count<Matched>("the number of matches",
                               most_matches(left_count.bound(), right_count.bound()));
    const auto work = [&] {
      join.count_matches(context);
      join.write_matches(pairs, capacity, number, context);
    };
    enter(join.call(), composite(work), context);
  }
}

/// Waits, and returns all the pairs.
template <class Left, class Right, class Compare>
mem_t<match_t> inner_join(Left left, count_t left_count, Right right, count_t right_count, Compare compare,
                          context_t& context) {
  const detail::call_name_t named("inner_join");
  mem_t<match_t> matches;
  if constexpr (detail::check_order<Compare, detail::item_of_t<Right>, detail::item_of_t<Left>>()) {
    auto join = detail::make_join(left, left_count, right, right_count, compare);
    const auto work = [&] {
      detail::refuse_in_capture(context, "inner_join");
      // A reduce hands its result to the host sooner than a copy does.
      const std::int64_t count =
          gantry::reduce(join.count_matches(context), 1, std::int64_t{0}, cuda::std::plus<>{}, context);
      matches = mem_t<match_t>(count, context);
      if (count > 0) join.write_matches(matches.data(), count, static_cast<std::int64_t*>(nullptr), context);
    };
    detail::enter(join.call(), detail::composite(work), context);
  }
  return matches;
}

/// The capacity is the size of `out`, and `matched` has one item.
template <buffer Left, buffer Right, buffer Out, class Compare, buffer Matched>
void inner_join(const Left& left, const Right& right, Out&& out, Compare compare, Matched&& matched,
                context_t& context) {
  const detail::call_name_t named("inner_join");
  using detail::reachable_size;
  gantry::inner_join(left.data(), reachable_size(left, context), right.data(), reachable_size(right, context),
                     out.data(), reachable_size(out, context), compare,
                     detail::only_item("matched", matched, context), context);
}

template <buffer Left, buffer Right, class Compare>
mem_t<match_t> inner_join(const Left& left, const Right& right, Compare compare, context_t& context) {
  const detail::call_name_t named("inner_join");
  return gantry::inner_join(left.data(), detail::reachable_size(left, context), right.data(),
                            detail::reachable_size(right, context), compare, context);
}

template <buffer Left, buffer Right>
mem_t<match_t> inner_join(const Left& left, const Right& right, context_t& context) {
  return gantry::inner_join(left, right, cuda::std::less<>{}, context);
}

}  // namespace gantry
