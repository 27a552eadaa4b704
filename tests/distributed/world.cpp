#include "distributed/world.hpp"

#include <cstdlib>
#include <string>

#include <gantry/alloc/caching_context.hpp>
#include <gantry/context/host_context.hpp>
#include <gantry/distributed/mpi_communicator.hpp>
#ifdef GANTRY_HAS_NCCL
#include <gantry/distributed/nccl_communicator.hpp>
#endif

#include "support/test.hpp"

namespace gantry::test {
namespace {

int rank = -1;
bool finishes = true;

struct finish_t {
  static void teardown() {
    if (rank >= 0 && finishes) MPI_Finalize();
  }
};
BOOST_TEST_GLOBAL_FIXTURE(finish_t);

}  // namespace

int world_rank() {
  if (rank >= 0) return rank;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  // NCCL lets ranks share a GPU only if it takes them for different machines.
  setenv("NCCL_HOSTID", ("rank" + std::to_string(rank)).c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  return rank;
}

void leave_world_unfinished() { finishes = false; }

world_t::world_t(const distributed::communicator_options_t& options) {
  world_rank();
#ifdef GANTRY_HAS_NCCL
  if (on_gpu()) {
    auto nccl = std::make_unique<distributed::nccl_communicator_t>(MPI_COMM_WORLD, options);
    context = std::make_unique<caching_context_t>(context_options_t{.device = nccl->device()});
    ranks = std::move(nccl);
    return;
  }
#endif
  ranks = std::make_unique<distributed::mpi_communicator_t>(MPI_COMM_WORLD, options);
  context = std::make_unique<host_context_t>();
}

}  // namespace gantry::test
