find_package(Boost 1.74 CONFIG REQUIRED)

gantry_optimise(-O1)  # The tests' host code is quicker to run than to optimise further.
if(GANTRY_QUICK_BUILD)
  gantry_quick_device_code()
endif()

add_library(gantry_test_support STATIC
  support/command.cpp support/contexts.cpp support/framework.cpp support/graphs.cpp support/main.cpp support/stall.cpp)
gantry_private_settings(gantry_test_support)
target_include_directories(gantry_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(gantry_test_support PUBLIC gantry::gantry Boost::headers)
set_source_files_properties(support/framework.cpp support/main.cpp PROPERTIES
  COMPILE_DEFINITIONS BOOST_TEST_ALTERNATIVE_INIT_API)
set_source_files_properties(support/framework.cpp PROPERTIES COMPILE_OPTIONS -O0)  # Quicker to build.

# A header can be precompiled only for sources with the same options as these.
if(GANTRY_QUICK_BUILD)
  set(quick_options $<$<COMPILE_LANGUAGE:CXX>:-O0$<SEMICOLON>-fPIC>)
  file(CONFIGURE OUTPUT empty.cpp CONTENT "")
  add_library(gantry_test_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
  gantry_private_settings(gantry_test_headers)
  target_compile_options(gantry_test_headers PRIVATE ${quick_options})
  target_link_libraries(gantry_test_headers PRIVATE gantry::gantry Boost::headers)
  target_precompile_headers(gantry_test_headers PRIVATE support/common_headers.hpp)
endif()

# Marks tests as runs on `target`. With no GPU, a GPU run exits with 77 and so reports as skipped.
function(gantry_runs_on target)
  set_tests_properties(${ARGN} PROPERTIES LABELS ${target} SKIP_RETURN_CODE 77 TIMEOUT 600)
endfunction()

# gantry_test(<folder>.<name> SOURCES <file>... [LINK <library>...] ON <host|gpu>... [APART <case>...] [LONG])
# Builds one Boost.Test program and runs it once for each target. The host run leaves out the cases labelled
# "gpu", and the GPU run those labelled "host". With APART, each named case runs in a process of its own.
# A LONG test starts early, and stays optimised in a quick build.
function(gantry_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg LONG "" "SOURCES;LINK;ON;APART")
  string(REPLACE "." "_" program "test_${name}")
  add_executable(${program} ${arg_SOURCES})
  gantry_private_settings(${program})
  target_link_libraries(${program} PRIVATE gantry_test_support ${arg_LINK})
  if(GANTRY_QUICK_BUILD AND NOT arg_LONG)
    target_compile_options(${program} PRIVATE ${quick_options})
    target_precompile_headers(${program} REUSE_FROM gantry_test_headers)
  endif()
  foreach(target IN LISTS arg_ON)
    foreach(case IN LISTS arg_APART)
      add_test(NAME ${name}.${case}.${target} COMMAND ${program} --run_test=${case} -- ${target})
      gantry_runs_on(${target} ${name}.${case}.${target})
    endforeach()
    if(NOT arg_APART)
      add_test(NAME ${name}.${target} COMMAND ${program} -- ${target})
      gantry_runs_on(${target} ${name}.${target})
      if(arg_LONG)
        set_tests_properties(${name}.${target} PROPERTIES COST 20)
      endif()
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
