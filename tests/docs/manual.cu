// Runs the manual's snippets. A case declares the names that its snippet takes for granted, and checks the
// result.

#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <cub/device/device_select.cuh>

#include <filesystem>
#include <iostream>
#include <optional>
#include <vector>

#include <gantry/alloc.hpp>
#include <gantry/interop/pmr.hpp>
#include <gantry/interop/thrust.cuh>
#include <gantry/sort.cuh>
#if __has_include(<gantry/c.h>)
#include <gantry/c.h>
#endif

#include "support/test.hpp"

using gantry::from_mem;
using gantry::test::gpu_only;
using ints_t = std::vector<int>;

namespace {

constexpr int n = 1000;

struct on_any_t {
  std::unique_ptr<gantry::context_t> owned =
      gantry::test::on_gpu() ? gantry::make_context() : std::make_unique<gantry::host_context_t>();
  gantry::context_t& context = *owned;
  gantry::mem_t<int> x = gantry::fill(1, n, context);
};

struct on_gpu_t {
  gantry::caching_context_t context{{}, {}};
  gantry::mem_t<int> x = gantry::fill(1, n, context);
};

struct is_positive_t {
  static constexpr bool runs_on_host = true;
  __host__ __device__ bool operator()(int item) const { return item > 0; }
};

struct halve_t {
  __device__ int operator()(int item) const { return item / 2; }
};

__global__ void scale(float* x, int count, float factor) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) x[i] *= factor;
}

bool wrote_trace() { return std::filesystem::remove("job.csv"); }

}  // namespace

// An extended lambda may not be in a test case, whose body is a member of a local fixture.
void multiply(const float* values, const int* columns, const int* row_offsets, const float* x,
              float* y,  // NOLINT
              gantry::context_t& context) {
  const int rows = 2;
  const int nonzeros = 3;
#include "snippets/segments/segments.inc"
}

std::int64_t raise_the_head(const gantry::mem_t<int>& x, gantry::context_t& context) {
#include "snippets/contexts/buffers_and_copies.inc"
  return sum;
}

#include "snippets/tutorial/call_primitives.inc"

BOOST_FIXTURE_TEST_CASE(views, on_any_t) { BOOST_TEST(raise_the_head(x, context) == 20); }

BOOST_FIXTURE_TEST_CASE(the_tutorial_on_any_context, on_any_t) {
  const auto readings = gantry::to_mem(ints_t{91, 5, 99}, context);
  const gantry::mem_t<int> peak(1, context);
#include "snippets/tutorial/derive_a_context.inc"
#include "snippets/tutorial/time_it.inc"
  BOOST_TEST(peak.at(0) == 190);
  BOOST_TEST(profiler.report().rows.size() == 3);
}

BOOST_FIXTURE_TEST_CASE(profiling, on_any_t) {
#include "snippets/timing/profiles.inc"
  BOOST_TEST(profile["inclusive_scan"].calls == 1);
}

BOOST_AUTO_TEST_CASE(contexts) {
#include "snippets/contexts/top.inc"
  BOOST_TEST(from_mem(x).back() == n);
}

BOOST_FIXTURE_TEST_CASE(counts_on_the_device, on_any_t) {
  gantry::set_bytes(x.data(), 0xff, 40, context);
  const is_positive_t is_positive;
  const gantry::mem_t<std::int64_t> kept(1, context);
  const gantry::mem_t<int> sum(1, context);
#include "snippets/primitives/counts_on_the_device.inc"
  BOOST_TEST(from_mem(sum)[0] == n - 10);
}

BOOST_FIXTURE_TEST_CASE(sparse_product, on_any_t) {
  const auto values = gantry::to_mem(std::vector{1.0F, 2.0F, 3.0F}, context);
  const auto y = gantry::fill(0.0F, 2, context);
  multiply(values.data(), gantry::to_mem(ints_t{0, 2, 1}, context).data(),
           gantry::to_mem(ints_t{0, 2, 3}, context).data(), values.data(), y.data(), context);
  BOOST_TEST(from_mem(y) == (std::vector{7.0F, 6.0F}));
}

BOOST_FIXTURE_TEST_CASE(sorting, on_any_t) {
  auto keys = gantry::to_mem(ints_t{30, 10, 20}, context);
  auto values = gantry::to_mem(ints_t{3, 1, 2}, context);
#include "snippets/sorting/top.inc"
  BOOST_TEST(from_mem(values) == (ints_t{1, 2, 3}));
}

BOOST_FIXTURE_TEST_CASE(top_k, on_any_t) {
  const auto scores = gantry::to_mem(std::vector{0.5F, 2.0F, 0.25F, 4.0F, 1.0F}, context);
#include "snippets/top_k/top.inc"
  BOOST_TEST(from_mem(where) == (ints_t{3, 1, 4}));
}

