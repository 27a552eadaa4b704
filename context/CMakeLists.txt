gantry_component(context
  src/abstract_context.cpp
  src/block_registry.cpp
  src/capture.cpp
  src/copy.cpp
  src/device.cpp
  src/driver.cpp
  src/error.cpp
  src/fill.cu
  src/host_context.cpp
  src/kernel.cpp
  src/misuse.cpp
  src/runtime_memory.cpp
  src/standard_context.cpp
  src/workspace.cpp)
target_link_libraries(gantry_context PUBLIC CUDA::cudart_static Threads::Threads)
target_compile_features(gantry_context PUBLIC cxx_std_20)

# CMake 3.25.1 does not know cuda_std_20, and cxx_std_20 gives CUDA files no flag there.
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  target_compile_options(gantry_context PUBLIC $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
else()
  target_compile_features(gantry_context PUBLIC cuda_std_20)
endif()

# The library's one kernel must run on any card, whatever the user's own files are built for.
set_target_properties(gantry_context PROPERTIES CUDA_ARCHITECTURES "75;80-real;90")
