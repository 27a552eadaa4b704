gantry_component(alloc
  src/allocator_context.cpp
  src/annotations.cpp
  src/arena.cpp
  src/arena_alloc.cpp
  src/backing.cpp
  src/caching_context.cpp
  src/cuda_backend.cpp
  src/mapped_backing.cpp
  src/placement.cpp
  src/pool.cpp
  src/quarantine.cpp
  src/retirement.cpp
  src/slab_backing.cpp
  src/stream_order.cpp)
target_link_libraries(gantry_alloc PUBLIC gantry::context PRIVATE ${CMAKE_DL_LIBS})
