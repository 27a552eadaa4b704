# Compiled once, for the example and the benchmark.
add_library(example_queries STATIC queries.cu)
gantry_private_settings(example_queries)
target_include_directories(example_queries PUBLIC ..)
target_link_libraries(example_queries PUBLIC gantry::gantry)
