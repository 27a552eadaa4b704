#pragma once

#include <gantry/context.hpp>
#include <gantry/kernels/arg_reduce.cuh>
#include <gantry/kernels/count.cuh>
#include <gantry/kernels/cta_launch.cuh>
#include <gantry/kernels/ranges.cuh>
#include <gantry/kernels/reduce.cuh>
#include <gantry/kernels/scan.cuh>
#include <gantry/kernels/traits.cuh>
#include <gantry/kernels/transform.cuh>
