// Built only where GANTRY_RMM_WHEELS is set.

#if __has_include(<rmm/device_buffer.hpp>)

#include <rmm/device_buffer.hpp>
#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/per_device_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>
#include <rmm/mr/statistics_resource_adaptor.hpp>

#include <gantry/alloc.hpp>
#include <gantry/interop/memory_resource.hpp>

#include "support/test.hpp"

using namespace gantry;

BOOST_AUTO_TEST_SUITE(with_rmm, *test::gpu_only())

BOOST_AUTO_TEST_CASE(rmm_draws_on_gantrys_pool) {
  caching_context_t context;
#include "snippets/interop/cuda_mr_and_rmm.inc"
  const auto sevens = fill('7', 1 << 20, context);
  {
    const rmm::device_buffer buffer(sevens.data(), sevens.size(), cuda::stream_ref(context.stream()));
    BOOST_TEST(context.stats().live == 2 << 20);
    const mem_t<char> back(1 << 20, context);
    gantry::copy(back.data(), static_cast<const char*>(buffer.data()), 1 << 20, context);
    BOOST_TEST(from_mem(back).back() == '7');
  }
  BOOST_TEST(context.stats().live == 1 << 20);
  rmm::mr::reset_current_device_resource();
}

BOOST_AUTO_TEST_CASE(gantry_draws_on_rmms_pool_even_in_a_capture) {
  const rmm::mr::statistics_resource_adaptor counted(
      rmm::mr::pool_memory_resource(rmm::mr::cuda_memory_resource(), 8 << 20, 8 << 20));
  allocator_context_t context(make_resource_allocator(counted));
  const auto out = fill(0, 256, context);
  BOOST_TEST(counted.get_bytes_counter().value == 1024);
  BOOST_CHECK_THROW(mem_t<char>(16 << 20, context), out_of_memory_t);

  const graph_t graph =
      capture(context, [&] { gantry::copy(out.data(), fill(5, 256, context).data(), 256, context); });
  const auto later = fill(9, 256, context);
  graph.replay();
  BOOST_TEST(from_mem(out)[255] == 5);
  BOOST_TEST(from_mem(later)[255] == 9);
}

BOOST_AUTO_TEST_SUITE_END()

#endif
