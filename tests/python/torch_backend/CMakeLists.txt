# PyTorch's backend against each of these, on the simulated device. .ci/torch fetches them.
set(GANTRY_TEST_TORCH "" CACHE STRING "Folders of torch packages; only their headers of c10 and its libraries are needed")
if(NOT GANTRY_TEST_TORCH)
  return()
endif()

# PyTorch's libraries ask for this name, and for symbols of this version.
add_library(test_torch_runtime SHARED runtime.cpp)
gantry_private_settings(test_torch_runtime)
set_target_properties(test_torch_runtime PROPERTIES OUTPUT_NAME cudart SOVERSION ${CUDAToolkit_VERSION_MAJOR})
target_compile_features(test_torch_runtime PUBLIC cxx_std_20)
target_include_directories(test_torch_runtime PRIVATE $<TARGET_PROPERTY:gantry::alloc,INTERFACE_INCLUDE_DIRECTORIES>)
target_include_directories(test_torch_runtime SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_options(test_torch_runtime PRIVATE LINKER:--default-symver)

add_custom_target(test_torch)
foreach(folder IN LISTS GANTRY_TEST_TORCH)
  file(STRINGS ${folder}/version.py version REGEX "^__version__")
  string(REGEX MATCH "[0-9]+\\.[0-9]+" version "${version}")
  string(REPLACE "." "_" name ${version})

  set(backend test_torch_backend_${name})
  add_library(${backend} SHARED ${PROJECT_SOURCE_DIR}/c/torch/backend.cpp)
  gantry_private_settings(${backend})
  target_compile_options(${backend} PRIVATE -O0)  # The test of the package builds it optimised.
  target_include_directories(${backend} PUBLIC ${PROJECT_SOURCE_DIR}/c/src)
  target_include_directories(${backend} SYSTEM PUBLIC ${folder}/include)
  target_link_libraries(${backend} PUBLIC test_torch_runtime gantry::c ${folder}/lib/libc10_cuda.so ${folder}/lib/libc10.so)
  target_link_options(${backend} INTERFACE LINKER:--allow-shlib-undefined)  # The runtime has only what is called.

  gantry_test(torch.${name} SOURCES backend.cpp LINK ${backend} test_alloc_rig ON host)
  add_dependencies(test_torch test_torch_${name})
endforeach()

list(GET GANTRY_TEST_TORCH -1 folder)
python_test(torch.build host build.py ${folder} $<TARGET_SONAME_FILE:test_torch_runtime>)
