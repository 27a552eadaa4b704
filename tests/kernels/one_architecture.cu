// Built twice, for sm_75 and for sm_90, with NAME telling the two apart. Both instantiate the same templates.

#include <gantry/kernels.cuh>

std::int64_t NAME(const gantry::mem_t<int>& ones, gantry::context_t& context) {  // NOLINT
  gantry::transform(ones, ones, cuda::std::negate<>{}, context);
  gantry::inclusive_scan(ones, ones, context);
  return gantry::reduce(ones, std::int64_t{0}, context);
}
