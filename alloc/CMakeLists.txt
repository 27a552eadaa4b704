gantry_component(alloc
  src/allocator_context.cpp
  src/annotations.cpp
  src/arena.cpp
  src/arena_alloc.cpp
  src/backing.cpp
  src/caching_context.cpp
  src/counting_adaptor.cpp
  src/cuda_backend.cpp
  src/debug_adaptor.cpp
  src/driver_pool.cpp
  src/holders.cpp
  src/mapped_backing.cpp
  src/placement.cpp
  src/pool.cpp
  src/quarantine.cpp
  src/retirement.cpp
  src/slab_backing.cpp
  src/source.cpp
  src/sources.cpp
  src/stream_order.cpp
  src/trace_adaptor.cpp)
target_link_libraries(gantry_alloc PUBLIC gantry::context PRIVATE ${CMAKE_DL_LIBS})

# For the tests, the benchmarks and `gantry replay`. It is not installed.
add_library(gantry_simulator STATIC EXCLUDE_FROM_ALL simulator/memory.cpp simulator/streams.cpp)
gantry_private_settings(gantry_simulator)
target_include_directories(gantry_simulator PUBLIC simulator)
target_link_libraries(gantry_simulator PUBLIC gantry::alloc)
