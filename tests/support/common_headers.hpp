#pragma once

// What the lint and a quick build precompile. No source includes this.

#include <cuda_runtime_api.h>
#include <boost/test/unit_test.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <future>
#include <iostream>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <random>
#include <ranges>
#include <span>
#include <string>
#include <thread>
#include <vector>

#ifdef __CUDA__
#include <cuda/functional>
#include <cuda/std/functional>

// nvcc's built-ins that clang's CUDA headers lack.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
template <class T>
__device__ void __stcs(T* address, T value);
template <class T>
__device__ void __stwb(T* address, T value);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
#endif
