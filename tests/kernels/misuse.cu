// Each case must fail to compile, with the message that CMakeLists.txt expects of it.

#include <complex>

#include <gantry/kernels/reduce.cuh>
#include <gantry/kernels/scan.cuh>
#include <gantry/kernels/transform.cuh>

void misuse([[maybe_unused]] int* x, [[maybe_unused]] gantry::context_t& context) {  // NOLINT
#ifdef MISUSE
  gantry::reduce(x, 5, 0, [] __device__(int a) { return a; }, context);
  gantry::inclusive_scan(x, 5, static_cast<const int*>(x), cuda::std::plus<>{}, context);
  gantry::transform_reduce([] __device__(int i) { return i * 0.5; }, 5, 0, cuda::std::plus<>{}, context);
  gantry::transform(x, 5, x, cuda::std::plus<>{}, context);
  gantry::transform([] __device__() {}, 5, context);
  gantry::reduce(reinterpret_cast<std::complex<float>*>(x), 5, std::complex<float>{}, std::plus<>{}, context);
#endif
}
