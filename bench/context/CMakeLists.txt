gantry_bench(context SOURCES memory.cpp)
