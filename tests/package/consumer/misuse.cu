// Each numbered part must fail to compile, with the messages that ../misuse.cmake expects of it. nvcc stops
// at its first phase that fails, so they cannot all be one.

#include <complex>
#include <iterator>
#include <span>

#include <gantry/kernels.cuh>

#if MISUSE == 1
#include <gantry/sort.cuh>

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

using cuda::std::less;
using gantry::mem_t;

// A check speaks once for the same types, so each call here has types of its own.
void narrow_copies(mem_t<std::int64_t>& wide, mem_t<int>& x, mem_t<unsigned>& u, mem_t<short>& s,
                   mem_t<char>& c, mem_t<float>& f, mem_t<double>& d, gantry::context_t& context) {
  const cuda::std::logical_not<> is_zero;
  gantry::compact(wide, x, is_zero, context);
  gantry::partition(wide, u, wide, is_zero, context);
  gantry::partition(wide, wide, s, is_zero, context);
  gantry::unique(d, f, context);
  gantry::reduce_by_key(wide, x, c, x, cuda::std::plus<>{}, context);
  gantry::run_length_encode(wide, d, wide, context);
  gantry::interval_expand(x, x, s, context);
  gantry::merge(x, x, c, less<>{}, context);
  gantry::merge_pairs(x, u, x, u, x, s, less<>{}, context);
  gantry::sort(u.data(), 5, c.data(), less<>{}, context);
  gantry::sort_pairs(x.data(), x.data(), 5, x.data(), f.data(), less<>{}, context);
  gantry::segmented_sort(s.data(), 5, x.data(), 1, c.data(), less<>{}, context);
  gantry::top_k(f, 5, x, f, less<>{}, context);
}

template <int>
struct row_t {
  int key;
};

void bad_orders(mem_t<int>& x, mem_t<std::int64_t>& wide, mem_t<double>& d, gantry::context_t& context) {
  gantry::inner_join(x, x, cuda::std::equal_to<>{}, context);
  gantry::merge(x, x, x, std::less_equal<int>{}, context);
  gantry::top_k(x, 5, x, nullptr, cuda::maximum<>{}, context);
  gantry::sort(wide, less<int>{}, context);
  gantry::segmented_sort(d, x, less<float>{}, context);
  const auto by_ints = [] __device__(int a, int b) { return a < b; };
  gantry::sorted_search(wide, x, x, gantry::bound_t::lower, by_ints, context);
  gantry::sort(d, [] __device__(double a, double b) { return a - b; }, context);
  gantry::sort(x, GANTRY_LAMBDA(int a, int b) { return a - b; }, context);
  gantry::sort(x, GANTRY_LAMBDA(int a) { return a; }, context);
  gantry::sort(x, [] __device__(int& a, int& b) { return a < b; }, context);
  gantry::sort(x, [](int a, int b) { return a < b; }, context);
  gantry::sort(x, wide, context);
  gantry::segmented_sort(x, x, d, context);
  gantry::sort(mem_t<row_t<0>>{}, context);
}

void bad_predicates(mem_t<std::int64_t>& wide, mem_t<double>& d, gantry::context_t& context) {
  gantry::find_if(wide, GANTRY_LAMBDA(int a) { return a > 5; }, context);
  gantry::compact(d, d, [] __device__(const float& a) { return a > 0; }, context);
  gantry::partition(wide, wide, wide, cuda::std::logical_not<short>{}, context);
  gantry::find_if(d, [] __device__(double a, double b) { return a < b; }, context);
}

