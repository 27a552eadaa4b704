#include "lines.hpp"

#include <gantry/kernels.cuh>

lines_t index_lines(const lines_t& before, const gantry::mem_t<char>& piece, gantry::context_t& context) {
  const char* const text = piece.data();
  const auto count = static_cast<std::int64_t>(piece.size());

  // The index: for each byte, where the line that is open after it starts. 0 is a line from an earlier piece.
  const gantry::mem_t<int> index(count, context);
  int* const starts = index.data();
  const auto mark = GANTRY_LAMBDA(std::int64_t i) {
    starts[i] = text[i] == '\n' ? static_cast<int>(i + 1) : 0;
  };
  gantry::transform(mark, count, context);
  gantry::inclusive_scan(starts, count, starts, cuda::maximum<>{}, context);

  // Each byte describes the text as if it ended there. Merging keeps the later open line, so it does not
  // commute.
  const std::int64_t carried = before.open;
  const auto at_byte = GANTRY_LAMBDA(std::int64_t i) {
    const std::int64_t length = i + 1 - starts[i] + (starts[i] == 0 ? carried : 0);
    return lines_t{.newlines = length == 0 ? 1 : 0, .longest = length, .open = length};
  };
  const auto merge = GANTRY_LAMBDA(const lines_t& a, const lines_t& b) {
    return lines_t{.newlines = a.newlines + b.newlines,
                   .longest = cuda::maximum<>{}(a.longest, b.longest),
                   .open = b.open};
  };
  return gantry::transform_reduce(at_byte, count, before, merge, context);
}
