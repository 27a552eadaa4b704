#include <gantry/kernels.cuh>

extern "C" int sum_of_ones(int count) {
  gantry::host_context_t context;
  return gantry::reduce(gantry::fill(1, count, context), 0, context);
}
