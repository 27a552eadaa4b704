# What the library is made of, for the tests to run on a simulated device.
add_library(gantry_framework_pool OBJECT src/framework_pool.cpp)
gantry_private_settings(gantry_framework_pool)
target_include_directories(gantry_framework_pool PUBLIC src)
target_link_libraries(gantry_framework_pool PUBLIC gantry::alloc)

gantry_component(c SHARED src/entry_points.cpp src/torch_hooks.cpp src/process_pool.cpp)
target_link_libraries(gantry_c PRIVATE $<BUILD_INTERFACE:gantry_framework_pool>)

# The Python package is its sources and a copy of the library, in the build folder as in a prefix.
set(package ${PROJECT_BINARY_DIR}/python/gantry)
file(GLOB modules CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/gantry/*.py ${PROJECT_SOURCE_DIR}/python/gantry/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(module IN LISTS modules)
  configure_file(${module} ${package}/ COPYONLY)
endforeach()
add_custom_command(TARGET gantry_c POST_BUILD COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:gantry_c> ${package})

set(GANTRY_INSTALL_PYTHONDIR ${CMAKE_INSTALL_LIBDIR}/python CACHE STRING "Where under the prefix the Python package goes")
set_property(TARGET gantry_c APPEND PROPERTY INSTALL_RPATH $ORIGIN/../..)
install(FILES ${modules} DESTINATION ${GANTRY_INSTALL_PYTHONDIR}/gantry COMPONENT python)
install(TARGETS gantry_c LIBRARY DESTINATION ${GANTRY_INSTALL_PYTHONDIR}/gantry COMPONENT python)
