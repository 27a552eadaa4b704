#pragma once

#include <gantry/context/mem.hpp>

#include "support/bench.hpp"

namespace gantry::bench {

/// Times y = matrix * x with each of cuSPARSE's CSR algorithms, its scratch and its analysis made beforehand.
void time_cusparse(case_t& c, const mem_t<int>& offsets, const mem_t<int>& columns,
                   const mem_t<float>& values, float* x, float* y, context_t& context);

}  // namespace gantry::bench
