gantry_bench(kernels SOURCES contest.cpp host.cu irregular.cu neighbours.cu regular.cu)
