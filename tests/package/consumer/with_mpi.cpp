// Calls into the installed library and MPI. Without MPI_Init it needs no launcher.

#ifndef __clang_analyzer__  // The linter has no build of this project to find MPI in.
#include <stdexcept>

#include <gantry/distributed/mpi_communicator.hpp>

int main() try {
  const gantry::distributed::mpi_communicator_t ranks(MPI_COMM_WORLD);
  return 1;
} catch (const std::logic_error&) {
  return 0;
}
#endif
