#pragma once

#include <gantry/context.hpp>

#ifndef __CUDACC__
#error \
    "gantry: the primitives need nvcc: make this a .cu file. <gantry/context.hpp> and <gantry/alloc.hpp> do not"
#elif defined(GANTRY_HAS_CXX20)
#define GANTRY_HAS_KERNELS
#include <gantry/kernels/arg_reduce.cuh>
#include <gantry/kernels/compact.cuh>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/cta_launch.cuh>
#include <gantry/kernels/find_if.cuh>
#include <gantry/kernels/histogram.cuh>
#include <gantry/kernels/inner_join.cuh>
#include <gantry/kernels/load_balance.cuh>
#include <gantry/kernels/merge.cuh>
#include <gantry/kernels/offsets.cuh>
#include <gantry/kernels/partition.cuh>
#include <gantry/kernels/reduce.cuh>
#include <gantry/kernels/reduce_by_key.cuh>
#include <gantry/kernels/scan.cuh>
#include <gantry/kernels/scan_by_key.cuh>
#include <gantry/kernels/segmented_reduce.cuh>
#include <gantry/kernels/segmented_scan.cuh>
#include <gantry/kernels/sorted_search.cuh>
#include <gantry/kernels/traits.cuh>
#include <gantry/kernels/transform.cuh>
#include <gantry/kernels/unique.cuh>
#include <gantry/kernels/with_scratch.hpp>
#endif
