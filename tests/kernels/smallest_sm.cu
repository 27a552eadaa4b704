// Built for sm_75, whose SMs hold the fewest threads, and never run. Top-k has the largest launch bounds, and
// ptxas warns of any that an SM cannot meet.

#include <gantry/sort.cuh>

void select_largest(const float* in, int count, float* values, int* indices,
                    gantry::context_t& context) {  // NOLINT(misc-use-internal-linkage)
  gantry::top_k(in, count, 10, values, indices, cuda::std::greater<>{}, context);
}
