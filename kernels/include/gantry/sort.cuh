#pragma once

// The sorts and top-k. They are long, so <gantry/kernels.cuh> leaves them out.

#include <gantry/kernels.cuh>

#ifdef GANTRY_HAS_KERNELS
#include <gantry/kernels/segmented_sort.cuh>
#include <gantry/kernels/sort.cuh>
#include <gantry/kernels/top_k.cuh>
#endif
