gantry_test(interop.thrust SOURCES thrust.cu ON host gpu)

# On the host, these run on the simulated device.
gantry_test(interop.resources SOURCES resources.cpp LINK test_alloc_rig ON host gpu)
if(TARGET gantry::c)
  target_sources(test_interop_resources PRIVATE frameworks.cpp)
  target_include_directories(test_interop_resources PRIVATE ${PROJECT_SOURCE_DIR}/c/src)
  target_link_libraries(test_interop_resources PRIVATE gantry::c)
endif()

# RMM brings a CCCL of its own, so this also runs resources.cpp on that.
include(${PROJECT_SOURCE_DIR}/bench/alloc/rmm.cmake)
if(GANTRY_RMM_WHEELS)
  gantry_test(interop.rmm SOURCES resources.cpp rmm.cpp LINK test_alloc_rig test_snippets ON host gpu)
  gantry_use_rmm(test_interop_rmm)
endif()
