// The tile state: one launch everywhere, over many replays, and past the wrap of its epochs.

#include <limits>
#include <memory>

#include <gantry/alloc.hpp>

#include "kernels/checks.cuh"
#include "support/graphs.hpp"

using namespace gantry;
using namespace gantry::test;
using cuda::std::plus;
using std::int64_t, std::uint32_t, std::uint64_t;

namespace {

struct is_odd_t {
  __device__ bool operator()(uint32_t item) const { return item % 2 == 1; }
};

struct read_t {
  const uint32_t* round;
  __device__ uint32_t operator()(int64_t /*index*/) const { return *round; }
};
struct tally_t {
  uint32_t* n;
  __device__ void operator()(int64_t /*index*/) const { ++n[0], n[3] += n[2]; }
};

/// Adds 1 to `round` and the sum of the odd prefix sums of as many `round`s to `total`, so that each run of
/// it posts other numbers than the last.
class rounds_t {
 public:
  rounds_t(int count, context_t& owner) : items_(count, owner), numbers_(fill(0U, 4, owner)) {}

  void queue(context_t& context) const {
    uint32_t* const n = numbers_.data();
    transform_inclusive_scan(read_t{n}, items_.size(), items_.data(), plus<>{}, context);
    compact(items_, items_, is_odd_t{}, numbers_.slice(1, 1), context);
    reduce(items_.data(), count_at(n + 1, std::ssize(items_)), n + 2, 0U, plus<>{}, context);
    gantry::transform(tally_t{n}, 1, context);
  }

  bool is_right_after(uint32_t runs) const {
    const auto odd = static_cast<uint32_t>((items_.size() + 1) / 2);
    const std::vector<uint32_t> numbers = from_mem(numbers_);
    return numbers[0] == runs && numbers[3] == (runs / 2) * (runs / 2) * odd * odd;
  }

 private:
  mem_t<uint32_t> items_;
  mem_t<uint32_t> numbers_;  // The round, the number kept, their sum, and the total.
};

/// The first item takes long, so that later tiles look back before its tile has posted.
struct slow_start_t {
  uint32_t item;

  __device__ uint32_t operator()(int64_t index) const {
    for (const long long start = clock64(); index == 0 && clock64() - start < 500'000;) {
    }
    return item;
  }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(replays, *gpu_only())

BOOST_AUTO_TEST_CASE(a_graph_has_one_node_for_each_call) {
  const auto check_nodes = [](context_t& context) {
    for (const int count : {100, 100'000, 30'000'000}) {
      const auto x = fill(1U, count, context);
      const auto one = fill(0U, 1, context);
      const auto offsets = to_mem(std::vector{0, count}, context);
      const graph_t graph = capture(context, [&] {
        reduce(x, one, 0U, plus<>{}, context);
        inclusive_scan(x, x, context);
        compact(x, x, is_odd_t{}, one, context);
        segmented_reduce(x, offsets, one, 0U, plus<>{}, context);
        segmented_inclusive_scan(x, offsets, x, plus<>{}, context);
      });
      BOOST_TEST(launches_of(graph.graph()).size() == 5U);
    }
  };
  for_each_context(check_nodes);
  caching_context_t per_thread({.stream = cudaStreamPerThread});
  check_nodes(per_thread);
}

BOOST_AUTO_TEST_CASE(graphs_stay_right_beside_eager_calls_and_after_their_context) {
  constexpr int runs = 3000;
  caching_context_t owner;
  bare_context_t elsewhere;
  for (const int count : {40'001, 700'001}) {
    const std::array work{rounds_t(count, owner), rounds_t(count / 2, owner), rounds_t(count, owner)};
    owner.synchronize();
    auto context = std::make_unique<caching_context_t>();
    const graph_t first = capture(*context, [&] { work[0].queue(*context); });
    const graph_t second = capture(*context, [&] { work[1].queue(*context); });
    for (int run = 0; run < runs; ++run) {
      if (run == runs / 2) {
        wait_for(owner, *context);
        context = std::make_unique<caching_context_t>();
        wait_for(*context, owner);
      }
      first.replay(owner);
      second.replay(elsewhere);
      work[2].queue(*context);
    }
    check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
    for (const rounds_t& rounds : work) BOOST_TEST(rounds.is_right_after(runs));
  }
}

BOOST_AUTO_TEST_CASE(a_context_may_die_with_its_work_queued) {
  caching_context_t owner;
  std::vector<rounds_t> work;
  work.reserve(200);
  for (int i = 0; i < 200; ++i) work.emplace_back(300'001, owner);
  owner.synchronize();
  for (const rounds_t& rounds : work) {
    standard_context_t context;
    for (int run = 0; run < 20; ++run) rounds.queue(context);
  }
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  for (const rounds_t& rounds : work) BOOST_TEST(rounds.is_right_after(20));
}

// Launches that touch few words come between two large scans that are exactly 2^32 epochs apart. Setting the
// counter skips most of those epochs, but never so many that real launches could not have come between.
BOOST_AUTO_TEST_CASE(no_stale_word_survives_the_epochs_wrap_around) {
  using detail::tile_words_t;
  constexpr int count = 1'000'000;
  caching_context_t context;
  const auto out = fill(0U, count, context);
  const auto sum = fill(0U, 1, context);
  const auto touch_few_words = [&] { reduce(out.slice(0, 20'000), sum, 0U, plus<>{}, context); };
  touch_few_words();
  uint64_t* const counter =
      detail::tile_state_t(context, context.stream(), tile_words_t::header_words).view().words +
      tile_words_t::ticket_word;
  uint64_t start = 0;
  copy(&start, counter, 1, context);
  context.synchronize();

  transform_inclusive_scan(slow_start_t{1}, count, out.data(), plus<>{}, context);
  constexpr uint64_t jumps = 8;
  for (uint64_t jump = 1; jump <= jumps; ++jump) {
    for (std::size_t i = 0; i < tile_words_t::standing_words; ++i) touch_few_words();
    const uint64_t later = start + ((uint64_t{1} << 32) / jumps * jump << 32);
    copy(counter, &later, 1, context);
    context.synchronize();
  }
  transform_inclusive_scan(slow_start_t{2}, count, out.data(), plus<>{}, context);
  BOOST_TEST(out.at(count - 1) == 2U * count);
}

BOOST_AUTO_TEST_SUITE_END()
