cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX CUDA)

find_package(gantry 0.1 REQUIRED)

add_executable(with_nvcc ../../../examples/01_primitives.cu)
target_link_libraries(with_nvcc PRIVATE gantry::gantry)

add_executable(without_nvcc ../../../examples/05_copies.cpp)
target_link_libraries(without_nvcc PRIVATE gantry::gantry)
