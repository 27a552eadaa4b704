# Reading, replaying and drawing allocation traces, for the gantry command, the tests and the benchmarks.
include_guard(GLOBAL)
find_package(Boost 1.74 CONFIG REQUIRED)
find_package(fmt REQUIRED)

add_library(gantry_traces STATIC
  ${CMAKE_CURRENT_LIST_DIR}/csv.cpp ${CMAKE_CURRENT_LIST_DIR}/reader.cpp ${CMAKE_CURRENT_LIST_DIR}/picture.cpp)
gantry_private_settings(gantry_traces)
target_include_directories(gantry_traces PUBLIC ${CMAKE_CURRENT_LIST_DIR}/..)
target_link_libraries(gantry_traces PUBLIC gantry::alloc PRIVATE Boost::headers fmt::fmt)
