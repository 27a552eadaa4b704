// What lasts between calls, and what goes on beside them: repeatability, streams and failures.

#include <cmath>
#include <limits>
#include <memory>
#include <thread>

#include "kernels/checks.cuh"
#include "support/graphs.hpp"
#include "support/stall.hpp"

using namespace gantry;
using namespace gantry::test;
using cuda::std::plus;
using std::int64_t, std::uint32_t;

namespace {

struct add_t {  // Takes the order-keeping path.
  static constexpr bool runs_on_host = true;
  __host__ __device__ float operator()(float a, float b) const { return a + b; }
};

/// A checksum of bits and their places.
struct fingerprint_t {
  static constexpr bool runs_on_host = true;
  const uint32_t* bits;
  __host__ __device__ uint32_t operator()(int64_t i) const {
    return bits[i] * static_cast<uint32_t>(2 * i + 1);
  }
};

struct one_t {
  __device__ int64_t operator()(int64_t /*index*/) const { return 1; }
};

/// Keeps the last item that it is given, so a scan past 2^32 items needs no memory.
struct last_item_t {
  struct sink_t {
    int64_t* place;
    __device__ void operator=(int64_t item) const {  // NOLINT(*-unconventional-assign-operator)
      if (place != nullptr) *place = item;
    }
  };
  int64_t* place;
  int64_t distance;
  __host__ __device__ last_item_t operator+(int64_t step) const { return {place, distance - step}; }
  __device__ sink_t operator[](int64_t index) const { return {index == distance ? place : nullptr}; }
};

/// Counts what goes through `alloc`, and fails the allocation numbered `failing`.
class watched_context_t : public bare_context_t {
 public:
  void* alloc(std::size_t bytes, memory_space_t space) override {
    if (allocations++ == failing) throw out_of_memory_t(space, {.requested = bytes});
    ++live;
    largest = std::max(largest, bytes);
    return bare_context_t::alloc(bytes, space);
  }
  void free(void* block, memory_space_t space) override {
    --live;
    bare_context_t::free(block, space);
  }

