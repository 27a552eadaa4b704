#include "lines.hpp"

#include <gantry/kernels.cuh>

namespace {

// These two are functors because on the host nvcc calls a lambda through a pointer, and cannot inline it.

/// Describes the text as if it ended at byte `i`, counting only that byte's newline.
struct at_byte_t {
  static constexpr bool runs_on_host = true;
  const int* starts;
  std::int64_t carried;

  __host__ __device__ lines_t operator()(std::int64_t i) const {
    const std::int64_t length = i + 1 - starts[i] + (starts[i] == 0 ? carried : 0);
    return {.newlines = length == 0 ? 1 : 0, .longest = length, .open = length};
  }
};

/// It keeps the later open line, so it does not commute.
struct merge_t {
  static constexpr bool runs_on_host = true;

  __host__ __device__ lines_t operator()(const lines_t& a, const lines_t& b) const {
    return {.newlines = a.newlines + b.newlines,
            .longest = cuda::maximum<>{}(a.longest, b.longest),
            .open = b.open};
  }
};

}  // namespace

lines_t index_lines(const lines_t& before, const gantry::mem_t<char>& piece, gantry::context_t& context) {
  const auto count = static_cast<std::int64_t>(piece.size());
  const gantry::mem_t<int> index(count, context);
  const char* const text = piece.data();
  int* const starts = index.data();

  // For each byte, where the line that is open after it starts. 0 is a line from an earlier piece.
  const auto mark = GANTRY_LAMBDA(std::int64_t i) {
    starts[i] = text[i] == '\n' ? static_cast<int>(i + 1) : 0;
  };
  gantry::transform(mark, count, context);
  gantry::inclusive_scan(starts, count, starts, cuda::maximum<>{}, context);
  return gantry::transform_reduce(at_byte_t{starts, before.open}, count, before, merge_t{}, context);
}
