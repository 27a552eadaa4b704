find_package(benchmark 1.7 REQUIRED)
find_package(fmt REQUIRED)
if(GANTRY_QUICK_BUILD)
  gantry_quick_device_code()
  gantry_optimise(-O0)
endif()

add_library(gantry_bench_support STATIC
  kernels/contest.cpp support/case.cpp support/cccl_version.cu support/main.cpp support/measure.cpp support/table.cpp)
gantry_private_settings(gantry_bench_support)
target_include_directories(gantry_bench_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(gantry_bench_support PUBLIC gantry::gantry fmt::fmt PRIVATE benchmark::benchmark)

add_executable(gantry_bench)
gantry_private_settings(gantry_bench)

# gantry_bench(<name> SOURCES <file>...)
# Adds cases to the program gantry_bench. The program bench_<name>, built on request, has these alone.
# Further libraries and definitions go on the target bench_<name>_cases.
function(gantry_bench name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES")
  add_library(bench_${name}_cases OBJECT ${arg_SOURCES})
  gantry_private_settings(bench_${name}_cases)
  target_link_libraries(bench_${name}_cases PUBLIC gantry_bench_support)
  add_executable(bench_${name} EXCLUDE_FROM_ALL)
  target_link_libraries(bench_${name} PRIVATE bench_${name}_cases)
  target_link_libraries(gantry_bench PRIVATE bench_${name}_cases)
endfunction()

add_subdirectory(context)  # First, so that its case for a cold start finds the device unopened.
add_subdirectory(alloc)
add_subdirectory(interop)
add_subdirectory(kernels)
if(gantry_has_nccl)
  add_subdirectory(distributed)
endif()
add_subdirectory(ordering)
add_subdirectory(query)
add_subdirectory(sorting)
add_subdirectory(sparse)
add_subdirectory(sweep)
