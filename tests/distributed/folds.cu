// Every rank makes the whole input, keeps its shard, and checks its results beside a serial loop.

#include <cmath>

#include <gantry/distributed.cuh>

#include "distributed/world.hpp"
#include "kernels/checks.cuh"
#include "support/stall.hpp"

using namespace gantry;
using namespace gantry::test;
using cuda::std::plus;
using std::int64_t;

namespace {

std::unique_ptr<world_t> world;

/// Setting NCCL up is slow, so the cases share one communicator.
struct shared_world_t {
  static void setup() { world = std::make_unique<world_t>(); }
  static void teardown() { world.reset(); }
};

struct rank_t {
  distributed::communicator_t& ranks = *world->ranks;
  context_t& context = *world->context;
};

struct shard_t {
  int64_t first;
  int64_t count;
  int64_t total;

  /// Rank r has `sizes[r]` items.
  explicit shard_t(const std::vector<int64_t>& sizes) {
    const auto offsets = serial_folds(sizes, int64_t{0}, std::plus{});
    first = offsets.at(world->ranks->rank());
    count = sizes.at(world->ranks->rank());
    total = offsets.at(world->ranks->size());
  }

  template <class T>
  std::vector<T> of(const std::vector<T>& all) const {
    return {all.begin() + first, all.begin() + first + count};
  }
};

template <class T>
void check_shards(const std::vector<int64_t>& sizes) {
  BOOST_TEST_INFO_SCOPE("shards of " << sizes[0] << ", " << sizes[1] << " and " << sizes[2]);
  auto [ranks, context] = rank_t{};
  const shard_t shard(sizes);
  const auto items = random_items<T>(shard.total, 1);
  const T init = random_items<T>(1, 2).front();
  const std::vector<T> folds = serial_folds(items, init, times_t{});
  std::vector<T> inclusive;
  if (shard.total > 0)
    inclusive = serial_folds(std::vector(items.begin() + 1, items.end()), items[0], times_t{});
  const auto in = to_mem(shard.of(items), context);

  const T result = distributed::reduce(in.data(), shard.count, init, times_t{}, ranks, context);
  BOOST_TEST(first_difference<T>({result}, {folds.back()}) == -1);

  const guarded_t<T> total(1, 0, context);
  const guarded_t<T> out(shard.count, 1, context);
  distributed::inclusive_scan(in.data(), shard.count, out.data(), times_t{}, total.data(), ranks, context);
  out.check(shard.of(inclusive), "inclusive scan");
  total.check(shard.total > 0 ? std::vector{inclusive.back()} : inclusive, "inclusive total");

  if constexpr (sizeof(T) < 1024) {  // The widest type is slow to compile.
    distributed::exclusive_scan(in.data(), shard.count, in.data(), init, times_t{}, total.data(), ranks,
                                context);
    BOOST_TEST(first_difference(from_mem(in), shard.of(folds)) == -1);
    total.check({folds.back()}, "exclusive total");
  }
}

/// Gives 2^40 and more, and counts its calls for each index.
struct large_item_t {
  static constexpr bool runs_on_host = true;
  int64_t first;
  int* calls;

  __host__ __device__ int64_t operator()(int64_t i) const {
    ++calls[i];
    return (int64_t{1} << 40) + first + i;
  }
};

}  // namespace

BOOST_AUTO_TEST_SUITE(folds, *boost::unit_test::fixture<shared_world_t>())

BOOST_AUTO_TEST_CASE(uneven_and_empty_shards_keep_their_order) {
  for (const std::vector<int64_t>& sizes : std::vector<std::vector<int64_t>>{
           {0, 0, 0}, {1, 1, 1}, {0, 5, 7}, {5, 0, 7}, {5, 7, 0}, {0, 0, 3}, {140'001, 33, 150'000}}) {
    check_shards<matrix_t>(sizes);
  }
}

BOOST_AUTO_TEST_CASE(items_of_a_kibibyte) {
  check_shards<wide_t<1024>>({100, 0, 70});
  check_shards<wide_t<1024>>({0, 3, 1});
}

