gantry_component(alloc
  src/adaptors/alignment.cpp
  src/adaptors/counting_adaptor.cpp
  src/adaptors/debug_adaptor.cpp
  src/adaptors/trace_adaptor.cpp
  src/backing/backing.cpp
  src/backing/ipc.cpp
  src/backing/mapped_backing.cpp
  src/backing/slab_backing.cpp
  src/contexts/allocator_context.cpp
  src/contexts/caching_context.cpp
  src/cuda_backend.cpp
  src/order/core.cpp
  src/order/graph_order.cpp
  src/order/quarantine.cpp
  src/order/stream_order.cpp
  src/order/timed_drain.cpp
  src/placement/placement.cpp
  src/pool/annotations.cpp
  src/pool/arena.cpp
  src/pool/arena_alloc.cpp
  src/pool/capture.cpp
  src/pool/heaps.cpp
  src/pool/pool.cpp
  src/sources/driver_pool.cpp
  src/sources/source.cpp
  src/sources/sources.cpp)
target_include_directories(gantry_alloc PRIVATE src)
target_link_libraries(gantry_alloc PUBLIC gantry::context PRIVATE ${CMAKE_DL_LIBS})

# For the tests, the benchmarks and `gantry replay`. It is not installed.
add_library(gantry_simulator STATIC EXCLUDE_FROM_ALL simulator/graphs.cpp simulator/memory.cpp simulator/streams.cpp)
gantry_private_settings(gantry_simulator)
target_include_directories(gantry_simulator PUBLIC simulator src)
target_link_libraries(gantry_simulator PUBLIC gantry::alloc)
