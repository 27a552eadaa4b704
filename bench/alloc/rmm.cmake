# RMM from its wheels, for the benchmarks and the tests. Its own CMake package needs CMake 4.
include_guard(GLOBAL)
set(GANTRY_RMM_WHEELS "" CACHE PATH "The folder that holds librmm/ and rapids_logger/; empty for no RMM")

# Builds `target` on RMM and the CCCL that it brings, whatever GANTRY_CCCL_INCLUDE says.
function(gantry_use_rmm target)
  set(rmm ${GANTRY_RMM_WHEELS}/librmm)
  set(logger ${GANTRY_RMM_WHEELS}/rapids_logger)
  set_property(TARGET ${target} PROPERTY INCLUDE_DIRECTORIES "")
  target_include_directories(${target} SYSTEM BEFORE PRIVATE ${rmm}/include/rapids ${rmm}/include ${logger}/include)
  target_link_libraries(${target} PRIVATE ${rmm}/lib64/librmm.so ${logger}/lib64/librapids_logger.so)
  # librmm does not say where the logger is, and only this kind of search path reaches its dependencies.
  target_link_options(${target} PUBLIC LINKER:--disable-new-dtags)
endfunction()
