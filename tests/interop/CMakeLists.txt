gantry_test(interop.thrust SOURCES thrust.cu ON host gpu)

# On the host, these run on the simulated device.
gantry_test(interop.resources SOURCES resources.cpp LINK test_alloc_rig ON host gpu)
if(TARGET gantry::c)
  target_sources(test_interop_resources PRIVATE frameworks.cpp)
  target_link_libraries(test_interop_resources PRIVATE gantry_framework_pool)
endif()

# RMM's wheel brings a CCCL of its own, so this also runs resources.cpp on that. Its CMake package needs CMake 4.
set(GANTRY_RMM_WHEELS "" CACHE PATH "The folder that holds librmm/ and rapids_logger/; empty for no RMM test")
if(GANTRY_RMM_WHEELS)
  set(rmm ${GANTRY_RMM_WHEELS}/librmm)
  set(logger ${GANTRY_RMM_WHEELS}/rapids_logger)
  gantry_test(interop.rmm SOURCES resources.cpp rmm.cpp ON host gpu
              LINK test_alloc_rig test_snippets ${rmm}/lib64/librmm.so ${logger}/lib64/librapids_logger.so)
  target_include_directories(test_interop_rmm SYSTEM BEFORE PRIVATE ${rmm}/include/rapids ${rmm}/include ${logger}/include)
endif()