BOOST_FIXTURE_TEST_CASE(forks, on_any_t) {
  const int tasks = 4;
  const auto work = [&](int task, gantry::context_t& sibling) {
    gantry::set_bytes(x.data() + task, 0, 4, sibling);
  };
#include "snippets/streams/forks.inc"
  BOOST_TEST(std::ranges::count(from_mem(x), 0) == tasks);
}

BOOST_FIXTURE_TEST_CASE(timers, on_any_t) {
  const gantry::mem_t<int> y(n, context);
#include "snippets/timing/scopes.inc"
  BOOST_TEST((copying > 0 && copying <= seconds));
}

BOOST_FIXTURE_TEST_CASE(measuring, on_any_t) {
  const auto work = [](gantry::context_t& on) { gantry::fill(0, n, on); };
#include "snippets/timing/repeats.inc"
  BOOST_TEST(timing.median > 0);
}

BOOST_FIXTURE_TEST_CASE(pmr, on_any_t) {
#include "snippets/interop/std_pmr.inc"
  BOOST_TEST(from_mem(x) == ints_t(n, 7));
}

BOOST_AUTO_TEST_SUITE(with_a_gpu, *gpu_only())

BOOST_AUTO_TEST_CASE(the_tutorial) {
#include "snippets/tutorial/call_primitives_2.inc"
  BOOST_TEST(peak.at(0) == 8'550'000);
#include "snippets/tutorial/capture_a_graph.inc"
  BOOST_TEST(peak.at(0) == 95'000'000);
}

BOOST_AUTO_TEST_CASE(sharing_a_card) {
#include "snippets/sharing/partitions.inc"
#include "snippets/sharing/priorities.inc"
  BOOST_TEST(small.props().multiProcessorCount + bulk.props().multiProcessorCount ==
             urgent.props().multiProcessorCount);
}

BOOST_FIXTURE_TEST_CASE(loops, on_gpu_t) {
  const halve_t halve;
  const auto largest = gantry::fill(0, 1, context);
  x.fill(1000);
#include "snippets/streams/loops.inc"
  graph.replay();
  BOOST_TEST(from_mem(x) == ints_t(n, 0));
}

BOOST_AUTO_TEST_CASE(choosing_an_allocator) {
#include "snippets/allocators/top.inc"
  BOOST_TEST(shared.allocator() != capped.allocator());
  const gantry::mem_t<int> block(n, checked);
  BOOST_TEST(shared.stats().live > n * sizeof(int));
}

BOOST_AUTO_TEST_CASE(stacking) {
#include "snippets/allocators/stacking.inc"
  BOOST_CHECK_THROW(allocator->alloc((1 << 30) + 1, gantry::memory_space_device, nullptr),
                    gantry::out_of_memory_t);
  BOOST_TEST(wrote_trace());
}

BOOST_FIXTURE_TEST_CASE(declaring_a_use, on_gpu_t) {
  auto& owner = context;
  gantry::caching_context_t other;
  const gantry::mem_t<int> result(n, other);
  owner.synchronize();
#include "snippets/allocators/streams.inc"
  BOOST_TEST(from_mem(result) == ints_t(n, 1));
}

BOOST_AUTO_TEST_CASE(running_out) {
  gantry::caching_context_t context({}, {.limit = 4 << 20});
  struct cache_t {
    bool evict_one() { return !std::exchange(held, {}).empty(); }
    gantry::mem_t<char> held;
  } cache{{3 << 20, context}};
#include "snippets/allocators/running_out.inc"
  const gantry::mem_t<char> block(3 << 20, context);
  BOOST_TEST(cache.held.empty());
}

BOOST_AUTO_TEST_CASE(sharing_with_another_process) {
#include "snippets/allocators/sharing_with_another_process.inc"
  const gantry::mem_t<int> next(n, context);
  BOOST_TEST(gantry::export_block(next.data()).offset >= handle.offset + n * sizeof(int));
}

BOOST_AUTO_TEST_CASE(writing_an_allocator) {
#include "snippets/allocators/writing_one.inc"
  gantry::allocator_context_t context(std::make_shared<async_allocator_t>());
  BOOST_TEST(from_mem(gantry::fill(1, n, context)) == ints_t(n, 1));
}

BOOST_AUTO_TEST_CASE(tracing) {
#include "snippets/traces/recording.inc"
  BOOST_TEST(wrote_trace());
}

BOOST_AUTO_TEST_CASE(devices) {
#include "snippets/devices/top.inc"
  BOOST_TEST(context.props().multiProcessorCount > 0);
}

BOOST_AUTO_TEST_CASE(launching_under_caps) {
#include "snippets/launching/caps.inc"
  const auto x = gantry::fill(3.0F, n, context);
#include "snippets/launching/top.inc"
  BOOST_TEST(from_mem(x) == std::vector(n, 6.0F));
}

BOOST_FIXTURE_TEST_CASE(graphs, on_gpu_t) {
  const gantry::mem_t<int> total(1, context);
#include "snippets/streams/graphs.inc"
  BOOST_TEST(from_mem(total)[0] == n * (n + 1) / 2);
}

