foreach(name calls segments shapes state types)
  gantry_test(kernels.${name} SOURCES ${name}.cu ON host gpu)
endforeach()
foreach(name searches sorts)
  gantry_test(kernels.${name} SOURCES ${name}.cu ON host gpu)
endforeach()

add_test(NAME kernels.launch_blocking.gpu COMMAND test_kernels_state --run_test=state/scans_on_32* -- gpu)
set_tests_properties(kernels.launch_blocking.gpu PROPERTIES
  ENVIRONMENT CUDA_LAUNCH_BLOCKING=1 LABELS gpu SKIP_RETURN_CODE 77 TIMEOUT 600)

foreach(architecture 75 90)
  add_library(test_kernels_sm_${architecture} OBJECT one_architecture.cu)
  gantry_private_settings(test_kernels_sm_${architecture})
  set_target_properties(test_kernels_sm_${architecture} PROPERTIES CUDA_ARCHITECTURES ${architecture})
  target_compile_definitions(test_kernels_sm_${architecture} PRIVATE NAME=negated_ranks_${architecture})
  target_link_libraries(test_kernels_sm_${architecture} PRIVATE gantry::gantry)
endforeach()
gantry_test(kernels.link_75_90 SOURCES two_architectures.cpp ON gpu)
target_link_libraries(test_kernels_link_75_90 PRIVATE test_kernels_sm_75 test_kernels_sm_90)
gantry_test(kernels.link_90_75 SOURCES two_architectures.cpp ON gpu)
target_link_libraries(test_kernels_link_90_75 PRIVATE test_kernels_sm_90 test_kernels_sm_75)

add_library(test_kernels_misuse OBJECT EXCLUDE_FROM_ALL misuse.cu)
target_compile_definitions(test_kernels_misuse PRIVATE MISUSE)
target_link_libraries(test_kernels_misuse PRIVATE gantry::gantry)
add_test(NAME kernels.misuse.host
         COMMAND ${CMAKE_COMMAND} -Dbuild=${CMAKE_BINARY_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/misuse.cmake)
set_tests_properties(kernels.misuse.host PROPERTIES LABELS host RUN_SERIAL ON)
