#pragma once

// nvcc only warns when `__host__ __device__` code calls a host function, says nothing at all in an installed
// header, and drops the call with the rest of the kernel. So code that cannot run on the GPU is made an
// error.

// In the user's code from here on: calls of host functions, constexpr or not, and a lambda that captures
// `this`, which points to the host.
#pragma nv_diag_error 20011, 20013, 20014, 20015, 20178

#define GANTRY_DEVICE __device__ __forceinline__

// In Gantry's own: the same call from a plain `__device__` function is an error in any header.
#if defined(__NVCC__) && defined(__CUDA_ARCH__)
#define GANTRY_HOST_DEVICE GANTRY_DEVICE
#else
#define GANTRY_HOST_DEVICE __host__ __device__ __forceinline__
#endif

// nvcc checks a function's calls only if it emits the function. Clang needs no such help.
#ifdef __NVCC__
#define GANTRY_EMITTED [[gnu::used]]
#else
#define GANTRY_EMITTED
#endif

#define GANTRY_PRAGMA(text) _Pragma(#text)
/// A macro, since clang-format takes the brackets in a pragma for comparisons.
#define GANTRY_UNROLL_FOR(T) GANTRY_PRAGMA(unroll unroll_for<T>)

namespace gantry::detail {

/// Loops over an item's words are unrolled only for items that can live in registers.
template <class T>
inline constexpr int unroll_for = sizeof(T) <= 128 ? 128 : 1;

}  // namespace gantry::detail
