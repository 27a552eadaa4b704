gantry_bench(kernels SOURCES assorted.cu columns.cu groups.cu host.cu irregular.cu neighbours.cu regular.cu)
