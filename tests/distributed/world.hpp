#pragma once

#include <functional>
#include <memory>

#include <gantry/distributed/communicator.hpp>

namespace gantry::test {

/// Starts MPI on first use, and returns this process's rank.
int world_rank();

/// Spares the process MPI_Finalize, which would wait for a lost rank.
void leave_world_unfinished();

/// A communicator of all ranks and a context for it: NCCL and caching on the GPU, MPI and host otherwise.
struct world_t {
  explicit world_t(const distributed::communicator_options_t& options = {std::chrono::seconds(60)});

  std::unique_ptr<distributed::communicator_t> ranks;
  std::unique_ptr<context_t> context;
};

}  // namespace gantry::test