  int allocations = 0;
  int failing = -1;
  int live = 0;
  std::size_t largest = 0;
};

__global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

/// Fills every SM for about a millisecond at a time.
void hog(context_t& context, int launches) {
  for (int i = 0; i < launches; ++i)
    spin<<<context.props().multiProcessorCount * 3, 512, 0, context.stream()>>>(2'000'000);
}

/// Scans `count` ones in place, and checks the sum of the results.
bool ranks_are_right(const mem_t<int>& ones, context_t& context) {
  const int64_t count = std::ssize(ones);
  inclusive_scan(ones, ones, context);
  return reduce(ones, int64_t{0}, context) == count * (count + 1) / 2;
}

/// Calls that each read what the one before wrote and overwrite what it read, with no wait between them.
void stir(const mem_t<uint32_t>& items, const mem_t<uint32_t>& spare, context_t& context) {
  uint32_t* const a = items.data();
  uint32_t* const b = spare.data();
  const int64_t count = std::ssize(items);
  inclusive_scan(a, count, b, plus<>{}, context);
  exclusive_scan(b, count, a, 1U, plus<>{}, context);
  reduce(a + 1, count - 1, a, 2U, plus<>{}, context);
  reduce(a, count - 1, a + count - 1, 3U, plus<>{}, context);
  gantry::transform(a + 1, a, count - 1, b, std::bit_xor<>{}, context);
  reduce(b, 0, b + count - 1, 4U, plus<>{}, context);
  transform_inclusive_scan(fingerprint_t{b}, count, a, plus<>{}, context);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(state)

BOOST_AUTO_TEST_CASE(floats_give_the_same_bits_beside_a_busy_stream) {
  constexpr int count = 1 << 24;
  std::vector<float> items;
  double exact = 0;
  double size = 0;
  for (const std::int32_t bits : random_items<std::int32_t>(count + 1, 5)) {
    items.push_back(std::ldexp(static_cast<float>(bits >> 8), (bits & 31) - 40));
  }
  for (int i = 1; i <= count; ++i) exact += items[i], size += std::abs(items[i]);

  for_each_context([&](context_t& context) {
    const auto offset = to_mem(items, context);
    const mem_t<float> aligned(count, context);
    copy(aligned.data(), offset.data() + 1, count, context);
    const mem_t<float> out(count, context);
    const auto results = [&](const float* in) {
      inclusive_scan(in, count, out.data(), plus<>{}, context);
      const fingerprint_t bits{reinterpret_cast<const uint32_t*>(out.data())};
      return std::tuple(reduce(in, count, 0.0F, plus<>{}, context), reduce(in, count, 0.0F, add_t{}, context),
                        transform_reduce(bits, count, 0U, plus<>{}, context));
    };
    const auto first = results(aligned.data());
    for (const float sum : {std::get<0>(first), std::get<1>(first), from_mem(out).back()}) {
      BOOST_TEST(std::abs(sum - exact) < size * 1e-6);
    }
    const auto other = on_gpu() ? std::make_unique<bare_context_t>() : nullptr;
    for (int run = 0; run < (on_gpu() ? 100 : 3); ++run) {
      if (other && run % 4 == 0) hog(*other, 1);
      BOOST_TEST((results(run % 2 == 0 ? offset.data() + 1 : aligned.data()) == first));
    }
  });
}

BOOST_AUTO_TEST_CASE(each_call_sees_all_that_the_one_before_wrote, *gpu_only()) {
  constexpr int rounds = 20;
  for (const int count : {3'001, 90'001, 1'500'001}) {
    const auto items = random_items<uint32_t>(count, count);
    host_context_t host;
    const auto expected = to_mem(items, host);
    for (int round = 0; round < rounds; ++round) stir(expected, mem_t<uint32_t>(count, host), host);

    for_each_context([&](context_t& context) {
      const mem_t<uint32_t> spare(count, context);
      for (const bool in_graph : {false, true}) {
        const auto stirred = to_mem(items, context);
        const auto work = [&] {
          for (int round = 0; round < rounds; ++round) stir(stirred, spare, context);
        };
        in_graph ? capture(context, work).replay() : work();
        BOOST_TEST(first_difference(from_mem(stirred), from_mem(expected)) == -1);
      }
    });
  }
}

BOOST_AUTO_TEST_CASE(a_reduce_gathers_only_from_blocks_that_had_items, *gpu_only()) {
  bare_context_t context;
  const auto ones = fill(1.0F, 16'000'000, context);
  for (int count = 20'000; count < std::ssize(ones); count += count / 8) {
    BOOST_TEST(reduce(ones.data(), count, 0.0F, add_t{}, context) == static_cast<float>(count));
  }
}

BOOST_AUTO_TEST_CASE(counts_past_32_bits, *gpu_only()) {
  watched_context_t context;
  const mem_t<int64_t> results(2, context);
  for (const int64_t count : {(int64_t{1} << 31) - 1, int64_t{1} << 31, (int64_t{1} << 32) + 1}) {
    BOOST_TEST(transform_reduce(one_t{}, count, 0, plus<>{}, context) == count);
    transform_exclusive_scan(one_t{}, count, last_item_t{results.data(), count - 1}, 0, plus<>{},
                             results.data() + 1, context);
    BOOST_TEST(from_mem(results) == (std::vector{count - 1, count}));
  }
  BOOST_TEST(context.largest < 16 << 20);

  constexpr int64_t count = (int64_t{1} << 32) + 1;
  const auto bytes = fill<std::uint8_t>(1, count, context);
  BOOST_TEST(reduce(bytes, int64_t{0}, context) == count);
  inclusive_scan(bytes, bytes, context);
  gantry::transform(bytes, bytes, std::bit_not<>{}, context);
  BOOST_TEST(reduce(bytes, int64_t{0}, context) == (count / 256) * (255 * 128) + 254);
}

BOOST_AUTO_TEST_CASE(scans_on_32_streams_beside_a_hog, *gpu_only()) {
  bare_context_t other;
  std::vector<standard_context_t> contexts(32);
  std::vector<mem_t<int>> buffers(32);
  for (int i = 0; i < 32; ++i) buffers[i] = fill(1, 3'000'000, contexts[i]);
  hog(other, 20);
  for (const auto& ones : buffers) inclusive_scan(ones, ones, ones.context());
  for (const auto& ranks : buffers)
    BOOST_TEST(reduce(ranks, int64_t{0}, ranks.context()) == 4'500'001'500'000);
}

BOOST_AUTO_TEST_CASE(a_context_whose_stream_changes, *gpu_only()) {
  struct switching_context_t : standard_context_t {
    cudaStream_t stream() override { return chosen != nullptr ? chosen : standard_context_t::stream(); }
    cudaStream_t chosen = nullptr;
  } context;
  bare_context_t other;
  std::vector<mem_t<int>> buffers(8);
  for (auto& ones : buffers) ones = fill(1, 4'000'000, context);
  context.synchronize();
  for (int i = 0; i < 8; ++i) {
    context.chosen = i % 2 == 0 ? nullptr : other.stream();
    inclusive_scan(buffers[i], buffers[i], context);
  }
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  for (const auto& ranks : buffers) BOOST_TEST(reduce(ranks, int64_t{0}, context) == 8'000'002'000'000);
}

BOOST_AUTO_TEST_CASE(launches_fit_what_the_context_reports, *gpu_only()) {
  small_context_t small;
  cramped_context_t cramped;
  standard_context_t capped({.max_sms = 4});
  for (context_t* context : std::initializer_list<context_t*>{&small, &cramped, &capped}) {
    const auto ones = fill(1, 3'000'000, *context);
    const graph_t graph = capture(*context, [&] {
      reduce(ones.data() + 1, 2'999'999, ones.data(), 0, plus<>{}, *context);
      reduce(ones.data() + 1, 2'999'999, ones.data(), 0, times_t{}, *context);
      inclusive_scan(ones, ones, *context);
      transform(ones, ones, std::negate<>{}, *context);
    });
    const auto launches = launches_of(graph.graph());
    BOOST_TEST(launches.size() == 4);
    for (const launch_plan_t& plan : launches) {
      const unsigned on_four_sms = 4 * context->props().maxThreadsPerMultiProcessor / plan.block.x;
      BOOST_TEST(plan.grid.x <= (context == &small ? on_four_sms : context == &capped ? 4 : 600));
      BOOST_TEST(static_cast<int>(plan.block.x) <= context->props().maxThreadsPerBlock);
      BOOST_TEST(plan.shared_bytes <= context->props().sharedMemPerBlockOptin);
    }
  }
  cramped_context_t too_few(31);
  BOOST_CHECK_EXCEPTION(reduce(mem_t<int>(5, too_few), too_few), std::invalid_argument, says("32 threads"));
}

BOOST_AUTO_TEST_CASE(properties_filled_in_by_hand, *gpu_only()) {
  struct sparse_context_t : standard_context_t {
    const cudaDeviceProp& props() const override { return few; }
    cudaDeviceProp few{};
  } context;
  context.few.sharedMemPerBlock = 49'152;
  context.few.maxThreadsPerBlock = 1024;
  BOOST_TEST(ranks_are_right(fill(1, 100'000, context), context));
}

BOOST_AUTO_TEST_CASE(an_sm_count_is_filled_with_blocks, *gpu_only()) {
  small_context_t context;
  const auto ones = fill(1, 3'000'000, context);
  const graph_t graph = capture(context, [&] { gantry::transform(ones, ones, std::negate<>{}, context); });
  BOOST_TEST(launches_of(graph.graph()).at(0).grid.x > 4U);
}

BOOST_AUTO_TEST_CASE(scratch_for_a_huge_input_may_fail_and_a_retry_is_right, *gpu_only()) {
  constexpr int64_t count = int64_t{1} << 30;
  watched_context_t context;
  const auto last = fill<int64_t>(0, 1, context);
  const auto scan = [&] {
    transform_inclusive_scan(one_t{}, count, last_item_t{last.data(), count - 1}, plus<>{}, context);
  };
  context.failing = context.allocations;
  BOOST_CHECK_THROW(scan(), out_of_memory_t);
  BOOST_TEST((context.live == 1 && cudaPeekAtLastError() == cudaSuccess));
  capture(context, scan).replay();
  BOOST_TEST(last.at(0) == count);
}

BOOST_AUTO_TEST_CASE(an_error_that_the_caller_ignored_is_not_ours, *gpu_only()) {
  for_each_context([](context_t& context) {
    const auto ones = fill(1, 100'000, context);
    BOOST_TEST(cudaSetDevice(-1) != cudaSuccess);
    BOOST_TEST(ranks_are_right(ones, context));
    BOOST_TEST(cudaGetLastError() == cudaErrorInvalidDevice);
  });
}

BOOST_AUTO_TEST_CASE(new_threads_and_per_thread_streams, *gpu_only()) {
  for (cudaStream_t stream : {cudaStreamLegacy, cudaStreamPerThread}) {
    standard_context_t made_elsewhere({.stream = cudaStreamLegacy});
    bool right = false;
    std::thread([&] {
      right = ranks_are_right(fill(1, 100'000, made_elsewhere), made_elsewhere);
      standard_context_t own({.stream = stream});
      right = right && ranks_are_right(fill(1, 100'000, own), own);
    }).join();
    BOOST_TEST(right);
  }
}

BOOST_AUTO_TEST_CASE(all_work_goes_to_the_contexts_stream_without_waiting, *gpu_only()) {
  bare_context_t owner;
  standard_context_t context({.stream = owner.stream()});

  for (cudaStream_t held : {context.stream(), cudaStreamLegacy}) {
    stall_t stall(held);
    const auto ones = fill(1, 100'000, context);
    inclusive_scan(ones, ones, context);
    BOOST_TEST(stall.holding());
    if (held == context.stream()) stall.release();
    BOOST_TEST(from_mem(ones).back() == 100'000);
    BOOST_TEST(stall.holding() == (held == cudaStreamLegacy));
    stall.release();
  }
}

BOOST_AUTO_TEST_SUITE_END()
