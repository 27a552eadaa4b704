gantry_bench(kernels SOURCES columns.cu groups.cu host.cu irregular.cu neighbours.cu regular.cu)
