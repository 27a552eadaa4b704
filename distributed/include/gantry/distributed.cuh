#pragma once

#include <gantry/distributed/communicator.hpp>
#include <gantry/distributed/mpi_communicator.hpp>
#include <gantry/distributed/reduce.cuh>
#include <gantry/distributed/scan.cuh>
#include <gantry/kernels.cuh>

#ifdef GANTRY_HAS_NCCL
#include <gantry/distributed/nccl_communicator.hpp>
#endif