BOOST_FIXTURE_TEST_CASE(index_forms_call_once_and_do_not_narrow, rank_t) {
  const shard_t shard({1'000, 0, 50'000});
  std::vector<int64_t> items(shard.total);
  for (int64_t i = 0; i < shard.total; ++i) items[i] = (int64_t{1} << 40) + i;
  const auto folds = serial_folds(items, int64_t{0}, std::plus{});
  const auto calls = fill(0, shard.count, context);
  const large_item_t f{shard.first, calls.data()};
  const auto stored = fill(shard.count, 1, context);
  const count_t count = count_at(stored.data(), 60'000);

  BOOST_TEST(distributed::transform_reduce(f, count, 0, plus<>{}, ranks, context) == folds.back());
  const guarded_t<int64_t> out(60'000, 1, context);
  distributed::transform_exclusive_scan(f, count, out.data(), 0, plus<>{}, ranks, context);
  out.check(shard.of(folds), "exclusive scan");
  distributed::transform_inclusive_scan(f, count, out.data(), plus<>{}, ranks, context);
  out.check(shard.of(std::vector(folds.begin() + 1, folds.end())), "inclusive scan");
  const guarded_t<float> reals(60'000, 1, context);  // It cannot keep the results of `f`.
  distributed::transform_exclusive_scan(f, count, reals.data(), 0, plus<>{}, ranks, context);
  reals.check(shard.of(std::vector<float>(folds.begin(), folds.end())), "output of floats");
  BOOST_TEST(from_mem(calls) == std::vector(shard.count, 4));
}

BOOST_FIXTURE_TEST_CASE(nothing_is_lost_across_ranks, rank_t) {
  const auto ones = fill(__float2bfloat16(1), 65'536, context);
  BOOST_TEST(distributed::reduce(ones.data(), 65'536, __float2bfloat16(0), plus<>{}, ranks, context) ==
             65'536.0F * ranks.size());
  const auto negative = fill(-5, 1, context);
  BOOST_TEST(distributed::reduce(negative.data(), 1, 0U, cuda::maximum<>{}, ranks, context) == 0);
  const auto sevens = fill(7U, 2, context);
  BOOST_CHECK_EXCEPTION(distributed::reduce(sevens.data(), 2, -1, cuda::maximum<>{}, ranks, context),
                        std::invalid_argument, says("init -1"));
}

BOOST_FIXTURE_TEST_CASE(floats_give_the_same_bits_on_every_run_and_rank, rank_t) {
  const shard_t shard({200'000, 77, 300'001});
  std::vector<float> items;
  for (const int bits : random_items<int>(shard.total, 3))
    items.push_back(std::ldexp(bits % 1'000 * 0.37F, bits % 11));
  const auto in = to_mem(shard.of(items), context);
  const mem_t<float> sums(ranks.size(), context);
  const auto sum = [&] {
    distributed::reduce(in.data(), shard.count, sums.data() + ranks.rank(), 0.0F, plus<>{}, ranks, context);
    ranks.all_gather(sums.data(), sizeof(float), context);
    return from_mem(sums);
  };
  const float first = sum().front();
  const double exact = serial_folds(items, 0.0, std::plus{}).back();
  BOOST_TEST(std::abs(first - exact) < 1e-3 * std::abs(exact));
  for (int run = 0; run < 5; ++run) BOOST_TEST(sum() == std::vector(ranks.size(), first));
}

BOOST_FIXTURE_TEST_CASE(bad_arguments_are_refused_before_the_exchange, rank_t) {
  const auto items = fill(int64_t{1}, 8, context);
  int64_t* const p = items.data();
  BOOST_CHECK_EXCEPTION(distributed::inclusive_scan(p, 4, p + 1, plus<>{}, ranks, context),
                        std::invalid_argument, says("overlaps"));
  BOOST_CHECK_EXCEPTION(distributed::reduce(p, 4, p, 0, plus<>{}, ranks, context), std::invalid_argument,
                        says("overlaps"));
  BOOST_CHECK_EXCEPTION(distributed::mpi_communicator_t(MPI_COMM_NULL), std::invalid_argument, says("null"));
  BOOST_CHECK_EXCEPTION(distributed::mpi_communicator_t(MPI_COMM_SELF, {std::chrono::seconds(0)}),
                        std::invalid_argument, says("timeout"));
  BOOST_TEST(distributed::reduce(p, 8, 0, plus<>{}, ranks, context) == 8 * ranks.size());
}

#ifdef GANTRY_HAS_NCCL
BOOST_FIXTURE_TEST_CASE(each_communicator_refuses_the_others_contexts, rank_t, *gpu_only()) {
  BOOST_CHECK_EXCEPTION(ranks.check(host_context_t{}), std::invalid_argument, says("device"));
  BOOST_CHECK_EXCEPTION(distributed::mpi_communicator_t(MPI_COMM_SELF).check(context), std::invalid_argument,
                        says("host contexts"));
}

BOOST_FIXTURE_TEST_CASE(a_borrowed_communicator_neither_waits_nor_minds_a_long_queue, rank_t, *gpu_only()) {
  using namespace std::chrono_literals;
  const auto ones = fill(int64_t{1}, 1'000, context);
  const mem_t<int64_t> out(1'000, context);
  distributed::nccl_communicator_t borrowed(dynamic_cast<distributed::nccl_communicator_t&>(ranks).native(),
                                            {500ms});
  const auto scan = [&](distributed::communicator_t& over) {
    distributed::inclusive_scan(ones.data(), 1'000, out.data(), plus<>{}, over, context);
  };
  scan(ranks);  // Loading a kernel may wait.
  ranks.synchronize(context);
  MPI_Barrier(MPI_COMM_WORLD);

  const stall_t stall(context.stream(), 800ms);
  scan(borrowed);
  BOOST_TEST(stall.holding());
  borrowed.synchronize(context);
  BOOST_TEST(from_mem(out).back() == 1'000 * (ranks.rank() + 1));
}

BOOST_FIXTURE_TEST_CASE(an_exchange_in_an_nccl_group_is_refused, rank_t, *gpu_only()) {
  const auto ones = fill(int64_t{1}, 8, context);
  const auto sum = [&] { return distributed::reduce(ones.data(), 8, 0, plus<>{}, ranks, context); };
  ncclGroupStart();
  if (ranks.size() > 1) {
    BOOST_CHECK_EXCEPTION(sum(), std::logic_error, says("ncclGroupStart"));
  } else {
    BOOST_TEST(sum() == 8);
  }
  BOOST_TEST(ncclGroupEnd() == ncclSuccess);
  BOOST_TEST(sum() == 8 * ranks.size());
}

BOOST_FIXTURE_TEST_CASE(a_graph_replays_the_exchange, rank_t, *gpu_only()) {
  const auto items = fill(int64_t{1}, 1, context);
  const graph_t graph = capture(context, [&] {
    distributed::inclusive_scan(items.data(), 1, items.data(), plus<>{}, ranks, context);
    BOOST_CHECK_EXCEPTION(distributed::reduce(items.data(), 1, 0, plus<>{}, ranks, context), cuda_error_t,
                          says("capture"));
  });
  graph.replay();
  graph.replay();
  BOOST_TEST(from_mem(items).front() == (ranks.rank() + 1) * (ranks.rank() + 2) / 2);
}
#endif

BOOST_AUTO_TEST_SUITE_END()
