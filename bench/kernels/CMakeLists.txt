gantry_bench(kernels SOURCES contest.cpp host.cu irregular.cu regular.cu)
