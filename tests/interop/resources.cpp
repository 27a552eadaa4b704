#include <gantry/interop/memory_resource.hpp>
#include <gantry/interop/pmr.hpp>

#include <cuda/version>

#include <numeric>
#include <vector>

#include "alloc/rig.hpp"
#include "support/contexts.hpp"

using namespace gantry;
using namespace gantry::test;

namespace {

using cuda::mr::device_accessible;
using cuda::mr::host_accessible;

#if CCCL_VERSION >= 3001000
template <class Resource, class... Properties>
constexpr bool is_resource = cuda::mr::resource_with<Resource, Properties...>;
using device_ref_t = cuda::mr::resource_ref<device_accessible>;
#else
template <class Resource, class... Properties>
constexpr bool is_resource = cuda::mr::async_resource_with<Resource, Properties...>;
using device_ref_t = cuda::mr::async_resource_ref<device_accessible>;
#endif

static_assert(is_resource<resource_t<>, device_accessible> && !is_resource<resource_t<>, host_accessible>);
static_assert(is_resource<resource_t<memory_space_host>, device_accessible, host_accessible>);
static_assert(is_resource<resource_t<memory_space_managed>, device_accessible, host_accessible>);

struct pooled_t : rig_t {
  std::size_t live(memory_space_t space = memory_space_device) const { return pool->stats(space).live; }

  std::shared_ptr<pool_t> pool = std::make_shared<pool_t>(pool_options_t{.limit = 64 * mib}, device);
};

}  // namespace

BOOST_AUTO_TEST_SUITE(resources)

BOOST_FIXTURE_TEST_CASE(a_resource_is_a_handle_to_its_allocator, pooled_t) {
  resource_t<memory_space_host> resource(pool);
  auto copy = resource;
  BOOST_TEST((copy == resource));
  BOOST_TEST((copy != resource_t<memory_space_host>(make_runtime_allocator(device))));
  void* const block = resource.allocate_sync(1024, 8);
  BOOST_TEST(live(memory_space_host) == 1024);
  copy.deallocate(block, 1024, 8);
  BOOST_TEST(live(memory_space_host) == 0);

  BOOST_CHECK_EXCEPTION(resource.allocate(8, 24), std::invalid_argument, says("power of two"));
  BOOST_CHECK_THROW(resource.allocate(128 * mib), std::bad_alloc);
  BOOST_CHECK_EXCEPTION(resource_t<>{nullptr}, std::invalid_argument, says("null allocator"));
}

BOOST_FIXTURE_TEST_CASE(a_resource_gives_any_alignment, pooled_t) {
  const stream_t stream(*this, *pool);
  const cuda::stream_ref ref(static_cast<cudaStream_t>(stream));
  void* const odd = stream.alloc(256);
  for (const std::size_t alignment : {512, 4096, 2 << 20}) {
    void* const block = resource_t<>(pool).allocate(ref, 1000, alignment);
    BOOST_TEST(reinterpret_cast<std::uintptr_t>(block) % alignment == 0);
    void* const next = stream.alloc(256);
    BOOST_TEST(next >= static_cast<void*>(static_cast<char*>(block) + 1000));
    stream.free(next);
    resource_t<>(pool).deallocate(ref, block, 1000, alignment);
    BOOST_TEST(live() == 256);
  }
  BOOST_CHECK_THROW(resource_t<>(pool).allocate(ref, SIZE_MAX - 100, 4096), std::bad_alloc);
  stream.free(odd);
}

BOOST_FIXTURE_TEST_CASE(a_synchronous_block_is_ready_for_any_stream, pooled_t, *gpu_only()) {
  resource_t<> resource(pool);
  const stream_t stream(*this, *pool);
  void* const old = resource.allocate_sync(64 * mib);
  stall(cudaStreamLegacy);
  write(old, mib, 1, cudaStreamLegacy);
  resource.deallocate_sync(old, 64 * mib);
  void* const block = resource.allocate_sync(64 * mib);
  write(block, mib, 2, stream);
  finish();
  BOOST_TEST(holds(block, mib, 2, stream));
  resource.deallocate_sync(block, 64 * mib);
}

// Through CCCL's type-erased reference, so both directions speak this CCCL's spelling.
BOOST_FIXTURE_TEST_CASE(stream_order_survives_the_round_trip, pooled_t) {
  resource_t<> resource(pool);
  const auto allocator = make_resource_allocator(device_ref_t(resource), device);
  const stream_t first(*this, *allocator);
  const stream_t second(*this, *allocator);
  void* const result = first.alloc(mib);
  void* const source = first.written(mib, 1);
  BOOST_TEST(live() == 2 * mib);
  second.free(second.written(8 * mib, 0));  // Growth takes time.

  stall(first, std::chrono::seconds(2));
  copy(result, source, mib, first);
  first.free(source);
  BOOST_TEST(is_stalled());
  void* const other = second.written(mib, 2);
  finish();
  BOOST_TEST(holds(result, mib, 1, first));
  second.free(other);
  first.free(result);
  BOOST_TEST(live() == 0);
  BOOST_CHECK_THROW(first.alloc(128 * mib), out_of_memory_t);
}

BOOST_AUTO_TEST_CASE(pmr_containers_hold_memory_that_both_sides_reach) {
  for_each_context([](context_t& context) {
    for (const memory_space_t space : {memory_space_host, memory_space_managed}) {
      pmr_resource_t resource(context, space);
      std::pmr::vector<int> items(1000, &resource);
      std::iota(items.begin(), items.end(), 0);
      if (on_gpu()) {
        cudaPointerAttributes found{};
        check(cudaPointerGetAttributes(&found, items.data()), "cudaPointerGetAttributes");
        BOOST_TEST(found.type == (space == memory_space_host ? cudaMemoryTypeHost : cudaMemoryTypeManaged));
      }
      const mem_t<int> copied(1000, context);
      gantry::copy(copied.data(), items.data(), 1000, context);
      BOOST_TEST(from_mem(copied)[999] == 999);
      BOOST_TEST((resource == pmr_resource_t(context, space)));
      BOOST_TEST((resource != *std::pmr::new_delete_resource()));
      const misuse_log_t log;
      void* const page = resource.allocate(8, 4096);
      BOOST_TEST(reinterpret_cast<std::uintptr_t>(page) % 4096 == 0);
      resource.deallocate(page, 8, 4096);
      BOOST_TEST(log.messages.empty());
    }
    BOOST_CHECK_EXCEPTION(pmr_resource_t(context, memory_space_device), std::invalid_argument,
                          says("pinned or managed"));
  });
}

BOOST_AUTO_TEST_SUITE_END()
