gantry_bench(query SOURCES cases.cu)
target_include_directories(bench_query_cases PRIVATE ${PROJECT_SOURCE_DIR}/examples)
