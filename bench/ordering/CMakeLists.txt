gantry_bench(ordering SOURCES cases.cu)