BOOST_FIXTURE_TEST_CASE(rows_of_one_length, on_any_t) {
  const int columns = 3;
  const auto matrix = gantry::to_mem(std::vector<float>{1, 2, 3, 4, 5, 6}, context);
  const gantry::mem_t<float> sums(2, context);
#include "snippets/segments/rows_of_one_length.inc"
  BOOST_TEST(gantry::from_mem(sums) == (std::vector<float>{6, 15}));
}

// An extended lambda may not be in a test case.
void bulk_remove(const int* in, int count, const int* places, int k, int* offsets, int* out,  // NOLINT
                 gantry::context_t& context) {
#include "snippets/migrating/bulk_remove.inc"
}

void bulk_insert(const int* in, int count, const int* places, const int* values, int k,
                 int* offsets,  // NOLINT
                 int* out,      // NOLINT
                 gantry::context_t& context) {
#include "snippets/migrating/bulk_insert.inc"
}

void create_work(const int* offsets, int segments, int count, int* next, int* parents,
                 int capacity,  // NOLINT
                 gantry::context_t& context) {
  const auto children_of = GANTRY_LAMBDA(int segment, int rank) { return segment + rank; };
  const auto visit_child = GANTRY_LAMBDA(int i, int parent, int /*rank*/) { parents[i] = parent; };
#include "snippets/migrating/work_creation.inc"
}

BOOST_FIXTURE_TEST_CASE(recipes_from_moderngpu, on_any_t) {
  const auto in = gantry::to_mem(ints_t{10, 11, 12, 13, 14}, context);
  const auto places = gantry::to_mem(ints_t{0, 2, 3}, context);
  const gantry::mem_t<int> offsets(6, context);
  const gantry::mem_t<int> out(8, context);
  bulk_remove(in.data(), 5, places.data(), 3, offsets.data(), out.data(), context);
  BOOST_TEST(from_mem(out.slice(0, 2)) == (ints_t{11, 14}));
  bulk_insert(in.data(), 5, places.data(), places.data(), 3, offsets.data(), out.data(), context);
  BOOST_TEST(from_mem(out) == (ints_t{0, 10, 11, 2, 12, 3, 13, 14}));
  create_work(gantry::to_mem(ints_t{0, 2, 4}, context).data(), 2, 4, offsets.data(), out.data(), 8, context);
  BOOST_TEST(from_mem(out.slice(0, 4)) == (ints_t{1, 2, 3, 3}));
}

BOOST_FIXTURE_TEST_CASE(grouping, on_any_t) {
  const auto keys = gantry::to_mem(ints_t{2, 1, 2}, context);
  const auto values = gantry::to_mem(ints_t{3, 4, 5}, context);
#include "snippets/grouping/top.inc"
  BOOST_TEST(from_mem(values.slice(0, groups)) == (ints_t{4, 8}));
}

BOOST_FIXTURE_TEST_CASE(searching, on_any_t) {
  const auto needles = gantry::to_mem(ints_t{5, 1, 3}, context);
  const auto keys = gantry::to_mem(ints_t{1, 3, 3}, context);
  const gantry::mem_t<int> places(3, context);
#include "snippets/searching/search.inc"
  BOOST_TEST(from_mem(places) == (ints_t{3, 0, 1}));

  const auto& left = needles;
  const auto& right = keys;
  const gantry::mem_t<gantry::match_t> matches(2, context);
  const gantry::mem_t<std::int64_t> matched(1, context);
#include "snippets/searching/join.inc"
  BOOST_TEST(matched.at(0) == 3);
  BOOST_TEST(gantry::reduce(x.data(), written, 0, cuda::std::plus<>{}, context) == 2);
}

BOOST_FIXTURE_TEST_CASE(any_cub_algorithm, on_gpu_t) {
  const gantry::mem_t<int> result(n + 1, context);
  const int* const in = x.data();
  int* const kept = result.data();
  int* const out = kept + 1;
  const int count = n;
#include "snippets/sorting/any_other_cub_algorithm.inc"
  BOOST_TEST(from_mem(result)[0] == 1);
}

BOOST_FIXTURE_TEST_CASE(thrust_on_a_context, on_gpu_t) {
#include "snippets/interop/thrust.inc"
  BOOST_TEST(sum == n);
}

#if __has_include(<gantry/c.h>)
BOOST_AUTO_TEST_CASE(the_c_library_draws_on_the_shared_pool) {
  gantry::caching_context_t context;
  cudaStream_t const stream = context.stream();
  const std::size_t before = context.stats().allocations;
#include "snippets/python/from_c.inc"
  BOOST_TEST(context.stats().allocations == before + 1);
  BOOST_TEST(gantry_free(block) == gantry_refused);
}
#endif

BOOST_AUTO_TEST_SUITE_END()
