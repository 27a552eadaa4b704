include(snippets.cmake)

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/*.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page IN LISTS pages)
  gantry_extract_snippets(${page} ${CMAKE_CURRENT_BINARY_DIR}/snippets snippets)
endforeach()
add_library(test_snippets INTERFACE)
target_include_directories(test_snippets INTERFACE ${CMAKE_CURRENT_BINARY_DIR})

add_test(NAME docs.covered COMMAND ${CMAKE_COMMAND} "-DNAMES=${snippets}" -DTESTS=${PROJECT_SOURCE_DIR}/tests
                                   -P ${CMAKE_CURRENT_SOURCE_DIR}/covered.cmake)
gantry_runs_on(any docs.covered)

gantry_test(docs.manual SOURCES manual.cu LINK test_snippets $<TARGET_NAME_IF_EXISTS:gantry_c> ON host gpu)

if(gantry_has_nccl)
  gantry_test(docs.ranks SOURCES ranks.cu LINK test_snippets test_distributed_world)
  get_directory_property(environment DIRECTORY ../distributed DEFINITION environment)
  mpi_test(manual gpu 1 test_docs_ranks -- gpu)
endif()
