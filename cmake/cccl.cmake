# CUDA 13 keeps CCCL in a folder of its own, which nvcc knows and an older CMake does not tell a C++ compiler.
# The installed package calls this again, for the user's toolkit.
function(gantry_find_cccl target)
  foreach(folder IN LISTS CUDAToolkit_INCLUDE_DIRS)
    if(EXISTS ${folder}/cccl/cuda/version)
      target_include_directories(${target} SYSTEM INTERFACE $<BUILD_INTERFACE:$<$<COMPILE_LANGUAGE:CXX>:${folder}/cccl>>)
    endif()
  endforeach()
endfunction()
