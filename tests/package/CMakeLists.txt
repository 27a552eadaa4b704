# The first three build the README's program as an outside project, and run it.
foreach(way install archive fetch misuse)
  add_test(NAME package.${way}
           COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DBUILD=${PROJECT_BINARY_DIR}
                   -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/scratch/${way} -DSNIPPETS=${PROJECT_BINARY_DIR}/tests/docs
                   -DGENERATOR=${CMAKE_GENERATOR} -DCXX=${CMAKE_CXX_COMPILER} -DNVCC=${CMAKE_CUDA_COMPILER}
                   -DDISTRIBUTED=$<TARGET_EXISTS:gantry::distributed> "-DTOOLKIT=${CUDAToolkit_INCLUDE_DIRS}"
                   -DCCCL=${GANTRY_CCCL_INCLUDE}
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/${way}.cmake)
  gantry_runs_on(any package.${way})
endforeach()
# These run the build's install script, which writes into the build folder.
set_tests_properties(package.install package.archive package.misuse PROPERTIES RESOURCE_LOCK install COST 50)

file(GLOB folders ${PROJECT_SOURCE_DIR}/*/include)
list(TRANSFORM CUDAToolkit_INCLUDE_DIRS APPEND /cccl OUTPUT_VARIABLE cccl)
list(APPEND folders ${GANTRY_CCCL_INCLUDE} ${CUDAToolkit_INCLUDE_DIRS} ${cccl})
file(GLOB headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*/include/gantry/*.* ${PROJECT_SOURCE_DIR}/*/include/gantry/*/*.*)
if(TARGET gantry::distributed)
  list(APPEND folders "$<TARGET_PROPERTY:gantry_distributed,INCLUDE_DIRECTORIES>")
else()
  list(FILTER headers EXCLUDE REGEX "gantry/distributed[./][^/]*$")
endif()
if(NOT gantry_has_nccl)
  list(FILTER headers EXCLUDE REGEX "nccl_communicator.hpp$")
endif()
add_test(NAME package.headers
         COMMAND ${CMAKE_COMMAND} "-DHEADERS=${headers}" "-DFOLDERS=${folders}" -DCXX=${CMAKE_CXX_COMPILER}
                 -DNVCC=${CMAKE_CUDA_COMPILER} -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/scratch/headers
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/headers.cmake)
gantry_runs_on(any package.headers)
set_tests_properties(package.headers package.fetch PROPERTIES COST 100)  # The longest start first.
