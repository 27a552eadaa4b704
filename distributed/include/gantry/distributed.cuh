#pragma once

#include <gantry/kernels.cuh>

#ifdef GANTRY_HAS_KERNELS
#include <gantry/distributed/communicator.hpp>
#include <gantry/distributed/mpi_communicator.hpp>
#include <gantry/distributed/reduce.cuh>
#include <gantry/distributed/scan.cuh>

#ifdef GANTRY_HAS_NCCL
#include <gantry/distributed/nccl_communicator.hpp>
#endif
#endif
