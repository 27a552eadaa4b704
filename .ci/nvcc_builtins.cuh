#pragma once

// nvcc's built-ins that clang's CUDA headers lack. Only clang-tidy reads this.

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
template <class T>
__device__ void __stcs(T* address, T value);
template <class T>
__device__ void __stwb(T* address, T value);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
