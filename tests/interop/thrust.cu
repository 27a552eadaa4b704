#include <thrust/device_vector.h>
#include <thrust/reduce.h>

#include <gantry/alloc.hpp>
#include <gantry/interop/thrust.cuh>

#include "support/contexts.hpp"
#include "support/stall.hpp"
#include "support/test.hpp"

using namespace gantry;
using namespace gantry::test;

namespace {

using vector_t = thrust::device_vector<int, thrust_allocator_t<int>>;

/// Thrust's default stream does not wait for this context's.
struct apart_t {
  detail::unique_stream_t stream = detail::make_stream(cudaStreamNonBlocking);
  caching_context_t context{{.stream = stream.get()}, {}};
};

}  // namespace

BOOST_FIXTURE_TEST_CASE(a_policy_uses_the_contexts_stream_and_memory, apart_t, *gpu_only()) {
  const auto x = fill(0, 1000, context);
  BOOST_TEST(thrust::reduce(thrust_policy(context), x.begin(), x.end()) == 0);
  const allocator_stats_t before = context.stats();
  const stall_t stall(context.stream(), std::chrono::milliseconds(50));
  set_bytes(x.data(), 0xff, 4000, context);
  BOOST_TEST(thrust::reduce(thrust_policy(context), x.begin(), x.end()) == -1000);
  BOOST_TEST(context.stats().allocations > before.allocations);
  BOOST_TEST(context.stats().live == before.live);
}

BOOST_FIXTURE_TEST_CASE(the_nosync_policy_does_not_wait, apart_t, *gpu_only()) {
  const auto x = fill(0, 1000, context);
  thrust::fill(thrust_policy_nosync(context), x.begin(), x.end(), 1);  // Loading the kernel may wait.
  stall_t stall(context.stream());
  thrust::fill(thrust_policy_nosync(context), x.begin(), x.end(), 2);
  BOOST_TEST(stall.holding());
  stall.release();
  BOOST_TEST(from_mem(x)[999] == 2);
}

BOOST_FIXTURE_TEST_CASE(a_vector_does_not_race_with_its_blocks_last_user, apart_t, *gpu_only()) {
  caching_context_t other({}, {});
  BOOST_TEST(vector_t(1024, 1, context).size() == 1024);  // Loading the kernel may wait.
  const stall_t stall(context.stream(), std::chrono::milliseconds(50));
  set_bytes(mem_t<int>(1024, context).data(), 0, 4096, context);
  vector_t vector(1024, 3, context);
  BOOST_TEST(context.stats().live == 4096);
  context.synchronize();
  BOOST_TEST(thrust::reduce(thrust_policy(context), vector.data().get(), vector.data().get() + 1024) == 3072);

  vector = vector_t(64, 4, other);
  BOOST_TEST(context.stats().live == 0);
  BOOST_TEST(other.stats().live == 256);
  BOOST_CHECK_THROW(vector.get_allocator().allocate(std::size_t{1} << 60), out_of_memory_t);
}

BOOST_AUTO_TEST_CASE(contexts_that_thrust_cannot_honour_are_refused) {
  host_context_t host;
  BOOST_CHECK_EXCEPTION(thrust_policy(host), std::invalid_argument, says("host context"));
  BOOST_CHECK_EXCEPTION(thrust_allocator_t<int>{host}, std::invalid_argument, says("host context"));
  if (!on_gpu()) return;
  small_context_t small;
  BOOST_CHECK_EXCEPTION(thrust_policy(small), std::invalid_argument, says("caps"));
}
