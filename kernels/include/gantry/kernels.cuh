#pragma once

#include <gantry/context.hpp>
#include <gantry/kernels/arg_reduce.cuh>
#include <gantry/kernels/compact.cuh>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/cta_launch.cuh>
#include <gantry/kernels/load_balance.cuh>
#include <gantry/kernels/offsets.cuh>
#include <gantry/kernels/ranges.cuh>
#include <gantry/kernels/reduce.cuh>
#include <gantry/kernels/scan.cuh>
#include <gantry/kernels/segmented_reduce.cuh>
#include <gantry/kernels/segmented_scan.cuh>
#include <gantry/kernels/traits.cuh>
#include <gantry/kernels/transform.cuh>
