# A program of its own, since all its files must agree that the tunings are variables.
add_executable(bench_sweep sweep.cu ../kernels/contest.cpp)
gantry_private_settings(bench_sweep)
target_compile_definitions(bench_sweep PRIVATE GANTRY_SWEEP)
target_link_libraries(bench_sweep PRIVATE gantry_bench_support)
