gantry_component(interop)
target_link_libraries(gantry_interop INTERFACE gantry::alloc gantry::kernels)
gantry_find_cccl(gantry_interop)
