// Each rank has some records, and finds where they go in one shared file.
//
//   mpirun -n 3 distributed_offsets

#include <iostream>

#include <gantry/alloc.hpp>
#include <gantry/distributed.cuh>

#include "../example.hpp"

namespace {

using gantry::distributed::communicator_t;
using std::int64_t;

__host__ __device__ int64_t record_bytes(int64_t record) { return 20 + record % 100; }

bool find_offsets(communicator_t& ranks, gantry::context_t& context) {
  const int64_t rank = ranks.rank();
  const int64_t count = 100'000 * (rank + 1);  // Shards need not be even.
  const int64_t first = 100'000 * rank * (rank + 1) / 2;
  const gantry::mem_t<int64_t> offsets(count, context);
  const gantry::mem_t<int64_t> file_bytes(1, context);

  gantry::distributed::transform_exclusive_scan(
      GANTRY_LAMBDA(int64_t i) { return record_bytes(first + i); }, count, offsets.data(), 0,
      cuda::std::plus<>{}, file_bytes.data(), ranks, context);
  ranks.synchronize(context);  // Throws if a rank was lost.

  const int64_t start = gantry::from_mem(offsets).front();
  std::cout << "rank " << rank << " on " << context.props().name << " writes from byte " << start << " of "
            << gantry::from_mem(file_bytes).front() << '\n';
  int64_t expected = 0;
  for (int64_t record = 0; record < first; ++record) expected += record_bytes(record);
  return start == expected;
}

bool example() {
#ifdef GANTRY_HAS_NCCL
  if (gantry::device_count() > 0) {
    gantry::distributed::nccl_communicator_t ranks(MPI_COMM_WORLD);
    gantry::caching_context_t context({.device = ranks.device()});
    return find_offsets(ranks, context);
  }
#endif
  gantry::distributed::mpi_communicator_t ranks(MPI_COMM_WORLD);
  gantry::host_context_t context;
  return find_offsets(ranks, context);
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  if (const int status = run(example); status != 0) MPI_Abort(MPI_COMM_WORLD, status);
  MPI_Finalize();
}
