gantry_test(context.contexts SOURCES contexts.cpp mem.cpp ON host gpu)

gantry_test(context.no_gpu SOURCES no_gpu.cpp ON host)
set_tests_properties(context.no_gpu.host PROPERTIES ENVIRONMENT CUDA_VISIBLE_DEVICES=)
