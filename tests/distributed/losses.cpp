// The last rank fails the others. Each case ends the job, so each runs in a job of its own.

#include <mpi.h>

#include <chrono>
#include <cstdlib>
#include <thread>

#include <gantry/context.hpp>
#ifdef GANTRY_HAS_NCCL
#include <gantry/distributed/nccl_communicator.hpp>
#endif

#include "distributed/world.hpp"
#include "support/test.hpp"

using namespace gantry;
using namespace gantry::test;
using distributed::communication_error_t;

namespace {

/// Setting NCCL up must fit in it.
std::chrono::milliseconds timeout() { return std::chrono::milliseconds(on_gpu() ? 4'000 : 700); }

struct last_rank_fails_t {
  last_rank_fails_t() {
    int size = 0;
    const int rank = world_rank();
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    is_last = rank == size - 1;
    leave_world_unfinished();
    if (on_gpu()) cudaFree(nullptr);  // Starts CUDA outside the timeout.
    MPI_Barrier(MPI_COMM_WORLD);
  }

  bool is_last = false;
};

void check_fails_for_good(distributed::communicator_t& ranks, context_t& context, const char* cause) {
  const misuse_log_t log;
  const auto parts = fill(0, ranks.size(), context);
  const auto gather = [&] {
    ranks.all_gather(parts.data(), sizeof(int), context);
    ranks.synchronize(context);
  };
  BOOST_CHECK_EXCEPTION(gather(), communication_error_t, says(cause));
  BOOST_CHECK_EXCEPTION(ranks.check(context), communication_error_t, says(cause));
  BOOST_TEST(from_mem(fill(7, 1, context)).front() == 7);
}

#ifdef GANTRY_HAS_NCCL
/// An NCCL communicator as a user would make it.
ncclComm_t connect_by_hand(bool blocking) {
  ncclUniqueId id{};
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (world_rank() == 0) ncclGetUniqueId(&id);
  MPI_Bcast(&id, sizeof(id), MPI_BYTE, 0, MPI_COMM_WORLD);
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = static_cast<int>(blocking);
  ncclComm_t comm = nullptr;
  ncclCommInitRankConfig(&comm, size, id, world_rank(), &config);
  ncclResult_t state = ncclInProgress;
  while (state == ncclInProgress && ncclCommGetAsyncError(comm, &state) == ncclSuccess)
    std::this_thread::yield();
  BOOST_TEST_REQUIRE(state == ncclSuccess);
  return comm;
}
#endif

}  // namespace

BOOST_FIXTURE_TEST_CASE(never_joins, last_rank_fails_t) {
  if (!is_last)
    BOOST_CHECK_EXCEPTION(world_t({std::chrono::milliseconds(300)}), communication_error_t,
                          says("set-up: no answer within 300 ms"));
  const int one = 1;
  int arrived = 0;
  if (world_rank() == 0) MPI_Send(&one, 1, MPI_INT, 2, 0, MPI_COMM_WORLD);
  if (!is_last) return;
  MPI_Recv(&arrived, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  BOOST_TEST(arrived == 1);  // The caller's own MPI still works.
}

BOOST_FIXTURE_TEST_CASE(skips_a_call, last_rank_fails_t) {
  const world_t world({timeout()});
  if (!is_last) check_fails_for_good(*world.ranks, *world.context, "all-gather");
  MPI_Barrier(MPI_COMM_WORLD);
}

BOOST_FIXTURE_TEST_CASE(dies, last_rank_fails_t) {
  const world_t world({timeout()});
  MPI_Barrier(MPI_COMM_WORLD);
  if (is_last) std::_Exit(0);
  check_fails_for_good(*world.ranks, *world.context, "all-gather");
}

#ifdef GANTRY_HAS_NCCL
BOOST_FIXTURE_TEST_CASE(skips_a_replay, last_rank_fails_t, *gpu_only()) {
  const misuse_log_t log;
  const world_t world({timeout()});
  const auto parts = fill(0, world.ranks->size(), *world.context);
  const graph_t graph =
      capture(*world.context, [&] { world.ranks->all_gather(parts.data(), sizeof(int), *world.context); });
  graph.replay();
  world.ranks->synchronize(*world.context);
  if (!is_last) {
    graph.replay();
    BOOST_CHECK_EXCEPTION(world.ranks->synchronize(*world.context), communication_error_t,
                          says("all-gather"));
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

// NCCL blocks in a communicator's first call while it makes its links.
BOOST_FIXTURE_TEST_CASE(skips_the_first_call, last_rank_fails_t, *gpu_only()) {
  ncclComm_t comm = connect_by_hand(true);
  if (!is_last) {
    distributed::nccl_communicator_t ranks(comm, {std::chrono::seconds(1)});
    standard_context_t context;
    check_fails_for_good(ranks, context, "all-gather");
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (is_last || distributed::nccl_communicator_t::can_revoke())
    BOOST_TEST(ncclCommAbort(comm) == ncclSuccess);
}

BOOST_FIXTURE_TEST_CASE(skips_a_non_blocking_call, last_rank_fails_t, *gpu_only()) {
  distributed::nccl_communicator_t ranks(connect_by_hand(false), {timeout()});
  standard_context_t context;
  const auto parts = fill(ranks.rank(), ranks.size(), context);
  ranks.all_gather(parts.data(), sizeof(int), context);
  BOOST_TEST(from_mem(parts) == (std::vector{0, 1, 2}));
  if (!is_last) check_fails_for_good(ranks, context, "all-gather");
  MPI_Barrier(MPI_COMM_WORLD);
}
#endif
