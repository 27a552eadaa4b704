# Makes the users of `target` compile as C++20. The installed package calls this again, because the way to
# say so for CUDA depends on the user's CMake: 3.25.1 does not know cuda_std_20.
function(gantry_require_cxx20 target scope)
  target_compile_features(${target} ${scope} cxx_std_20)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)
    target_compile_options(${target} ${scope} $<BUILD_INTERFACE:$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>>)
  else()
    target_compile_features(${target} ${scope} $<BUILD_INTERFACE:cuda_std_20>)
  endif()
endfunction()
