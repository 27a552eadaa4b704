#pragma once

#include "sparse.cuh"

/// y = matrix * x. The products are made as the reduce asks for them, and never stored.
inline void multiply(const sparse_mem_t& matrix, const float* x, float* y, gantry::context_t& context) {
  const int* const columns = matrix.columns.data();
  const float* const values = matrix.values.data();
  gantry::transform_segmented_reduce(
      GANTRY_LAMBDA(std::int64_t entry) { return values[entry] * x[columns[entry]]; }, matrix.entries(),
      matrix.offsets.data(), matrix.rows(), y, 0.0F, cuda::std::plus<>{}, context);
}
