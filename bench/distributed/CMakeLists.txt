gantry_bench(distributed SOURCES folds.cu)
target_link_libraries(bench_distributed_cases PUBLIC gantry::distributed)
