gantry_component(c SHARED src/cupy_hook.cpp src/entry_points.cpp src/framework_pools.cpp)
target_link_libraries(gantry_c PRIVATE $<BUILD_INTERFACE:gantry::alloc>)

# The Python package is its modules, a copy of the library, and the sources of PyTorch's backend, which it compiles on
# first use. It is the same in the build folder as in a prefix.
set(package ${PROJECT_BINARY_DIR}/python/gantry)
file(GLOB modules CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/gantry/*.py ${PROJECT_SOURCE_DIR}/python/gantry/py.typed)
file(GLOB backend CONFIGURE_DEPENDS torch/*pp src/framework_pools.hpp)
file(MAKE_DIRECTORY ${package}/torch_backend)
foreach(module IN LISTS modules)
  configure_file(${module} ${package}/ COPYONLY)
endforeach()
foreach(source IN LISTS backend)
  configure_file(${source} ${package}/torch_backend/ COPYONLY)
endforeach()
cmake_path(GET CUDAToolkit_BIN_DIR PARENT_PATH toolkit)
file(CONFIGURE OUTPUT ${package}/toolkit.txt CONTENT "${toolkit}\n")
file(CONFIGURE OUTPUT ${package}/version.txt CONTENT "${PROJECT_VERSION}\n")
add_custom_command(TARGET gantry_c POST_BUILD COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:gantry_c> ${package})

set(GANTRY_INSTALL_PYTHONDIR ${CMAKE_INSTALL_LIBDIR}/python CACHE STRING "Where under the prefix the Python package goes")
set_property(TARGET gantry_c APPEND PROPERTY INSTALL_RPATH $ORIGIN/../..)
install(FILES ${modules} ${package}/toolkit.txt ${package}/version.txt
        DESTINATION ${GANTRY_INSTALL_PYTHONDIR}/gantry COMPONENT python)
install(FILES ${backend} DESTINATION ${GANTRY_INSTALL_PYTHONDIR}/gantry/torch_backend COMPONENT python)
install(TARGETS gantry_c LIBRARY DESTINATION ${GANTRY_INSTALL_PYTHONDIR}/gantry COMPONENT python)
