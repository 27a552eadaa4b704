gantry_bench(sorting SOURCES cub_sorts.cu searches.cu sorts.cu)
