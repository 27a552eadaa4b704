cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX CUDA)

if(GANTRY_URL)
  include(FetchContent)
  FetchContent_Declare(gantry GIT_REPOSITORY ${GANTRY_URL} GIT_TAG main)
  FetchContent_MakeAvailable(gantry)
else()
  find_package(gantry 0.1 REQUIRED)
endif()

add_executable(with_nvcc readme.cu)
target_include_directories(with_nvcc PRIVATE ${SNIPPETS})
target_link_libraries(with_nvcc PRIVATE gantry::gantry)

add_executable(without_nvcc ../../../examples/05_copies.cpp)
target_link_libraries(without_nvcc PRIVATE gantry::gantry)
