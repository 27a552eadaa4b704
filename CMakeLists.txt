cmake_minimum_required(VERSION 3.25)
project(gantry VERSION 0.1.0 LANGUAGES CXX CUDA
        DESCRIPTION "CUDA contexts, memory pools and parallel primitives")

option(GANTRY_BUILD_TESTS "Build the test suites" ${PROJECT_IS_TOP_LEVEL})
option(GANTRY_BUILD_BENCH "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(GANTRY_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(GANTRY_BUILD_TOOLS "Build the gantry command" ${PROJECT_IS_TOP_LEVEL})

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

find_package(CUDAToolkit 12.5 REQUIRED)
find_package(Threads REQUIRED)
include(cmake/targets.cmake)

add_subdirectory(context)
add_subdirectory(kernels)

add_library(gantry INTERFACE)
add_library(gantry::gantry ALIAS gantry)
target_link_libraries(gantry INTERFACE gantry::context gantry::kernels)

if(GANTRY_BUILD_TOOLS)
  add_subdirectory(tools)
endif()
if(GANTRY_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(GANTRY_BUILD_BENCH)
  add_subdirectory(bench)
endif()
