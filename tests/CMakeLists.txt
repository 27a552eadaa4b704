find_package(Boost 1.74 CONFIG REQUIRED)

# The tests' host code is quicker to run than to optimise further. Device code is not affected.
string(REPLACE -O3 -O1 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
string(REPLACE -O3 -O1 CMAKE_CUDA_FLAGS_RELEASE "${CMAKE_CUDA_FLAGS_RELEASE}")

gantry_quick_device_code_if_asked()

add_library(gantry_test_support STATIC
  support/command.cpp support/contexts.cpp support/framework.cpp support/graphs.cpp support/main.cpp support/stall.cpp)
gantry_private_settings(gantry_test_support)
target_include_directories(gantry_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(gantry_test_support PUBLIC gantry::gantry Boost::headers)
set_source_files_properties(support/framework.cpp support/main.cpp PROPERTIES
  COMPILE_DEFINITIONS BOOST_TEST_ALTERNATIVE_INIT_API)
set_source_files_properties(support/framework.cpp PROPERTIES COMPILE_OPTIONS -O0)  # Quicker to build.

# Marks tests as runs on `target`. With no GPU, a GPU run exits with 77 and so reports as skipped.
function(gantry_runs_on target)
  set_tests_properties(${ARGN} PROPERTIES LABELS ${target} SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

# gantry_test(<folder>.<name> SOURCES <file>... [LINK <library>...] ON <host|gpu>... [APART <case>...])
# Builds one Boost.Test program and runs it once for each target. The host run leaves out the cases labelled
# "gpu", and the GPU run those labelled "host". With APART, each named case runs in a process of its own.
function(gantry_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK;ON;APART")
  string(REPLACE "." "_" program "test_${name}")
  add_executable(${program} ${arg_SOURCES})
  gantry_private_settings(${program})
  target_link_libraries(${program} PRIVATE gantry_test_support ${arg_LINK})
  foreach(target IN LISTS arg_ON)
    foreach(case IN LISTS arg_APART)
      add_test(NAME ${name}.${case}.${target} COMMAND ${program} --run_test=${case} -- ${target})
      gantry_runs_on(${target} ${name}.${case}.${target})
    endforeach()
    if(NOT arg_APART)
      add_test(NAME ${name}.${target} COMMAND ${program} -- ${target})
      gantry_runs_on(${target} ${name}.${target})
    endif()
  endforeach()
endfunction()

add_subdirectory(alloc)
add_subdirectory(context)
add_subdirectory(interop)
add_subdirectory(kernels)
add_subdirectory(package)
add_subdirectory(programs)
if(TARGET gantry::c)
  add_subdirectory(python)
endif()
if(TARGET gantry::distributed)
  add_subdirectory(distributed)
endif()
add_subdirectory(docs)
