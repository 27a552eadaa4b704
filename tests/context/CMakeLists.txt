add_library(test_context_work STATIC work.cu)
gantry_private_settings(test_context_work)
target_link_libraries(test_context_work PUBLIC gantry::gantry)

gantry_test(context.contexts SOURCES contexts.cpp copies.cpp mem.cpp timing.cpp ON host gpu)
gantry_test(context.devices SOURCES devices.cpp plans.cpp LINK test_context_work ON host gpu)
gantry_test(context.launches SOURCES launches.cu ON host gpu)
gantry_test(context.streams SOURCES forks.cpp graphs.cpp LINK test_context_work ON host gpu)

gantry_test(context.no_gpu SOURCES no_gpu.cpp ON host)
set_tests_properties(context.no_gpu.host PROPERTIES ENVIRONMENT CUDA_VISIBLE_DEVICES=)

gantry_test(context.plugins SOURCES plugins.cpp LINK ${CMAKE_DL_LIBS} ON gpu)
set_target_properties(test_context_plugins PROPERTIES ENABLE_EXPORTS ON)
foreach(value 1 2)
  add_library(test_plugin_${value} MODULE plugin.cu)
  gantry_private_settings(test_plugin_${value})
  gantry_require_cxx20(test_plugin_${value} PRIVATE)
  target_compile_definitions(test_plugin_${value} PRIVATE PLUGIN_VALUE=${value})
  target_include_directories(test_plugin_${value} PRIVATE ${PROJECT_SOURCE_DIR}/context/include)
  add_dependencies(test_context_plugins test_plugin_${value})
endforeach()

gantry_test(context.faults SOURCES faults.cpp LINK test_context_work ON gpu APART standard bare caching)

# --wrap reaches only what is linked statically.
if(NOT BUILD_SHARED_LIBS)
  gantry_test(context.second_device SOURCES second_device.cpp second_device_wraps.cpp LINK test_context_work ON gpu)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS second_device_wraps.cpp)
  file(READ second_device_wraps.cpp wraps)
  string(REGEX MATCHALL "\n(WRAP|WATCH)\\([A-Za-z0-9_]+" wraps "${wraps}")
  list(TRANSFORM wraps REPLACE "\n[A-Z]+\\(" "LINKER:--wrap=")
  target_link_options(test_context_second_device PRIVATE ${wraps})
endif()
