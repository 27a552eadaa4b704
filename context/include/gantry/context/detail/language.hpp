#pragma once

// The umbrella headers include nothing else without GANTRY_HAS_CXX20, so that this error stands alone.

#if __cplusplus >= 202002L
#define GANTRY_HAS_CXX20
#else
#error "gantry: Gantry needs C++20: pass -std=c++20, or link the CMake target gantry::gantry"
#endif
