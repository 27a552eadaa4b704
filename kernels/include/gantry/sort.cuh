#pragma once

// The primitives that run on CUB. Its headers are slow to compile, so <gantry/kernels.cuh> leaves them out.

#include <gantry/kernels.cuh>

#ifdef GANTRY_HAS_KERNELS
#include <gantry/kernels/merge.cuh>
#include <gantry/kernels/segmented_sort.cuh>
#include <gantry/kernels/sort.cuh>
#endif
