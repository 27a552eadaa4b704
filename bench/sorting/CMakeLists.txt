gantry_bench(sorting SOURCES searches.cu sorts.cu)
