find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS unit_test_framework)

add_library(gantry_test_support STATIC support/main.cpp support/contexts.cpp support/stall.cpp)
gantry_private_settings(gantry_test_support)
target_include_directories(gantry_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(gantry_test_support PUBLIC gantry::gantry Boost::unit_test_framework)

# gantry_test(<folder>.<name> SOURCES <file>... ON <host|gpu>...)
# Builds one Boost.Test program and runs it once for each target. The host run leaves out the cases labelled
# "gpu", and the GPU run those labelled "host". With no GPU, the GPU run reports as skipped.
function(gantry_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;ON")
  string(REPLACE "." "_" program "test_${name}")
  add_executable(${program} ${arg_SOURCES})
  gantry_private_settings(${program})
  target_link_libraries(${program} PRIVATE gantry_test_support)
  foreach(target IN LISTS arg_ON)
    add_test(NAME ${name}.${target} COMMAND ${program} -- ${target})
    set_tests_properties(${name}.${target} PROPERTIES LABELS ${target} SKIP_RETURN_CODE 77 TIMEOUT 600)
  endforeach()
endfunction()

add_subdirectory(context)
add_subdirectory(kernels)
