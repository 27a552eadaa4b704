// These read or use up the card's free memory, so nothing else may run beside them.

#include <deque>
#include <functional>

#include <gantry/alloc.hpp>

#include "support/test.hpp"
#include "work.hpp"

using namespace gantry;
using namespace gantry::test;

namespace {

constexpr std::size_t mib = 1 << 20;

/// Takes all that cudaMalloc will give.
class hog_t {
 public:
  hog_t() {
    for (std::size_t bytes = std::size_t{1} << 36; bytes >= 512;) {
      void* block = nullptr;
      cudaMalloc(&block, bytes) == cudaSuccess ? void(blocks_.emplace_back(block)) : void(bytes /= 2);
    }
    cudaGetLastError();
  }

 private:
  std::vector<std::unique_ptr<void, detail::destroy_with_t<cudaFree>>> blocks_;
};

}  // namespace

BOOST_AUTO_TEST_CASE(memory_that_a_pool_has_cached_serves_everything_else) {
  const std::vector<std::function<bool(context_t&)>> uses{
      [](context_t& context) { return primitives_work(fork_t(context, 32)[31]); },
      [](context_t& /*context*/) {
        std::deque<caching_context_t> others(16);
        return primitives_work(others.back());
      },
      [](context_t& /*context*/) {
        caching_context_t with_own_pool({}, {});
        return primitives_work(with_own_pool, 10'000'000);
      },
      [](context_t& /*context*/) {
        standard_context_t standard;
        return primitives_work(standard, 10'000'000);
      },
      [](context_t& context) {
        const numbers_t numbers(1'000'000, context);
        capture(context, [&] {
          count_from(1, numbers, context);
          prefix_sums(numbers, numbers, context);
        }).replay();
        return are_prefix_sums(from_mem(numbers), 1);
      }};
  for (std::size_t use = 0; use < uses.size(); ++use) {
    caching_context_t context;
    const mem_t<char> live(4 * mib, context);
    context.free(context.alloc(1024 * mib, memory_space_device), memory_space_device);
    const hog_t hog;
    BOOST_TEST_CONTEXT("use " << use) BOOST_CHECK_NO_THROW(BOOST_TEST(uses[use](context)));
  }
}

BOOST_AUTO_TEST_CASE(trim_returns_the_workspaces_of_dead_contexts) {
  caching_context_t survivor;
  {
    std::deque<caching_context_t> contexts(400);
    for (context_t& context : contexts) BOOST_TEST_REQUIRE(primitives_work(context, 20'000));
  }
  const std::size_t before = device_info().free_memory() + survivor.stats().reserved;
  survivor.trim();
  BOOST_TEST(device_info().free_memory() > before + 180 * mib);
}
