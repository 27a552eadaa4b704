#pragma once

#include <cstdint>

#include <gantry/context.hpp>

/// What is known of a text up to some byte. Lengths are in bytes, and leave out the newline.
struct lines_t {
  std::int64_t newlines = 0;
  std::int64_t longest = 0;
  std::int64_t open = 0;  ///< The length of the line that has not yet ended.

  friend bool operator==(const lines_t&, const lines_t&) = default;
};

/// Extends `before` by the next piece of the text, which is under 2 GiB and not empty.
lines_t index_lines(const lines_t& before, const gantry::mem_t<char>& piece, gantry::context_t& context);
