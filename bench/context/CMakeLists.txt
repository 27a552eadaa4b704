gantry_bench(context SOURCES contexts.cpp launches.cu)
