# What the tests of the package share.

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# Builds the outside project with these options, and runs its programs. It builds for sm_75, so that the portable
# kernels are compiled, and run where there is a GPU.
function(consume)
  run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/consumer -B ${SCRATCH}/build -G ${GENERATOR} ${ARGN}
      -DSNIPPETS=${SNIPPETS} -DCMAKE_CXX_COMPILER=${CXX} -DCMAKE_CUDA_COMPILER=${NVCC} -DCMAKE_CUDA_ARCHITECTURES=75
      -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DCMAKE_CXX_FLAGS= -DCMAKE_CUDA_FLAGS=)
  run(${CMAKE_COMMAND} --build ${SCRATCH}/build --parallel 2)
  run(${SCRATCH}/build/without_nvcc)
  execute_process(COMMAND ${SCRATCH}/build/with_nvcc OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  if(NOT output MATCHES "^1000000 in ")
    message(FATAL_ERROR "The README's program printed: ${output}")
  endif()

  file(STRINGS ${SCRATCH}/build/compile_commands.json commands REGEX "\"command\".*with(out)?_nvcc")
  if(NOT commands OR commands MATCHES "[ =](-W[a-z]+|-O[0-9]|-fPIC)")
    message(FATAL_ERROR "Gantry forces flags on its users: ${commands}")
  endif()
endfunction()

file(REMOVE_RECURSE ${SCRATCH})
