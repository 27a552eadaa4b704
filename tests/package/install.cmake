# Installs the build, moves the prefix, and builds and runs an outside project against it.

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE ${SCRATCH})
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${SCRATCH}/installed)
file(RENAME ${SCRATCH}/installed ${SCRATCH}/moved)

# For sm_75, so that the portable kernels are built, and run where there is a GPU.
run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/consumer -B ${SCRATCH}/build -G ${GENERATOR}
    -DCMAKE_PREFIX_PATH=${SCRATCH}/moved -DCMAKE_CXX_COMPILER=${CXX} -DCMAKE_CUDA_COMPILER=${NVCC}
    -DCMAKE_CUDA_ARCHITECTURES=75 -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DCMAKE_CXX_FLAGS= -DCMAKE_CUDA_FLAGS=)
run(${CMAKE_COMMAND} --build ${SCRATCH}/build)
run(${SCRATCH}/build/with_nvcc)
run(${SCRATCH}/build/without_nvcc)

file(READ ${SCRATCH}/build/compile_commands.json commands)
if(commands MATCHES "[ =](-W[a-z]+|-O[0-9]|-fPIC)")
  message(FATAL_ERROR "Gantry forces ${CMAKE_MATCH_1} on its users")
endif()