void no_equality(mem_t<row_t<1>>& a, mem_t<row_t<2>>& b, mem_t<row_t<3>>& c, mem_t<int>& x,
                 gantry::context_t& context) {
  gantry::unique(a, a, context);
  gantry::run_length_encode(b, b, x, context);
  gantry::inclusive_scan_by_key(c, x, x, cuda::std::plus<>{}, context);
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
#elif MISUSE == 7
using cuda::std::less;

template <int>
struct host_item_t {
  int x;
  bool operator<(const host_item_t& other) const { return x < other.x; }
  bool operator==(const host_item_t& other) const { return x == other.x; }
  host_item_t operator+(const host_item_t& other) const { return {x + other.x}; }
};
void misuse(host_item_t<1>* a, host_item_t<2>* b, cuda::std::pair<host_item_t<3>, int>* c,
            cuda::std::array<host_item_t<4>, 1>* d, gantry::context_t& context) {
  gantry::merge(a, 1, a, 1, a + 1, less<>{}, context);
  gantry::inclusive_scan(b, 4, b, cuda::std::plus<>{}, context);
  gantry::merge(c, 1, c, 1, c + 1, less<>{}, context);
  gantry::unique(d, 4, d, context);
}
#elif MISUSE == 8
#include <gantry/sort.cuh>

void misuse(std::pair<int, int>* x, gantry::context_t& context) {
  gantry::sort(x, 4, x, std::less<>{}, context);
}
#elif MISUSE == 9
#include <thrust/iterator/permutation_iterator.h>
#include <thrust/iterator/reverse_iterator.h>
#include <thrust/iterator/tabulate_output_iterator.h>
#include <thrust/iterator/transform_input_output_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/iterator/transform_output_iterator.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/zip_function.h>
#if __has_include(<cuda/iterator>)
#include <cuda/iterator>
#endif

// The errors must name each of these, from 1 on.
template <int>
struct host_t {
  int operator()(int a) const { return a; }
  int operator()(std::int64_t /*a*/, int b) const { return b; }
};
template <int n>
struct derived_t : thrust::transform_iterator<host_t<n>, int*> {};
struct host_iterator_t : std::iterator_traits<int*> {
  int* item;
  int& operator*() const { return *item; }
  __host__ __device__ host_iterator_t& operator+=(std::ptrdiff_t n) { return item += n, *this; }
  __host__ __device__ host_iterator_t operator+(std::ptrdiff_t n) const { return {{}, item + n}; }
};
struct twice_t {
  __device__ cuda::std::tuple<int, int> operator()(int a) const { return {a, a}; }
};

void misuse(int* x, gantry::context_t& context) {
  const cuda::std::negate<> negate;
  const auto read = [&](auto in) { gantry::transform(in, 4, x, negate, context); };
  const auto write = [&](auto out) { gantry::transform(x, 4, out, negate, context); };
  const auto mapped = [&](auto f) { return thrust::make_transform_iterator(x, f); };

  read(mapped(host_t<1>{}));
  read(thrust::make_transform_iterator(thrust::make_reverse_iterator(mapped(host_t<2>{})), negate));
  read(thrust::make_permutation_iterator(mapped(host_t<3>{}), mapped(host_t<4>{})));
  read(thrust::make_transform_iterator(thrust::make_zip_iterator(x, mapped(host_t<5>{})),
                                       thrust::make_zip_function(host_t<6>{})));
  read(mapped(cuda::proclaim_return_type<int>(host_t<7>{})));
  read(derived_t<8>{});
  read(thrust::make_transform_input_output_iterator(x, host_t<9>{}, negate));
  write(thrust::make_transform_input_output_iterator(x, negate, host_t<10>{}));
  write(thrust::make_transform_output_iterator(thrust::make_transform_output_iterator(x, host_t<11>{}),
                                               negate));
  write(thrust::make_tabulate_output_iterator(host_t<12>{}));
  write(thrust::make_transform_output_iterator(
      thrust::make_zip_iterator(x, thrust::make_permutation_iterator(x, mapped(host_t<13>{}))), twice_t{}));
  read(thrust::make_transform_iterator(host_iterator_t{}, negate));
#if __has_include(<cuda/iterator>)
  read(cuda::strided_iterator(cuda::transform_iterator(x, host_t<14>{}), 2));
  read(cuda::zip_transform_iterator(host_t<15>{}, x, x));
  read(cuda::transform_iterator(cuda::zip_iterator(x, mapped(host_t<16>{})),
                                cuda::zip_function(host_t<17>{})));
  write(cuda::transform_output_iterator(cuda::permutation_iterator(x, mapped(host_t<18>{})), host_t<19>{}));
  write(cuda::make_tabulate_output_iterator(host_t<20>{}));
#endif
}
#endif
