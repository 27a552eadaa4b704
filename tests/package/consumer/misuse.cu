// Each numbered part must fail to compile, with the messages that ../misuse.cmake expects of it. nvcc stops
// at its first phase that fails, so they cannot all be one.

#include <complex>
#include <iterator>
#include <span>

#include <gantry/kernels.cuh>

#if MISUSE == 1
void misuse(int* x, double* reals, std::int64_t* wide, gantry::context_t& context) {
  const cuda::std::plus<> plus;
  gantry::reduce(x, 5, 0, [] __device__(int a) { return a; }, context);
  gantry::inclusive_scan(x, 5, static_cast<const int*>(x), plus, context);
  gantry::transform_reduce([] __device__(int i) { return i * 0.5; }, 5, 0, plus, context);
  gantry::transform(x, 5, x, plus, context);
  gantry::transform([] __device__() {}, 5, context);
  gantry::reduce(x, 5, 0, [] __device__(int a, int b) { return a + 0.5 * b; }, context);
  gantry::reduce(reinterpret_cast<std::complex<float>*>(x), 5, std::complex<float>{}, std::plus<>{}, context);
  gantry::reduce(reals, 4, 1.0L, plus, context);
  gantry::fill(5, 1.0F, context);

  gantry::reduce(wide, 5, x, 0, plus, context);
  gantry::inclusive_scan(reals, 5, x, plus, context);
  gantry::exclusive_scan(wide, 5, wide, 0, plus, x, context);
  gantry::segmented_reduce(reals, 5, wide, 1, x, 0, cuda::maximum<>{}, context);
  gantry::segmented_inclusive_scan(wide, 5, wide, 1, x, cuda::maximum<>{}, context);
  gantry::inclusive_scan(reinterpret_cast<__int128_t*>(x), 5, wide, plus, context);
  gantry::reduce(wide, 5, 0, cuda::std::plus<int>{}, context);
  gantry::inclusive_scan(reals, 5, reals, GANTRY_LAMBDA(int a, int b) { return a + b; }, context);
}
#elif MISUSE == 2
struct host_plus_t {
  int operator()(int a, int b) const { return a + b; }
};
void misuse(int* x, gantry::context_t& context) { gantry::reduce(x, 4, 0, host_plus_t{}, context); }
#elif MISUSE == 3
void misuse(int* x, int* y, gantry::context_t& context) {
  gantry::inclusive_scan(std::reverse_iterator(x + 4), 4, y, cuda::std::plus<>{}, context);
}
#elif MISUSE == 4
void misuse(std::span<int> x, gantry::context_t& context) {
  gantry::transform(GANTRY_LAMBDA(std::int64_t i) { x[i] = 1; }, x.size(), context);
}
#elif MISUSE == 5
struct table_t {
  gantry::mem_t<int> x;
  void clear();
};
void table_t::clear() {
  gantry::transform(GANTRY_LAMBDA(std::int64_t i) { x.data()[i] = 0; }, x.size(), x.context());
}
#elif MISUSE == 6
int on_the_host(int i);
void misuse(int* x, gantry::context_t& context) {
  gantry::transform(GANTRY_LAMBDA(int i) { x[i] = on_the_host(i); }, 4, context);
}
#endif
