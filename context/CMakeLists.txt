gantry_component(context
  src/abstract_context.cpp
  src/block_registry.cpp
  src/borrower.cpp
  src/buffer.cpp
  src/call_scope.cpp
  src/capture.cpp
  src/captures.cpp
  src/copy.cpp
  src/copy_between.cpp
  src/detour.cpp
  src/device.cpp
  src/device_info.cpp
  src/driver.cpp
  src/error.cpp
  src/fill.cu
  src/fork.cpp
  src/forwarding_context.cpp
  src/graph.cpp
  src/host_context.cpp
  src/host_threads.cpp
  src/kernel.cpp
  src/limits.cpp
  src/loop.cu
  src/misuse.cpp
  src/partition.cpp
  src/plan.cpp
  src/preload.cpp
  src/profile.cpp
  src/profiling_context.cpp
  src/room.cpp
  src/runtime_memory.cpp
  src/sibling.cpp
  src/standard_context.cpp
  src/state_store.cpp
  src/stopwatch.cpp
  src/stream_kind.cpp
  src/tile_state.cpp
  src/timing.cpp
  src/wait.cpp
  src/workspace.cpp)
target_link_libraries(gantry_context PUBLIC CUDA::cudart_static Threads::Threads PRIVATE ${CMAKE_DL_LIBS})
gantry_require_cxx20(gantry_context PUBLIC)

# The library's own kernels must run on any card, whatever the user's own files are built for.
set_target_properties(gantry_context PROPERTIES CUDA_ARCHITECTURES "75;80-real;90")

# Linked by name, so that a user's project needs neither the flag nor find_package(OpenMP).
find_package(OpenMP COMPONENTS CXX)
if(OpenMP_CXX_FOUND)
  set_source_files_properties(src/host_threads.cpp PROPERTIES COMPILE_FLAGS "${OpenMP_CXX_FLAGS}")
  target_link_libraries(gantry_context PRIVATE ${OpenMP_CXX_LIB_NAMES})
endif()
