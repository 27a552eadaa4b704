// The manual's snippets that need MPI and NCCL.

#ifdef GANTRY_HAS_NCCL

#include <gantry/alloc.hpp>
#include <gantry/distributed.cuh>

#include "distributed/world.hpp"
#include "support/test.hpp"

BOOST_AUTO_TEST_CASE(a_sum_over_ranks) {
  gantry::test::world_rank();
  const int count = 1000;
#include "snippets/distributed/top.inc"
  BOOST_TEST(sum == static_cast<float>(count * ranks.size()));
}

BOOST_AUTO_TEST_CASE(a_timeout) {
  const int rank = gantry::test::world_rank();
#include "snippets/distributed/a_lost_rank.inc"
  BOOST_TEST(ranks.rank() == rank);
}

#endif
