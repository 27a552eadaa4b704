#pragma once

// The checks of outputs that need only hold what is written, so that their ends are unknown.

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

#include <gantry/context/mem.hpp>
#include <gantry/kernels/detail/core/checks.cuh>

namespace gantry::detail {

/// Checks an output of up to one item for each that is read from `in`, which it may be. Another block may
/// begin at its next 256-byte boundary, so this returns its extent only up to there.
template <class Out>
extent_t check_selected(const char* name, const Out& out, const extent_t& in, const count_t& count) {
  const extent_t most = extent(name, out, count.bound());
  extent_t known = most;
  known.bytes =
      std::min<std::size_t>(most.bytes, block_alignment - misalignment(most.start, block_alignment));
  // An output of items no wider than the input's never gets ahead of the reads, if it starts before them.
  check_apart_or_in_place(most.item_bytes <= in.item_bytes ? known : most, in);
  check_apart(known, {extent(count)});
  return known;
}

/// The same for the first key of each run. A tile reads the key before its own, so in place that must keep
/// its bits: the output must have the keys' type.
template <class Keys, class Out>
extent_t check_selected_keys(const char* name, const Out& out, const extent_t& in, const count_t& count) {
  const extent_t known = check_selected(name, out, in, count);
  if (known.start != in.start || !std::is_same_v<written_by_t<Out>, typename Keys::item_t>)
    check_apart(extent(name, out, std::min<std::int64_t>(count.bound(), 1)), {in});
  return known;
}

/// Checks the output for a number of items, which is `returned` where that is not null.
template <class Number>
void check_number(const char* name, const Number& number, const void* returned, const count_t& count,
                  std::initializer_list<extent_t> others, context_t& context) {
  const extent_t written = result_extent(name, number, returned, context);
  check_apart(written, others);
  check_apart(written, {extent(count)});
  check_holds_count<Number>(name, count.bound());
}

}  // namespace gantry::detail
