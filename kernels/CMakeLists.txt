gantry_component(kernels)
target_link_libraries(gantry_kernels INTERFACE gantry::context)
target_compile_options(gantry_kernels INTERFACE $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--extended-lambda>)
