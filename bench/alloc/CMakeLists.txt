include(${PROJECT_SOURCE_DIR}/tools/traces/traces.cmake)

gantry_bench(alloc SOURCES cases.cpp cub_peer.cu peers.cpp)
target_link_libraries(bench_alloc_cases PUBLIC gantry_traces ${CMAKE_DL_LIBS})
target_compile_definitions(bench_alloc_cases PRIVATE GANTRY_TRACES="${PROJECT_SOURCE_DIR}/bench/traces")

# PyTorch's allocator is a peer where python3 has a CUDA build of it. It is a module that the benchmarks load
# from their own folder, so that they run without it too.
if(NOT DEFINED GANTRY_TORCH_DIR)
  execute_process(COMMAND python3 -c "import torch; assert torch.version.cuda; print(torch.__path__[0])"
                  OUTPUT_VARIABLE torch_dir OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(GANTRY_TORCH_DIR "${torch_dir}" CACHE PATH "The folder of the torch package; empty for no PyTorch peer")
endif()
if(EXISTS "${GANTRY_TORCH_DIR}/include/c10/core/AllocatorConfig.h")
  add_library(bench_torch MODULE torch_peer.cpp)
  gantry_private_settings(bench_torch)
  target_compile_features(bench_torch PRIVATE cxx_std_20)
  target_include_directories(bench_torch PRIVATE ${PROJECT_SOURCE_DIR}/alloc/include ${PROJECT_SOURCE_DIR}/context/include)
  target_include_directories(bench_torch SYSTEM PRIVATE ${GANTRY_TORCH_DIR}/include ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(bench_torch PRIVATE ${GANTRY_TORCH_DIR}/lib/libc10_cuda.so ${GANTRY_TORCH_DIR}/lib/libc10.so)
  set_target_properties(bench_torch PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  add_dependencies(bench_alloc bench_torch)
  add_dependencies(gantry_bench bench_torch)
else()
  message(STATUS "The benchmarks will lack PyTorch's allocator: python3 has no CUDA build of torch 2.9 or later")
endif()
set_target_properties(bench_alloc PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
