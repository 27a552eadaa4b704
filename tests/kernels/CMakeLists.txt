foreach(name calls differential entry folds groups numbers ordering searches segments shapes sorts state types)
  gantry_test(kernels.${name} SOURCES ${name}.cu ON host gpu)
endforeach()
target_include_directories(test_kernels_sorts PRIVATE ${PROJECT_SOURCE_DIR}/bench)  # For its distributions of keys.
target_compile_definitions(test_kernels_numbers PRIVATE
  __CUDA_NO_HALF_OPERATORS__ __CUDA_NO_HALF_CONVERSIONS__ __CUDA_NO_HALF2_OPERATORS__ __CUDA_NO_BFLOAT16_CONVERSIONS__)
gantry_test(kernels.replays SOURCES replays.cu ON gpu)
gantry_test(kernels.neighbours SOURCES neighbours.cu ON gpu APART
  a_waiting_primitive_leaves_the_sms_to_others a_grid_starts_early_only_where_that_is_harmless
  a_successor_that_starts_early_finds_the_results first_calls_do_not_wait_for_an_unrelated_kernel
  timers_sleep_where_the_process_has_chosen_to)

add_test(NAME kernels.launch_blocking.gpu COMMAND test_kernels_state --run_test=state/scans_on_32* -- gpu)
gantry_runs_on(gpu kernels.launch_blocking.gpu)
set_tests_properties(kernels.launch_blocking.gpu PROPERTIES ENVIRONMENT CUDA_LAUNCH_BLOCKING=1)

find_program(GANTRY_COMPUTE_SANITIZER compute-sanitizer HINTS ${CUDAToolkit_BIN_DIR})
if(GANTRY_COMPUTE_SANITIZER)
  foreach(tool memcheck racecheck synccheck)
    foreach(name folds groups ordering searches segments shapes sorts)
      add_test(NAME kernels.${tool}_${name}.gpu
               COMMAND ${GANTRY_COMPUTE_SANITIZER} --tool ${tool} --error-exitcode 1 --report-api-errors no
                       $<TARGET_FILE:test_kernels_${name}> --run_test=${name}/each_path_once* -- gpu)
      gantry_runs_on(gpu kernels.${tool}_${name}.gpu)
      set_tests_properties(kernels.${tool}_${name}.gpu PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: ")
    endforeach()
  endforeach()
endif()

foreach(architecture 75 90)
  add_library(test_kernels_sm_${architecture} OBJECT one_architecture.cu)
  gantry_private_settings(test_kernels_sm_${architecture})
  set_target_properties(test_kernels_sm_${architecture} PROPERTIES CUDA_ARCHITECTURES ${architecture})
  target_compile_definitions(test_kernels_sm_${architecture} PRIVATE NAME=negated_ranks_${architecture})
  target_link_libraries(test_kernels_sm_${architecture} PRIVATE gantry::gantry)
endforeach()
target_sources(test_kernels_sm_75 PRIVATE smallest_sm.cu)
gantry_test(kernels.link_75_90 SOURCES two_architectures.cpp ON gpu)
target_link_libraries(test_kernels_link_75_90 PRIVATE test_kernels_sm_75 test_kernels_sm_90)
gantry_test(kernels.link_90_75 SOURCES two_architectures.cpp ON gpu)
target_link_libraries(test_kernels_link_90_75 PRIVATE test_kernels_sm_90 test_kernels_sm_75)

gantry_test(kernels.linked SOURCES linked.cu greedy.cu ON gpu)
set_target_properties(test_kernels_linked PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
