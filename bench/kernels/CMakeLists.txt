gantry_bench(kernels SOURCES columns.cu contest.cpp groups.cu host.cu irregular.cu neighbours.cu regular.cu)
