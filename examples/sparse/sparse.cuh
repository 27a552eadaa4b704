#pragma once

#include <cstdint>

#include <gantry/kernels.cuh>

#include "power_law.hpp"

/// A `sparse_t` in a context's memory.
struct sparse_mem_t {
  sparse_mem_t(const sparse_t& matrix, gantry::context_t& context)
      : offsets(gantry::to_mem(matrix.offsets, context)),
        columns(gantry::to_mem(matrix.columns, context)),
        values(gantry::to_mem(matrix.values, context)) {}

  std::int64_t rows() const { return std::ssize(offsets) - 1; }
  std::int64_t entries() const { return std::ssize(columns); }

  gantry::mem_t<int> offsets;
  gantry::mem_t<int> columns;
  gantry::mem_t<float> values;
};
